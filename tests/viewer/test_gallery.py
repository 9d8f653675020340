import io
import json
import re
import shlex
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tamperlens import Analyzer
from tamperlens.results import error_record
from tamperlens.viewer import gallery


def test_a_real_scan_links_its_pictures_and_embeds_the_top_ones(
    page, command, make_photo, toy_model, tmp_path, monkeypatch
):
    photos, scan, saved = tmp_path / "photos", tmp_path / "scan #1 é", tmp_path / "pages/triage.html"
    photos.mkdir()
    (photos / "a.jpg").write_bytes(make_photo(edited=False))
    (photos / "b.jpg").write_bytes(make_photo())
    command("scan", photos, "--out", scan, "--model", toy_model, "--workers", 1)
    monkeypatch.setattr(gallery, "EMBEDDED", 1)
    command("report", scan, "--out", saved)
    page.goto(saved.as_uri())
    expect(page.locator(".card .path")).to_contain_text(["b.jpg", "a.jpg"])
    expect(page.locator(".card img").first).to_have_js_property("naturalWidth", 360)
    expect(page.locator(".card img").last).to_have_js_property("naturalWidth", 400)

    shutil.rmtree(scan)
    page.goto(saved.as_uri())
    expect(page.locator(".card").last).to_contain_text("in the scan’s folder")
    page.locator(".card").first.click()
    expect(page.locator("#detail .stage image")).to_have_attribute("href", re.compile("^data:"))
    assert all("ERR_FILE_NOT_FOUND" in fault for fault in page.faults)
    page.faults.clear()


def test_ten_thousand_rows_are_sorted_paged_and_searched(page, command, make_photo, toy_model, tmp_path):
    markup = "</script><b id=injected>"
    row = Analyzer(toy_model).analyze(make_photo(edited=False)).to_dict()
    rows = [row | {"path": f"{number}.jpg", "score": number * 7 % 9999 / 1e5} for number in range(9999)]
    rows += [row | {"path": "5.jpg", "score": 0.99, "verdict": "tampered"}]  # redone, so it replaces its old row
    rows += [error_record(markup + "\udcff", markup, model="toy")]
    (tmp_path / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"torn')
    command("report", tmp_path)
    page.route("**/overlays/**", lambda route: route.fulfill(body=make_photo(), content_type="image/jpeg"))
    page.goto((tmp_path / "gallery.html").as_uri())

    expect(page.locator("#range")).to_have_text("1–60 of 10,000")
    assert page.locator("*").count() < 1500
    assert page.locator(".card .path").first.inner_text() == "5.jpg"
    scores = page.locator(".card .score").all_inner_texts()
    assert scores == sorted(scores, reverse=True)
    page.get_by_label("Page", exact=True).fill("999")
    page.keyboard.press("Enter")
    expect(page.locator("#range")).to_have_text("9,961–10,000 of 10,000")
    expect(page.locator(".card").last).to_contain_text(markup)

    page.get_by_label("Search paths").fill("998.JPG")
    expect(page.locator(".card")).to_have_count(10)
    page.locator(".card").first.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#detail dd").first).to_have_text(page.locator(".card .path").nth(1).inner_text())
    page.keyboard.press("Escape")
    page.locator("label[data-verdict=tampered]").click()
    expect(page.locator("#range")).to_have_text("Nothing matches")
    expect(page.locator("#injected")).to_have_count(0)


def test_a_finding_of_any_kind_lifts_its_row_above_the_clean_ones(page, command, make_photo, toy_model, tmp_path):
    row = Analyzer(toy_model).analyze(make_photo(edited=False)).to_dict()
    finding = {"kind": "new_claim", "summary": "<b id=injected>It says so.", "box": None, "other": None}
    earlier = {key: value for key, value in row.items() if key not in ("findings", "false_alarm_rate")}
    rows = [earlier | {"path": "clean.jpg", "score": 0.1}, row | {"path": "a.jpg", "score": 0, "findings": [finding]}]
    (tmp_path / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command("report", tmp_path)
    page.route("**/overlays/**", lambda route: route.fulfill(body=make_photo(), content_type="image/jpeg"))
    page.goto((tmp_path / "gallery.html").as_uri())
    expect(page.locator(".card .status span")).to_have_text(["Findings to check", "No evidence"])
    page.locator("label[data-verdict=findings]").click()
    expect(page.locator(".card .kinds")).to_have_text(["New claim"])
    page.locator(".card").click()
    expect(page.locator("#detail dl")).to_contain_text(finding["summary"])


def test_a_later_scan_rebuilds_the_gallery_and_outdates_one_saved_elsewhere(page, command, scan, make_photo):
    scan({"a.jpg": make_photo()})
    command("report", "out")
    command("report", "out", "--out", "copy.html")
    assert "Rebuilt" not in scan({})
    page.goto(Path("copy.html").absolute().as_uri())
    expect(page.locator(".card")).to_have_count(1)
    expect(page.locator("#outdated")).to_be_hidden()

    assert "Rebuilt out/gallery.html" in scan({"a.jpg": make_photo(False, seed=1), "b.jpg": make_photo(False, seed=2)})
    page.reload()
    expect(page.locator("#outdated")).to_be_visible()
    page.locator(".card").click()
    expect(page.locator("#detail image")).to_have_attribute("href", re.compile("^data:"))  # not the new overlay
    assert "ERR_FILE_NOT_FOUND" in page.faults.pop()
    page.goto(Path("out/gallery.html").absolute().as_uri())
    expect(page.locator(".card .status")).to_have_text(["No evidence"] * 2)
    expect(page.locator("#outdated")).to_be_hidden()


def test_closing_a_card_keeps_the_place_and_search_finds_a_macs_names(page, command, make_photo, toy_model):
    row = Analyzer(toy_model).analyze(make_photo(edited=False)).to_dict()
    rows = [row | {"path": f"{number:03}.jpg"} for number in range(130)] + [row | {"path": "Cafe\u0301.jpg"}]
    Path("results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command("report", ".")
    page.route("**/overlays/**", lambda route: route.fulfill(body=make_photo(), content_type="image/jpeg"))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(Path("gallery.html").absolute().as_uri())
    for steps, name in ((0, "050.jpg"), (40, "090.jpg")):
        page.get_by_role("button", name="050.jpg").click()
        assert page.locator("#detail").bounding_box() == {"x": 0, "y": 0, "width": 390, "height": 800}
        for key in ["ArrowRight"] * steps + ["Escape"]:
            page.keyboard.press(key)
        expect(page.get_by_role("button", name=name)).to_be_focused()
        expect(page.get_by_role("button", name=name)).to_be_in_viewport()
    page.keyboard.type("/caf\u00e9")
    expect(page.locator(".card .path")).to_have_text(["Cafe\u0301.jpg"])
    page.locator(".card").click()
    page.keyboard.press("z")
    expect(page.locator("#detail .zoom output")).to_have_text("100%")


def test_the_hint_is_the_command_for_that_very_page(page, command, scan, make_photo, toy_model):
    pages = [Image.open(io.BytesIO(make_photo(edited, seed=n))) for n, edited in enumerate([False, False, True])]
    pages[0].save(file := io.BytesIO(), "PDF", save_all=True, append_images=pages[1:])
    scan({"it's here.pdf": file.getvalue()})
    command("report", "out")
    page.goto(Path("out/gallery.html").absolute().as_uri())
    page.locator(".card").first.click()
    words = shlex.split(page.locator(".hint code").inner_text())
    assert words == ["tamperlens", "report", "claims/it's here.pdf", "--page", "3"]
    assert "Signs of editing found" in command(*words[1:], "--model", toy_model)
