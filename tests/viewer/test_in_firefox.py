"""A smoke test in Firefox, by its own driver: Playwright needs a newer one than the ESR."""

import shutil
import socket
from pathlib import Path

import pytest

from tamperlens.viewer.desk import Desk


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is absent")
    marionette = pytest.importorskip("marionette_driver.marionette")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    offline = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    browser = marionette.Marionette(
        port=port, bin=program, headless=True, prefs=offline | saving, workspace=str(tmp_path), gecko_log="firefox.log"
    )
    try:
        browser.start_session()
        browser.set_window_rect(width=1280, height=900)
        browser.timeout.implicit = 60
        yield browser
    finally:
        browser.cleanup()


def test_from_a_decision_to_a_case_report_and_an_upload(claims, serve, firefox):
    from marionette_driver import Wait

    def find(selector):
        return firefox.find_element("css selector", selector)

    firefox.navigate(address := serve(desk=Desk(Path("out"), reviewer="Desk 1")))
    find(".view .plane[style*=unit]")
    find("main").send_keys("z")
    find(".stage.zoomed")
    assert find(".zoom output").text == "100%"
    find("#note").send_keys("Seen in Firefox")
    find("[data-decide=confirmed]").click()
    assert find(".entry[data-decided=confirmed] .decided").text == "Confirmed"
    find("#save").click()
    find("#confirm-save").click()
    saved = Path("out.case.html").absolute()
    Wait(firefox, 60).until(lambda _: saved.exists() and saved.stat().st_size)
    firefox.navigate(saved.as_uri())
    assert find("blockquote").text == "Seen in Firefox"

    firefox.navigate(f"{address}upload")
    find(".welcome")
    firefox.execute_script("document.querySelector('#picker').hidden = false")
    find("#picker").send_keys(str(Path("claims/1/a.jpg").absolute()))
    assert find(".headline").text == "Signs of editing found"
