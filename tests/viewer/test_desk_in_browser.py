"""The review desk in real browsers, from a scan to a case report."""

import hashlib
import json
from pathlib import Path

import pypdf
import pytest
from playwright.sync_api import expect

from tamperlens.viewer.desk import Desk

MARKUP = "</textarea><b id=injected>"


def expect_open(page, name):
    expect(page.locator(".verdict .file-name")).to_contain_text(name)


def save_case(page):
    page.get_by_role("button", name="Case report").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save", exact=True).click()
    download.value.save_as(file := Path(download.value.suggested_filename).absolute())
    return file.as_uri()


def test_from_a_scan_to_a_case_report_by_keyboard(page, claims, desk):
    page.goto(desk())
    labels = ["Signs of editing", "Signs of editing", "Findings to check", "No evidence", "Not analysed"]
    expect(page.locator(".entry .status")).to_have_text(labels)
    expect(page.locator("#tally")).to_have_text("3 of 3 flagged left to review")
    first, second = page.locator(".entry bdi").all_inner_texts()[:2]
    expect_open(page, first)
    expect(page.locator(".entry img").first).to_have_js_property("naturalWidth", 128)
    page.keyboard.press("z")
    expect(page.locator(".zoom output")).to_have_text("100%")

    page.keyboard.type(f"nyes, 1 {MARKUP}\ny")  # keys in a note are no shortcuts
    expect_open(page, second)
    page.keyboard.type("xl")
    expect(page.locator(".entry .decided")).to_have_text(["Confirmed", "Dismissed", "Deferred", "", ""])
    page.keyboard.type("uu")
    expect(page.locator("#tally")).to_have_text("2 of 3 flagged left to review")
    expect_open(page, second)
    page.reload()
    expect_open(page, second)
    page.get_by_role("button", name="History").click()
    expect(page.locator("#history li")).to_contain_text(["Undone by Desk 1", "Dismissed by Desk 1"])
    page.keyboard.press("Escape")
    page.keyboard.press("k")
    expect(page.locator("#note")).to_have_value(f"yes, 1 {MARKUP}")

    with page.expect_download() as table:
        page.get_by_role("button", name="Export CSV").click()
    assert len(Path(table.value.path()).read_bytes().splitlines()) == 6
    page.keyboard.type("tjjt")
    expect(page.locator("#untick")).to_have_text("Untick 2")
    page.goto(save_case(page))
    expect(page.locator(".exhibit bdi")).to_have_text([first, "claims/2/again.jpg"])
    expect(page.locator("blockquote")).to_have_text(f"yes, 1 {MARKUP}")
    expect(page.locator("#row1 .hash")).to_have_text(hashlib.sha256(Path(first).read_bytes()).hexdigest())
    page.pdf(path="case.pdf", format="A4")
    printed = [sheet.extract_text() for sheet in pypdf.PdfReader("case.pdf").pages]
    assert first in printed[1] and "by Desk 1" in printed[1] and "again.jpg" in printed[-1]


def test_filters_groups_pairs_and_a_pdfs_before_and_after(page, claims, scan, desk, retyped_pdf):
    scan({"1/bill.pdf": retyped_pdf})
    page.goto(desk())
    names = page.locator(".entry bdi")
    page.get_by_label("Kind of finding").select_option("overlay")
    expect(names).to_have_text(["claims/1/bill.pdf, page 1"])
    names.click()
    expect(page.locator(".change")).to_contain_text("28.30")
    page.keyboard.press("e")
    expect(page.locator(".enlarged figcaption")).to_have_text(["Beneath", "As shown"])
    page.keyboard.press("Escape")

    page.get_by_label("Kind of finding").select_option("reuse")
    page.get_by_role("button", name="again.jpg").click()
    expect(page.locator(".beside figcaption")).to_have_text(["This photo", "claims/1/clean.jpg"])
    page.get_by_role("button", name="Open the earlier").click()
    expect_open(page, "clean.jpg")

    page.get_by_label("Kind of finding").select_option("")
    page.get_by_label("Group by folder").check()
    expect(page.locator("#photos bdi")).to_have_text(
        ["claims/1", "bill.pdf, page 1", "a.jpg", "clean.jpg", "claims/2", "b.jpg", "again.jpg", "bad.jpg"]
    )
    page.get_by_role("button", name="claims/2", exact=True).click()
    page.locator(".filters").get_by_label("Decision").select_option("to_review")
    expect(names).to_have_text(["b.jpg", "again.jpg"])
    page.get_by_role("button", name="b.jpg").press("Enter")
    page.keyboard.press("x")  # it leaves the list, and the focus must not
    expect_open(page, "again.jpg")
    expect(page.locator(".entry .open")).to_be_focused()
    for address, rows in (("#verdict=tampered", 3), ("#search=claims", 6)):
        page.evaluate("address => { location.hash = address }", address)
        expect(page.locator(".entry")).to_have_count(rows)


def test_it_follows_a_scan_and_marks_a_decision_on_an_earlier_file(page, scan, desk, make_photo):
    Path("out").mkdir()
    Path("out/results.jsonl").touch()
    page.goto(desk())
    expect(page.locator("main")).to_contain_text("No rows yet")
    scan({"a.jpg": make_photo()})
    expect_open(page, "a.jpg")
    page.keyboard.press("y")
    expect(page.locator("#standing")).to_contain_text("Confirmed by Desk 1")
    page.keyboard.type("nHalf a no")
    scan({"a.jpg": make_photo(False, seed=1), "b.jpg": make_photo(seed=2)})
    expect(page.locator(".entry .decided")).to_have_text(["", "Confirmed (earlier file)"])
    expect(page.locator("#standing")).to_contain_text("About an earlier file")
    expect(page.locator(".headline")).to_have_text("No signs of editing found")
    expect(page.locator("#note")).to_be_focused()
    expect(page.locator("#note")).to_have_value("Half a no")
    page.keyboard.press("Escape")
    page.goto(save_case(page))
    expect(page.locator("#row2 .review")).to_contain_text(hashlib.sha256(make_photo()).hexdigest())


def test_a_second_tab_overwrites_nothing_unseen(page, claims, desk):
    page.goto(address := desk())
    expect_open(page, ".jpg")
    page.keyboard.type("nMine")
    other = page.context.new_page()
    other.goto(address)
    other.get_by_role("button", name="Defer", exact=True).click()
    expect(page.locator(".entry .decided").first).to_have_text("Deferred")
    page.get_by_role("button", name="Confirm", exact=True).click()
    expect(page.locator("#trouble")).to_contain_text("decided elsewhere")
    expect(page.locator("#standing")).to_contain_text("Deferred")
    expect(page.locator("#note")).to_have_value("Mine")
    assert "409" in page.faults.pop()
    page.get_by_role("button", name="Confirm", exact=True).click()
    expect(other.locator(".entry .decided").first).to_have_text("Confirmed")
    other.keyboard.press("u")
    expect(other.locator("#trouble")).to_contain_text("decided again")


def test_steps_cross_pages_behind_a_token_on_a_narrow_screen(page, scan, desk, make_photo):
    scan({"a.jpg": make_photo()})
    row = json.loads(Path("out/results.jsonl").read_text())
    Path("out/results.jsonl").write_text("".join(json.dumps(row | {"path": f"{n:03}.jpg"}) + "\n" for n in range(70)))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(desk(token="a-long-enough-token", reviewer=""))
    page.get_by_role("textbox", name="Token").fill("a-long-enough-token")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="059.jpg").press("Enter")
    expect(page.locator(".lost")).to_contain_text("The file is gone")
    expect(page.locator("main")).to_be_focused()
    assert page.evaluate("[...document.querySelectorAll('body, main, #decision')].every(box => box.scrollWidth <= 390)")
    page.keyboard.press("y")
    expect(page.locator("#trouble")).to_contain_text("give your name")
    page.keyboard.type("Desk 3\ny")
    expect_open(page, "060.jpg")
    expect(page.locator("#range")).to_have_text("61–70 of 70")
    page.keyboard.press("k")
    expect(page.locator("#standing")).to_contain_text("Confirmed by Desk 3")
    page.get_by_role("button", name="Case report").click()
    assert page.locator("#save-dialog").bounding_box()["width"] == 390
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Case report")).to_be_focused()
    assert all("401" in fault for fault in page.faults)
    page.faults.clear()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_axe_finds_no_serious_fault(page, pick, command, claims, serve, toy_model, retyped_pdf, width, scheme):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    faults = []

    def check(screen, ready):
        expect(page.locator(ready).first).to_be_visible()
        for fault in axe.run(page).response["violations"]:
            if fault["impact"] in ("serious", "critical"):
                faults.append((screen, fault["id"], [node["html"][:120] for node in fault["nodes"]]))

    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto(address := serve(desk=Desk(Path("out"), reviewer="Desk 1")))
    page.get_by_label("Group by folder").check()
    check("queue", ".folder")
    page.get_by_role("button", name="again.jpg").click()
    page.get_by_role("button", name="Confirm", exact=True).click()
    page.keyboard.press("k")
    check("row", "[data-decide][aria-pressed=true]")
    expect_open(page, "again.jpg")
    for key, dialog in {"e": ".enlarged", "?": "#keys"}.items():
        page.keyboard.press(key)
        check(dialog, dialog)
        page.keyboard.press("Escape")
    page.get_by_role("button", name="Case report").click()
    check("saving", "#save-dialog")
    page.keyboard.press("Escape")
    page.goto(save_case(page))
    check("case report", ".cover")

    page.goto(f"{address}upload")
    check("start", ".welcome")
    pick({"bill.pdf": retyped_pdf, "bad.jpg": b"words"})
    check("viewer", ".change")
    page.on("dialog", lambda dialog: dialog.accept())
    command("report", "out")
    page.goto(Path("out/gallery.html").absolute().as_uri())
    check("gallery", ".card")
    page.get_by_role("button", name="again.jpg").click()
    check("card", "#detail .reuse")
    command("report", "claims/1/clean.jpg", "--model", toy_model, "--out", "report.html")
    page.goto(Path("report.html").absolute().as_uri())
    check("report", ".view")
    assert faults == []
