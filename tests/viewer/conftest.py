import io
import os
import shutil
import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import uvicorn
from PIL import Image

from tamperlens.viewer.guard import Limits, address, listen
from tamperlens.viewer.models import Models
from tamperlens.viewer.server import create_app


@pytest.fixture(scope="session")
def make_photo():
    """Encodes a 400×300 photo; with `edited`, it has the red patch at (240, 60) that the toy model fires on."""

    def make(edited=True, kind="JPEG", **settings):
        pixels = np.random.default_rng(0).integers(60, 130, (75, 100, 1), np.uint8).repeat(3, 2)
        image = Image.fromarray(pixels).resize((400, 300))
        if edited:
            image.paste((240, 20, 20), (240, 60, 320, 140))
        file = io.BytesIO()
        image.save(file, kind, **settings)
        return file.getvalue()

    return make


@contextmanager
def _running(app):
    with listen("127.0.0.1", 0, None) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=5))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address(listener)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(toy_model):
    """Starts a real server on loopback, and gives its address."""
    with ExitStack() as servers:

        def start(models=None, token=None, **limits):
            app = create_app(models or Models([str(toy_model)], 0.02), Limits(**limits), token)
            return servers.enter_context(_running(app))

        yield start


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is absent")
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-domain-reliability",
        "--disable-sync",
        "--no-pings",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        # Chromium's sandbox cannot start as root.
        yield playwright.chromium.launch(executable_path=chromium, args=quiet, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def page(browser):
    """A tab that fails its test on any console error or outside request. Clear `page.faults` of expected ones."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.faults = []
        inside = ("http://127.0.0.1:", "file:", "data:", "blob:")
        page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(inside) or page.faults.append(request.url))
        yield page
        assert page.faults == []
