"""The area that a user picks, by each way in. The toy model's red patch is at (240, 60), 80 pixels square."""

import json
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from tamperlens import Analyzer, TamperlensError

AROUND, BESIDE = (203, 21, 170, 160), (0, 150, 220, 150)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_only_the_region_is_analysed(toy_model, make_photo, kind):
    analyzer, photo = Analyzer(toy_model), make_photo(kind=kind)
    result = analyzer.analyze(photo, region=AROUND)
    assert result.regions[0].box == pytest.approx((240, 60, 80, 80), abs=3)
    assert result.mask.shape == (300, 400) and "Only the pixels of the area" in result.notes[0]
    assert analyzer.analyze(photo, region=BESIDE).verdict == "no_evidence"
    assert "too small" in analyzer.analyze(photo, region=(250, 70, 1, 1)).reason


@pytest.mark.parametrize("region", [(), (1, 2, 3), (0, 0, 0, 9), (-1, 0, 9, 9), (0.5, 0, 9, 9), 7, (300, 0, 101, 99)])
def test_a_bad_region_is_refused(toy_model, make_photo, region):
    with pytest.raises(TamperlensError, match="region"):
        Analyzer(toy_model).analyze(make_photo(), region=region)


def test_a_scan_with_another_region_is_not_resumed(toy_model, make_photo, tmp_path):
    (photo := tmp_path / "a.jpg").write_bytes(make_photo())
    command = ["scan", photo, "--model", toy_model, "--out", tmp_path / "out", "--jsonl", "--workers", "1", "--region"]
    for region, verdict in ((AROUND, "tampered"), (BESIDE, "no_evidence")):
        done = subprocess.run(
            [sys.executable, "-m", "tamperlens", *command, ",".join(map(str, region))], capture_output=True
        )
        assert json.loads(done.stdout)["verdict"] == verdict


def test_http_takes_a_region(serve, make_photo):
    address = serve()

    def post(region):
        return httpx.post(f"{address}api/analyze", files={"file": make_photo()}, data={"region": region}, timeout=60)

    assert post("0,150,220,150").json()["verdict"] == "no_evidence"
    assert (post("0,150").status_code, post("0,150,220,151").status_code) == (400, 422)


def test_a_drag_in_the_viewer_picks_a_region(page, serve, make_photo):
    page.goto(serve())
    page.set_input_files("#picker", {"name": "a.png", "mimeType": "image/png", "buffer": make_photo(kind="PNG")})
    page.get_by_role("button", name="Pick area").click()
    stage = page.locator(".stage").bounding_box()
    page.mouse.move(stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2)
    page.mouse.down()
    page.mouse.move(stage["x"] - 5, stage["y"] + stage["height"] + 5, steps=3)
    page.mouse.up()
    expect(page.locator(".verdict")).to_contain_text("area at (0, 150), 200×150", timeout=30_000)
    expect(page.locator(".view")).to_have_attribute("data-verdict", "no_evidence")
    page.get_by_role("button", name="Whole photo").click()
    expect(page.locator(".view")).to_have_attribute("data-verdict", "tampered", timeout=30_000)
