import json
import shutil

from playwright.sync_api import expect
from typer.testing import CliRunner

from tamperlens import Analyzer
from tamperlens.cli.app import build_app
from tamperlens.results import error_record
from tamperlens.viewer import gallery

expect.set_options(timeout=30_000)


def run(*arguments):
    assert CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False).exit_code == 0


def test_a_real_scan_links_its_pictures_and_embeds_the_top_ones(page, make_photo, toy_model, tmp_path, monkeypatch):
    photos, scan, saved = tmp_path / "photos", tmp_path / "scan #1 é", tmp_path / "pages/triage.html"
    photos.mkdir()
    (photos / "a.jpg").write_bytes(make_photo(edited=False))
    (photos / "b.jpg").write_bytes(make_photo())
    run("scan", photos, "--out", scan, "--model", toy_model, "--workers", 1)
    monkeypatch.setattr(gallery, "EMBEDDED", 1)
    run("report", scan, "--out", saved)
    page.goto(saved.as_uri())
    expect(page.locator(".card .path")).to_contain_text(["b.jpg", "a.jpg"])
    expect(page.locator(".card img").first).to_have_js_property("naturalWidth", 360)
    expect(page.locator(".card img").last).to_have_js_property("naturalWidth", 400)

    shutil.rmtree(scan)
    page.goto(saved.as_uri())
    expect(page.locator(".card").last).to_contain_text("in the scan’s folder")
    page.locator(".card").first.click()
    expect(page.locator("#detail img")).to_have_js_property("naturalWidth", 360)
    assert all("ERR_FILE_NOT_FOUND" in fault for fault in page.faults)
    page.faults.clear()


def test_ten_thousand_rows_are_sorted_paged_and_searched(page, make_photo, toy_model, tmp_path):
    markup = "</script><b id=injected>"
    row = Analyzer(toy_model).analyze(make_photo(edited=False)).to_dict()
    rows = [row | {"path": f"{number}.jpg", "score": number * 7 % 9999 / 1e5} for number in range(9999)]
    rows += [row | {"path": "5.jpg", "score": 0.99, "verdict": "tampered"}]  # redone, so it replaces its old row
    rows += [error_record(markup + "\udcff", markup, model="toy")]
    (tmp_path / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"torn')
    run("report", tmp_path)
    page.route("**/overlays/**", lambda route: route.fulfill(body=make_photo(), content_type="image/jpeg"))
    page.goto((tmp_path / "gallery.html").as_uri())

    expect(page.locator("#range")).to_have_text("1–60 of 10,000")
    assert page.locator("*").count() < 1500
    assert page.locator(".card .path").first.inner_text() == "5.jpg"
    scores = page.locator(".card b").all_inner_texts()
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


def test_a_finding_of_any_kind_lifts_its_row_above_the_clean_ones(page, make_photo, toy_model, tmp_path):
    row = Analyzer(toy_model).analyze(make_photo(edited=False)).to_dict()
    finding = {"kind": "new_claim", "summary": "<b id=injected>It says so.", "box": None, "other": None}
    earlier = {key: value for key, value in row.items() if key not in ("findings", "false_alarm_rate")}
    rows = [earlier | {"path": "clean.jpg", "score": 0.1}, row | {"path": "a.jpg", "score": 0, "findings": [finding]}]
    (tmp_path / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    run("report", tmp_path)
    page.route("**/overlays/**", lambda route: route.fulfill(body=make_photo(), content_type="image/jpeg"))
    page.goto((tmp_path / "gallery.html").as_uri())
    expect(page.locator(".card .status span")).to_have_text(["Findings to check", "No evidence"])
    page.locator("label[data-verdict=findings]").click()
    expect(page.locator(".card .kinds")).to_have_text(["New claim"])
    page.locator(".card").click()
    expect(page.locator("#detail dl")).to_contain_text(finding["summary"])
