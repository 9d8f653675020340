"""The viewer's list of dropped photos, its models and its saving, in Chromium."""

import runpy
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tamperlens.errors import UsageError
from tamperlens.runtime import train_extra
from tamperlens.viewer.models import Models


def test_the_list_has_progress_filters_and_removal_and_guards_a_reload(page, pick, serve, make_photo):
    page.goto(serve())
    held = []
    page.route("**/api/view", lambda route: held.append(route), times=1)
    pick({"slow.jpg": make_photo(), "cafe\u0301.jpg": make_photo(False), "b.jpg": make_photo()})
    expect(page.locator("#tally")).to_have_text("0 of 3 photos analysed")
    page.get_by_role("button", name="Remove slow.jpg").press("Enter")
    expect(page.locator(".entry .status")).to_have_text(["No evidence", "Signs of editing"])
    expect(page.locator(".entry .open").first).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".verdict .file-name")).to_have_text("b.jpg")
    page.get_by_label("Search names").fill("caf\u00e9")
    expect(page.locator(".entry bdi")).to_have_text(["cafe\u0301.jpg"])
    page.get_by_label("Search names").fill("")

    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()
    page.locator("main").press("Delete")
    page.locator("main").press("Delete")
    expect(page.locator(".welcome")).to_be_visible()
    page.on("dialog", lambda _: pytest.fail("there is nothing to lose"))
    page.reload()


def test_a_cancelled_report_never_downloads(page, pick, serve, make_photo):
    page.goto(serve())
    pick({"first.jpg": make_photo(), "second.jpg": make_photo(False)})
    expect(page.locator(".entry .status")).to_have_text(["Signs of editing", "No evidence"])
    held, saved = [], []
    page.on("download", lambda download: saved.append(download.suggested_filename))
    page.route("**/api/report", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Save report").click()
    page.get_by_label("Include the GPS").check()
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Save", exact=True).click()
        page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="second.jpg").first.click()
    page.get_by_role("button", name="Save report").click()
    expect(page.get_by_label("Include the GPS")).not_to_be_checked()
    held[0].fulfill(json={"html": "The first report."})
    with page.expect_download():
        page.get_by_role("button", name="Save", exact=True).click()
    assert saved == ["second.jpg.report.html"]


def test_a_model_that_cannot_run_is_disabled_and_costs_no_result(
    page, pick, serve, make_photo, toy_model, monkeypatch, tmp_path
):
    monkeypatch.setenv("TAMPERLENS_CACHE", str(tmp_path))
    monkeypatch.setattr(train_extra, "find_spec", lambda name: None)
    models = Models([str(toy_model)], 0.02)
    load = models.load

    def failing(name):
        if name == "fl-mobilevit":
            raise UsageError("Its weights are damaged.")
        return load(name)

    models.load = failing
    page.goto(serve(models))
    expect(page.locator("option[value=easa]")).to_be_disabled()
    expect(page.locator("option[value=default]")).to_contain_text("F1 0.")
    page.get_by_role("button", name="About the models").click()
    expect(page.locator("#models section", has_text="easa")).to_contain_text("needs the train extra")
    page.keyboard.press("Escape")

    pick({"a.jpg": make_photo(), "b.jpg": make_photo(False)})
    expect(page.locator(".entry .status")).to_have_text(labels := ["Signs of editing", "No evidence"])
    page.get_by_role("combobox", name="Model").select_option("fl-mobilevit")
    expect(page.locator("#trouble")).to_contain_text("weights are damaged")
    expect(page.locator(".entry .status")).to_have_text(labels)
    expect(page.locator(".headline")).to_have_text("Signs of editing found")
    expect(page.locator("option[value=fl-mobilevit]")).to_be_disabled()
    assert "400" in page.faults.pop()


def test_easa_shows_its_seams(page, pick, serve, make_photo):
    try:
        models = Models(["easa"], None)
    except UsageError as error:
        if "SAM cannot be loaded" not in str(error):
            raise
        pytest.skip("EASA needs SAM, and the Hugging Face hub is out of reach")
    page.goto(serve(models))
    pick({"a.jpg": make_photo()})
    expect(page.locator(".record")).to_contain_text("easa (")
    expect(page.locator(".layers label")).to_have_text(["Photo", "Heat map", "Seams", "Error levels"])
    before = page.locator(".stage").screenshot()
    page.keyboard.press("3")
    expect(page.locator(".guides .shown")).to_contain_text("border of a pasted area")
    assert page.locator(".stage").screenshot() != before


def test_a_trust_list_makes_a_signed_photo_valid_in_the_viewer_and_on_the_desk(
    page, pick, serve, scan, desk, toy_model
):
    authority = runpy.run_path(str(Path(__file__).parents[1] / "provenance/test_credentials.py"))["Authority"]
    trusted, stranger = authority(), authority()
    (trust_list := Path("signers.pem").absolute()).write_text(trusted.root)
    files = {"known.jpg": trusted.sign(), "unknown.jpg": stranger.sign()}
    scan(files, "--trust-list", trust_list)

    def check():
        for name, state in zip(files, ("valid", "untrusted"), strict=True):
            page.locator(f".open[title='{name}'], .open[title='claims/{name}']").click()
            expect(page.locator(".credentials")).to_have_attribute("data-state", state)
            expect(page.locator(".record")).to_contain_text("signers.pem")

    page.goto(desk())
    check()
    page.goto(serve(Models([str(toy_model)], 0.02, trust_list)))
    pick(files)
    check()
