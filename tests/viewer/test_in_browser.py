"""The viewer and a saved report, driven in real Chromium. The `page` fixture also fails on any console error."""

import dataclasses
import io
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base
from playwright.sync_api import expect
from reportlab.pdfgen.canvas import Canvas

from tamperlens import Analyzer, Finding, Region, Verdict
from tamperlens.decision import region_finding
from tamperlens.results import Location
from tamperlens.runtime.card import Card
from tamperlens.viewer.models import Models
from tamperlens.viewer.pages import save_page
from tamperlens.viewer.report import render_report

MARKUP = "<img src=x onerror=alert(1)><b id=injected>&amp;"


def view_box(page):
    return [float(number) for number in page.get_attribute(".under", "viewBox").split()]


def colour_at(page, x, y):
    """What the screen shows at a pixel of the upright photo."""
    (left, top, width, _), stage = view_box(page), page.locator(".stage").bounding_box()
    scale = stage["width"] / width
    spot = {"x": stage["x"] + (x - left) * scale, "y": stage["y"] + (y - top) * scale, "width": 1, "height": 1}
    return np.array(Image.open(io.BytesIO(page.screenshot(clip=spot))).convert("RGB"), int)[0, 0]


def is_red(colour):
    return np.abs(colour - (240, 20, 20)).max() < 12


@pytest.fixture
def open_report(page, toy_model, tmp_path):
    analyzer = Analyzer(toy_model)

    def open_(data, card=None, **changes):
        analysis = dataclasses.replace(analyzer.analyze(data), **changes)
        save_page(render_report(analysis, card or analyzer.model.card), tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator(".zoom output")).to_contain_text("%")
        return analysis

    return open_


def test_a_photo_with_no_evidence_opens_untinted(page, open_report, make_photo):
    open_report(make_photo(), verdict=Verdict.NO_EVIDENCE, findings=(), mask=np.zeros((300, 400), bool))
    expect(page.locator("[data-layer=photo]")).to_be_visible()
    assert is_red(colour_at(page, 280, 100))
    page.locator(".layers label", has_text="Heat map").click()
    assert not is_red(colour_at(page, 280, 100))


def test_upload_layers_swipe_and_zoom(page, serve, make_photo):
    page.goto(serve())
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose photos").press("Enter")
    chooser.value.set_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": make_photo()})
    expect(page.get_by_role("heading", level=1)).to_have_text("Signs of editing found")
    expect(page.locator(".verdict")).to_contain_text("1 in 50")
    expect(page.locator(".verdict")).to_contain_text("does not prove")
    expect(page.locator(".zoom output")).to_contain_text("%")
    assert colour_at(page, 280, 100)[1] > 120  # tinted yellow

    page.locator(".layers label", has_text="Error levels").click()
    expect(page.locator("[data-layer=ela]")).to_be_visible()
    assert colour_at(page, 280, 100).max() < 70
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("slider", name="Divider").drag_to(page.locator(".stage"), target_position={"x": 800, "y": 50})
    assert is_red(colour_at(page, 280, 100))
    page.get_by_role("slider", name="Divider").press("Home")
    assert not is_red(colour_at(page, 280, 100))
    page.get_by_label("Opacity").fill("0")
    assert is_red(colour_at(page, 280, 100))

    whole = view_box(page)
    page.locator(".findings button").click()
    left, top, width, height = view_box(page)
    assert (left + width / 2, top + height / 2, height) == pytest.approx((280, 100, 107), abs=10)
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(500, 300)
    page.mouse.up()
    assert view_box(page)[0] == pytest.approx(left - 100 * width / 860, abs=0.1)
    for _ in range(6):
        page.mouse.wheel(0, -400)
    expect(page.locator(".zoom output")).to_have_text("4800%")
    expect(page.locator(".under")).to_have_css("image-rendering", "pixelated")
    page.keyboard.press("0")
    assert view_box(page) == whole


def test_many_files_one_bad_and_one_with_pages(page, pick, serve, make_photo):
    page.goto(serve(upload_mb=1))
    pages = make_photo(False, "TIFF", save_all=True, append_images=[Image.open(io.BytesIO(make_photo(kind="PNG")))])
    pick({"cut.jpg": make_photo()[:3000], "two.tif": pages, "big.jpg": bytes(2_000_000), "b.jpg": make_photo()})
    labels = ["Not analysed", "No evidence", "Signs of editing", "Not analysed", "Signs of editing"]
    expect(page.locator(".entry .status")).to_have_text(labels)
    expect(page.get_by_role("alert")).to_contain_text("cut off")
    expect(page.locator("#save")).to_be_disabled()
    page.get_by_role("button", name="big.jpg").first.click()
    expect(page.get_by_role("alert")).to_contain_text("limit of 1 MB")
    page.get_by_role("button", name="two.tif, page 1").first.click()
    expect(page.locator(".verdict")).to_contain_text("does not prove that the photo is authentic")


def test_a_zip_opens_as_its_pictures_and_a_pdf_shows_what_it_hides(page, pick, serve, make_photo):
    canvas, file = Canvas(None), io.BytesIO()
    canvas.drawString(100, 700, "Account 4711")
    canvas.rect(95, 695, 100, 20, fill=1)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("letter.pdf", canvas.getpdfdata())
        archive.writestr("door.jpg", make_photo())
    page.goto(serve())
    pick({"claim.zip": file.getvalue()})
    expect(page.locator(".entry .status")).to_have_text(["Cannot tell", "Signs of editing"])
    expect(page.locator(".verdict .file-name")).to_contain_text("claim.zip!letter.pdf")
    expect(page.locator(".findings .change")).to_contain_text("Account 4711")


def test_drop_and_paste(page, serve, make_photo):
    page.goto(serve())
    script = """bytes => {
        const files = new DataTransfer();
        files.items.add(new File([new Uint8Array(bytes)], "a.jpg"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer: files }));
        document.dispatchEvent(new ClipboardEvent("paste", { clipboardData: files }));
    }"""
    page.evaluate(script, list(make_photo()))
    expect(page.locator(".entry .status")).to_have_text(["Signs of editing"] * 2)


def test_markup_stays_text_in_the_viewer_and_in_the_report_it_saves(page, pick, serve, make_photo, tmp_path):
    exif = Image.Exif()
    exif.update({Base.Model: MARKUP, Base.Software: "</script></svg>" + MARKUP})
    page.goto(serve())
    pick({f"{MARKUP}.jpg": make_photo(exif=exif), MARKUP: b"bad"})
    expect(page.locator(".entry bdi")).to_have_text([f"{MARKUP}.jpg", MARKUP])

    def check():
        expect(page.locator(".verdict .file-name")).to_have_text(f"{MARKUP}.jpg")
        expect(page.locator(".provenance dd").first).to_have_text(MARKUP)
        expect(page.locator("#injected")).to_have_count(0)

    check()
    page.get_by_role("button", name="Save report").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save", exact=True).click()
    download.value.save_as(tmp_path / "saved.html")
    page.goto((tmp_path / "saved.html").as_uri())
    check()
    assert page.title().startswith(MARKUP)


def test_choosing_a_model_analyses_again_and_a_token_is_asked_for(page, pick, serve, make_photo, toy_model, tmp_path):
    strict = shutil.copytree(toy_model, tmp_path / "strict")
    card = Card.load(strict)
    dataclasses.replace(card, name="strict", calibration=card.calibration | {"scores": [1.0] * 400}).save(strict)
    page.goto(serve(Models([str(toy_model), str(strict)], 0.02), token="a-long-enough-token"))
    pick({"a.jpg": make_photo()})
    page.get_by_role("textbox", name="Token").fill("a-long-enough-token")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict h1")).to_have_text("Signs of editing found")
    page.get_by_role("combobox", name="Model").select_option("strict")
    expect(page.locator(".verdict h1")).to_have_text("No signs of editing found")
    expect(page.locator(".record")).to_contain_text("strict (")
    assert "401" in page.faults.pop()


def test_a_report_shows_traces_and_copies_by_keyboard_and_in_print(page, open_report, make_photo, toy_model):
    card = dataclasses.replace(Card.load(toy_model), inputs={"traces": ["jpeg_history", "clone", "noise"]})
    clone = np.zeros((38, 50), np.float32)
    clone[22:35, 3:16] = 1
    copy = Region((240, 60, 80, 80), 0.9, ("clone",), (40, 190, 80, 80))
    open_report(make_photo(), card, findings=(region_finding(copy),), layers={"clone": clone, "noise": clone * 0})
    ends = page.locator(".stage .drawn .arrow").evaluate(
        "path => [0, path.getTotalLength()].map(at => path.getPointAtLength(at)).flatMap(({x, y}) => [x, y])"
    )
    assert ends == pytest.approx([80, 230, 280, 100], abs=40)

    page.keyboard.press("3")
    expect(page.locator(".guides .shown")).to_contain_text("does not apply")
    page.get_by_role("radio", name="JPEG history").press("ArrowRight")
    expect(page.locator(".guides .shown")).to_contain_text("Fooled by things that really repeat")
    assert colour_at(page, 60, 250)[1] > 180 > 60 > colour_at(page, 350, 250)[1]
    page.keyboard.type("++")
    before = view_box(page)
    page.locator(".stage").press("ArrowRight")
    assert view_box(page)[0] > before[0]

    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("[...document.querySelectorAll('body, main')].every(box => box.scrollWidth <= 340)")
    page.emulate_media(media="print")
    expect(page.locator(".workspace")).to_be_hidden()
    titles = ["Heat map", "Photo", "JPEG history", "Clones", "Noise", "Error levels"]
    expect(page.locator(".printed h3:visible")).to_have_text(titles)


@pytest.mark.parametrize("orientation", [2, 3, 5, 6, 8])
def test_a_turned_photo_lies_under_its_region(page, open_report, make_photo, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    x, y, width, height = open_report(make_photo(exif=exif)).regions[0].box
    page.keyboard.press("1")
    assert is_red(colour_at(page, x + width / 2, y + height / 2))


def test_findings_of_any_kind_are_listed_and_drawn_and_never_read_as_clean(page, open_report, make_photo):
    findings = (
        Finding("new_claim", MARKUP),
        Finding("reuse", "Also in door.jpg.", (20, 30, 100, 80), Location("door.jpg", box=(0, 0, 900, 640))),
    )
    open_report(make_photo(edited=False), findings=findings)
    expect(page.locator(".verdict h1")).to_have_text("2 findings to check")
    expect(page.locator(".findings b")).to_have_text(["New claim", "Reuse"])
    expect(page.locator(".findings li").first).to_contain_text(MARKUP)
    expect(page.locator(".stage .pin")).to_have_text(["2"])
    expect(page.locator(".stage .drawn rect")).to_have_attribute("width", "100")  # the other file's box is not drawn
    page.locator(".findings button").click()
    left, top, width, height = view_box(page)
    assert (left + width / 2, top + height / 2) == pytest.approx((70, 70), abs=25)


def test_cannot_tell_is_painted_more_weakly_than_an_accusation(page, open_report, make_photo):
    tint = {}
    for verdict in (Verdict.TAMPERED, Verdict.INCONCLUSIVE):
        picture = open_report(make_photo(), verdict=verdict).picture()
        tint[verdict] = np.array([colour_at(page, 280, 100)[1], picture[100, 280, 1]]) - 20
    assert (tint[Verdict.INCONCLUSIVE] < 0.4 * tint[Verdict.TAMPERED]).all() and tint[Verdict.INCONCLUSIVE].min() > 10
    expect(page.locator(".findings b")).to_have_text("Weak sign")
    expect(page.locator(".stage .drawn")).not_to_have_css("stroke-dasharray", "none")
    page.keyboard.press("p")
    assert is_red(colour_at(page, 280, 100))
    page.keyboard.press("p")
    assert not is_red(colour_at(page, 280, 100))


def test_no_evidence_prints_plain_and_its_clones_are_dim_and_explained(page, open_report, make_photo):
    nothing = {"verdict": Verdict.NO_EVIDENCE, "findings": (), "regions": (), "mask": np.zeros((300, 400), bool)}
    analysis = open_report(make_photo(), layers={"clone": np.ones((38, 50), np.float32)}, **nothing)
    assert np.array_equal(analysis.picture(), analysis.photo.pixels)
    page.locator(".layers label", has_text="Clones").click()
    expect(page.locator(".guides .shown")).to_contain_text("unedited photos show this too")
    assert colour_at(page, 60, 250)[1] < 160
    page.emulate_media(media="print")
    expect(page.locator(".printed h3:visible")).to_have_text(["Photo"])
    printed = np.array(Image.open(io.BytesIO(page.locator(".lead svg").screenshot())).convert("RGB"), int)
    assert (np.abs(printed - (240, 20, 20)).max(2) < 12).sum() > 80 * 80
