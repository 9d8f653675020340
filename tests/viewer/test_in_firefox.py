"""A smoke test in Firefox. Playwright cannot drive the ESR, so this speaks WebDriver BiDi itself."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from websockets.sync.client import connect

from tamperlens.viewer.desk import Desk


class Tab:
    def __init__(self, socket):
        self._socket = socket
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self._socket.recv(120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def _evaluate(self, code):
        return self._call("script.evaluate", expression=code, target={"context": self._context}, awaitPromise=True)

    def open(self, address):
        self._call("browsingContext.navigate", context=self._context, url=address, wait="complete")

    def find(self, selector, then=""):
        """Waits for an element, and gives it or what `then` makes of it."""
        element = f"document.querySelector('{selector}')"
        until(lambda: self._evaluate(f"Boolean({element})")["result"]["value"])
        return self._evaluate(element + then)["result"]

    def text(self, selector):
        return self.find(selector, ".textContent")["value"].strip()

    def type(self, keys):
        actions = [{"type": move, "value": key} for key in keys for move in ("keyDown", "keyUp")]
        self._call(
            "input.performActions", context=self._context, actions=[{"type": "key", "id": "", "actions": actions}]
        )

    def give(self, selector, file):
        self._call("input.setFiles", context=self._context, element=self.find(selector), files=[str(file.absolute())])


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def tab(tmp_path):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is absent")
    offline = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}
    settings = offline | {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in settings.items()))
    command = [firefox, "--headless", "--no-remote", "--remote-debugging-port", "0", "--profile", profile]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "BiDi listening" in line)
            with connect(f"{address}/session", proxy=None, open_timeout=60) as socket:
                yield Tab(socket)
        finally:
            process.kill()


def test_from_a_decision_to_a_case_report_and_an_upload(claims, serve, tab):
    tab.open(address := serve(desk=Desk(Path("out"), reviewer="Desk 1")))
    tab.find(".view .under[style*=unit]")
    tab.find(".entry img[src]")
    tab.type("z")
    assert tab.text(".workspace:has(.zoomed) .zoom output") == "100%"
    tab.type("nSeen in Firefox\ue007y")
    assert tab.text(".entry[data-decided=confirmed] .decided") == "Confirmed"
    tab.find("#save", ".click()")
    tab.type("\ue007")
    saved = Path("out.case.html").absolute()
    until(lambda: saved.exists() and saved.stat().st_size)
    tab.open(saved.as_uri())
    assert tab.text("blockquote") == "Seen in Firefox"

    tab.open(f"{address}upload")
    tab.find(".welcome")
    tab.give("#picker", Path("claims/1/a.jpg"))
    assert tab.text(".headline") == "Signs of editing found"
