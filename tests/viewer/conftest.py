import io
import os
import shutil
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import uvicorn
from PIL import Image
from typer.testing import CliRunner

from tamperlens.batch import local, run
from tamperlens.cli.app import build_app
from tamperlens.viewer.desk import Desk
from tamperlens.viewer.guard import Limits, address, listen
from tamperlens.viewer.models import Models
from tamperlens.viewer.server import create_app


@pytest.fixture(scope="session")
def make_photo():
    """Encodes a 400×300 photo; with `edited`, it has the red patch at (240, 60) that the toy model fires on.

    Photos with different seeds are not each other's reuse.
    """

    def make(edited=True, kind="JPEG", seed=0, **settings):
        pixels = np.random.default_rng(seed).integers(60, 130, (75, 100, 1), np.uint8).repeat(3, 2)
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

        def start(models=None, token=None, desk=None, **limits):
            app = create_app(models or Models([str(toy_model)], 0.02), Limits(**limits), token, desk)
            return servers.enter_context(_running(app))

        yield start


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs a verb in `tmp_path` and in this process, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "scan_in_workers", lambda files, settings, _: local.scan_in_process(files, settings, 1))

    def command(*arguments):
        return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False).output

    return command


@pytest.fixture
def scan(command, toy_model):
    """Writes files under `claims`, and scans that into `out`."""

    def scan(files, *options, given="claims"):
        for name, data in files.items():
            Path("claims", name).parent.mkdir(parents=True, exist_ok=True)
            Path("claims", name).write_bytes(data)
        return command("scan", given, "--out", "out", "--model", toy_model, *options)

    return scan


@pytest.fixture
def claims(scan, make_photo):
    """Two edited photos, a copy of a clean one, and a file that is no photo."""
    clean = make_photo(False, seed=3)
    files = {"1/a.jpg": make_photo(seed=1), "1/clean.jpg": clean, "2/b.jpg": make_photo(seed=2), "2/again.jpg": clean}
    scan(files | {"2/bad.jpg": b"words"})


@pytest.fixture(scope="package")
def idle_models(toy_model):
    """For servers that get no upload, which then need no worker each."""
    models = Models([str(toy_model)], 0.02)
    with closing(models.worker):
        return models


@pytest.fixture
def desk(serve, idle_models):
    """Starts the review desk of a results folder, and gives its address."""

    def start(folder="out", token=None, archive=None, reviewer="Desk 1"):
        return serve(idle_models, token, Desk(Path(folder).absolute(), archive, reviewer))

    return start


@pytest.fixture(scope="package")
def driver():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def browser(driver):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is absent")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-domain-reliability",
        "--disable-sync",
        "--no-pings",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    # Chromium's sandbox cannot start as root.
    return driver.chromium.launch(executable_path=chromium, args=quiet, chromium_sandbox=os.geteuid() != 0)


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


@pytest.fixture
def pick(page):
    """Gives the viewer files, by name."""

    def pick(files):
        chosen = [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()]
        page.set_input_files("#picker", chosen)

    return pick


@pytest.fixture(scope="session")
def retyped_pdf():
    """Its total of 28.30 is covered, and typed anew as 98.30."""
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(None, (300, 200))
    canvas.drawString(200, 100, "28.30")
    canvas.setFillGray(1)
    canvas.rect(196, 96, 50, 16, stroke=0, fill=1)
    canvas.setFillGray(0)
    canvas.drawString(200, 100, "98.30")
    return canvas.getpdfdata()
