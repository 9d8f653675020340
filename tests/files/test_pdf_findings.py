"""Overlays and revisions, in PDFs that ReportLab, pypdf, PDFium and pikepdf write."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pikepdf
import pypdf
import pypdfium2 as pdfium
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pypdf.annotations import FreeText, Highlight, Rectangle
from pypdf.generic import ArrayObject, FloatObject
from reportlab.lib.colors import white
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from tamperlens import Analyzer
from tamperlens.photo import PhotoFile, load_photo
from tamperlens.viewer.report import render_report, render_view

TOTAL = (196, 96, 50, 16)


@pytest.fixture(scope="module")
def analyzer(toy_model):
    return Analyzer(toy_model, threads=1)


def page(*steps):
    file = io.BytesIO()
    canvas = Canvas(file, (300, 200), invariant=True)
    for step in steps:
        canvas.saveState()
        step(canvas)
        canvas.restoreState()
    canvas.save()
    return file.getvalue()


def text(words, x=200, y=100, size=12, colour=(0, 0, 0), font="Helvetica", **options):
    return lambda c: (c.setFont(font, size), c.setFillColorRGB(*colour), c.drawString(x, y, words, **options))


def box(colour=(1, 1, 1), area=TOTAL, alpha=1, blend="Normal", stroke=0):
    return lambda c: (c.setFillColorRGB(*colour, alpha), c.setBlendMode(blend), c.rect(*area, stroke, 1))


def invoice(canvas, total="28.30"):
    for step in text("Invoice 2291", 30, 160), text("Window repair", 30, 130), text("Total", 30), text(total):
        step(canvas)


def rendered(data, scale=3):
    return np.array(pdfium.PdfDocument(data)[0].render(scale).to_pil().convert("RGB"))


def picture(pixels, area=(0, 0, 300, 200)):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=85)
    return lambda canvas: canvas.drawImage(ImageReader(io.BytesIO(file.getvalue())), *area)


def scan(canvas, total="28.30"):
    paper = rendered(page(lambda c: invoice(c, total))) * 0.8 + 30
    picture((paper + np.random.default_rng(0).normal(0, 3, (*paper.shape[:2], 1))).astype(np.uint8))(canvas)


def faded(canvas):
    """Thermal print, whose strokes are pale in every other pair of rows."""
    ink = 255 - rendered(page(invoice))
    picture((255 - ink * np.resize([0.9, 0.9, 0.3, 0.3], len(ink))[:, None, None]).astype(np.uint8))(canvas)


def shop_sign(canvas):
    picture(255 - rendered(page(text("BANK")))[240:360, 570:780], (190, 80, 70, 40))(canvas)


def patch(canvas):
    picture(rendered(page(text("91.75")))[264:312, 588:738], TOTAL)(canvas)


def logo(canvas):
    picture(np.random.default_rng(0).integers(0, 99, (80, 80, 3), np.uint8), (240, 150, 40, 40))(canvas)


def edited(data, change, incremental=False):
    writer = pypdf.PdfWriter(io.BytesIO(data), incremental=incremental)
    change(writer)
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


def appended(data, content):
    """An incremental save that replaces the page's content, without a library."""
    pdf = pikepdf.open(io.BytesIO(data))
    number, previous = pdf.pages[0].Contents.objgen[0], int(data.rpartition(b"startxref")[2].split()[0])
    body = data + b"%d 0 obj <</Length %d>> stream\n%b\nendstream endobj\n" % (number, len(content), content)
    trailer = b"<</Size %d /Root %d 0 R /Prev %d>>" % (pdf.trailer.Size, pdf.Root.objgen[0], previous)
    return body + b"xref\n%d 1\n%010d 00000 n \ntrailer %b\nstartxref\n%d\n%%%%EOF\n" % (
        number,
        len(data),
        trailer,
        len(body),
    )


def retotalled(data, total):
    pdf = pikepdf.open(io.BytesIO(data))
    return appended(data, pdf.pages[0].Contents.read_bytes().replace(b"28.30", total.encode()))


def changes(data):
    file = PhotoFile(data)
    return [change for place in file.places() for change in file.load(place).changes]


@pytest.mark.parametrize("base", [invoice, scan])
@pytest.mark.parametrize(
    "edit",
    [
        (box(), text("828.30")),
        (box(), text("23.30")),
        (box((0.93, 0.93, 0.93)), text("98.10", size=11, font="Times-Roman")),
        (box(area=(199.5, 98, 7, 12)), text("9")),
        (patch,),
    ],
)
def test_covered_and_retyped_text_is_tampered(analyzer, base, edit):
    result = analyzer.analyze(page(base, *edit))
    (finding,) = result.findings
    x, y, width, height = np.multiply(finding.box, 300 / result.photo.width)
    assert (finding.kind, result.verdict) == ("overlay", "tampered")
    assert 195 < x < 203 < x + width < 245 and 86 < y < 96 < y + height < 106
    assert result.regions[0].box == finding.box and result.mask.sum() == finding.box[2] * finding.box[3]


@pytest.mark.parametrize("base", [invoice, scan])
@pytest.mark.parametrize("rotation", [0, 180])
def test_retyping_by_merging_and_by_annotations(analyzer, base, rotation):
    def merge(writer):
        writer.pages[0].rotate(rotation).merge_page(pypdf.PdfReader(io.BytesIO(page(box(), text("828.30")))).pages[0])

    def annotate(writer):
        writer.add_annotation(0, Rectangle((196, 96, 246, 112), interior_color="ffffff"))
        writer.add_annotation(0, FreeText(text="828.30", rect=(199, 96, 260, 112), font_size="12pt", border_color=None))

    for change in merge, annotate:
        assert analyzer.analyze(edited(page(base), change)).verdict == "tampered"


@pytest.mark.parametrize("base", [invoice, scan])
@pytest.mark.parametrize(
    "edit",
    [
        (box((0, 0, 0)),),
        (box(),),
        (lambda canvas: (canvas.setLineWidth(14), canvas.line(196, 104, 246, 104)),),
        (box((0, 0, 0)), text("(b)(6)", colour=(1, 1, 1))),
        (box(), text("[redacted]", 197, size=11)),
        (box(), text("PAID", colour=(0.1, 0.1, 0.9))),
        (box(area=(190, 92, 60, 24), stroke=1), text("PAID")),
    ],
)
def test_a_redaction_or_a_stamp_is_a_finding_but_accuses_nobody(analyzer, base, edit):
    result = analyzer.analyze(page(base, *edit))
    assert [finding.kind for finding in result.findings] == ["overlay"] and result.verdict != "tampered"


def test_text_in_a_photo_may_be_redacted_or_retyped_too():
    assert [one.replaced for one in changes(page(shop_sign, box()))] == [False]
    assert [one.replaced for one in changes(page(shop_sign, box((0, 0, 0)), text("SHOP", colour=(1, 1, 1))))] == [True]


def field(value):
    return lambda c: c.acroForm.textfield(value, x=196, y=94, width=70, height=20, fillColor=white, name="total")


@pytest.mark.parametrize(
    "steps",
    [
        (scan, text("28.30", mode=3)),
        (invoice, scan),
        (invoice, box((1, 1, 0), alpha=0.4)),
        (invoice, box((1, 1, 0), blend="Multiply")),
        (scan, box((1, 1, 0), blend="Multiply")),
        (box((0.9, 0.9, 0.9)), invoice),
        (invoice, box(), text("28.30", 202)),
        (scan, box(), text("28.30", 202)),
        (scan, box(area=(30, 30, 90, 20)), text("Exhibit 12", 32, 35)),
        (lambda c: invoice(c, "________"), field("28.30")),
        (lambda c: invoice(c, "DD/MM/YY"), field("01/02/26")),
        (lambda c: scan(c, "DD/MM/YY"), field("01/02/26")),
        (logo, box(area=(240, 174, 14, 16)), text("A", 242, 177)),
        (shop_sign, box((0, 0, 0)), text("A", 210, colour=(1, 1, 1))),
        (shop_sign, box(), text("Day 14")),
    ],
)
def test_what_hides_no_text_is_no_finding(steps):
    assert changes(page(*steps)) == []


@pytest.mark.parametrize("base", [invoice, scan, faded])
@settings(max_examples=10)
@given(total=st.from_regex(r"[3-9]\d{1,2}\.\d\d", fullmatch=True).filter(str.isascii))
def test_any_other_amount_is_caught(base, total):
    (change,) = changes(page(base, box(), text(total)))
    assert change.replaced and total in change.summary and "28.30" not in change.summary


def test_a_page_gets_a_row_before_its_pictures_only_with_a_finding_outside_them(analyzer):
    assert [place[:2] for place in PhotoFile(page(invoice, logo)).places()] == [(1, None)]
    forged = page(invoice, logo, box(), text("828.30"))
    assert [place[:2] for place in PhotoFile(forged).places()] == [(1, 1), (1, 2)]
    assert analyzer.analyze(forged).verdict == "tampered" and not load_photo(forged, 1, 2).changes
    plain = page(invoice, lambda canvas: (canvas.restoreState(), canvas.showPage(), canvas.saveState()), invoice)
    result = analyzer.analyze(plain)
    assert len(PhotoFile(plain).places()) == 1 and (result.verdict, result.findings) == ("inconclusive", ())
    assert "no picture" in result.reason and "covered text" in result.reason


def test_a_later_save_that_changes_text_is_a_revision(analyzer):
    def rewrite(writer):
        writer.pages[0].replace_contents(pypdf.PdfReader(io.BytesIO(later)).pages[0].get_contents())

    first, later = page(invoice), page(lambda canvas: invoice(canvas, "940.00"))
    for data in retotalled(first, "940.00"), edited(first, rewrite, incremental=True):
        result = analyzer.analyze(data)
        (finding,) = result.findings
        assert (finding.kind, result.verdict) == ("revision", "inconclusive") and "940.00" in finding.summary
        assert result.photo.changes[0].secret == "Before, it read “28.30”."


def test_a_later_save_that_changes_a_picture_or_the_pages_is_a_revision():
    def swap(writer):
        writer.pages[0].images[0].replace(Image.new("RGB", (80, 80), "blue"))

    assert "changed a picture" in changes(edited(page(invoice, logo), swap, True))[0].summary
    longer = edited(page(invoice), lambda writer: writer.insert_blank_page(300, 200, 0), True)
    assert [one.summary for one in changes(longer)] == ["A later save of the PDF added this page."]
    shorter = edited(edited(longer, lambda writer: None), lambda writer: writer.remove_page(1), True)
    assert [one.summary for one in changes(shorter)] == ["A later save of the PDF removed what was page 2."]


def test_saves_that_change_nothing_that_the_page_says_are_no_revision():
    def sign(writer):
        widget = pypdf.PdfReader(io.BytesIO(page(field("Signed by A")))).pages[0]["/Annots"][0].get_object()
        widget[pypdf.generic.NameObject("/FT")] = pypdf.generic.NameObject("/Sig")
        writer.add_annotation(0, widget.clone(writer, ignore_fields=["/P"]))

    def highlight(writer):
        corners = ArrayObject(map(FloatObject, (196, 112, 246, 112, 196, 96, 246, 96)))
        writer.add_annotation(0, Highlight(rect=(196, 96, 246, 112), quad_points=corners))

    def fill(value):
        return lambda writer: writer.update_page_form_field_values(writer.pages[0], {"total": value})

    for change in (
        sign,
        highlight,
        lambda writer: writer.pages[0].rotate(90),
        lambda writer: writer.add_metadata({"/Title": "Claim"}),
    ):
        assert changes(edited(page(invoice), change, True)) == []
    filled = edited(page(text("Total", 30), field("")), fill("28.30"), True)
    assert changes(filled) == [] and "940.00" in changes(edited(filled, fill("940.00"), True))[0].summary
    pdf, file = pikepdf.open(io.BytesIO(page(invoice))), io.BytesIO()
    pdf.attachments["old.pdf"] = retotalled(page(invoice), "940.00")
    pdf.save(file, linearize=True, compress_streams=False)
    assert changes(file.getvalue()) == []


def test_hidden_text_is_given_only_on_request(analyzer, toy_model):
    card = analyzer.model.card
    for data in page(invoice, box((0, 0, 0))), retotalled(page(invoice), "940.00"):
        result = analyzer.analyze(data)
        assert "28.30" not in json.dumps(result.to_dict()) and "“28.30" not in render_report(result, card)
        assert "“28.30" in render_view(result, card) and "“28.30" in render_report(result, card, include_private=True)
        assert "28.30" in Analyzer(toy_model, include_private=True).analyze(data).findings[0].summary
    twice = page(invoice, box(), text("828.30"), box((0, 0, 0)))
    assert not any("28.30" in change.summary for change in changes(twice))


def test_no_picture_of_a_result_shows_what_the_page_covers(analyzer):
    results = [analyzer.analyze(page(lambda c, t=total: scan(c, t), box((0, 0, 0)))) for total in ("28.30", "91.75")]
    for result in results:
        assert result.photo.pixels[266:310, 590:736].max() == 0 and np.ptp(result.heatmap[266:310, 590:736]) == 0
        assert result.photo.data is None and result.photo.uncovered.jpeg and result.provenance["jpeg_quality"] == 85
        assert 'alt="This place' not in render_report(result, analyzer.model.card)


def test_a_scan_prints_nothing_from_the_pdf_libraries(tmp_path, toy_model):
    flat = lambda canvas: canvas.drawImage(ImageReader(Image.fromarray(rendered(page(invoice)))), 0, 0)  # noqa: E731
    Path(file := tmp_path / "a.pdf").write_bytes(page(flat, field("1"), box()).replace(b"\nxref", b"\nxrfe"))
    command = [sys.executable, "-m", "tamperlens", "scan", file, "--model", toy_model]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    assert [line for line in printed if not line.startswith(("1 file", "no_evidence means"))] == []


@pytest.mark.parametrize(("name", "kind"), [("covered-total", "overlay"), ("second-revision", "revision")])
def test_reported_pdfs(analyzer, shared, name, kind):
    result = analyzer.analyze(shared / "reported" / f"pdf-{name}.pdf")
    assert [finding.kind for finding in result.findings] == [kind]
    assert (result.verdict == "tampered") == (kind == "overlay")
