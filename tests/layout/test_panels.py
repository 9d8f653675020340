import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tamperlens import Analyzer
from tamperlens.detectors.panels.predict import by_pictures
from tamperlens.detectors.prediction import Prediction
from tamperlens.photo import Photo
from tamperlens.runtime.card import Card

RED = (240, 20, 20)  # what the toy model fires on


@pytest.fixture(scope="module")
def analyzer(toy_model, tmp_path_factory):
    folder = shutil.copytree(toy_model, tmp_path_factory.mktemp("panels") / "model")
    card = Card.load(folder)
    replace(card, inputs=card.inputs | {"pictures": {"tail": 1.0}}).save(folder)
    return Analyzer(folder, threads=1)


@pytest.fixture(scope="module")
def greys(photos):
    return [photo[..., 1:2].repeat(3, 2) // 4 * 3 + 30 for photo in photos]


def zoomed(panel, box, size):
    return np.asarray(Image.fromarray(panel).resize(size, Image.BICUBIC, box))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda panel: panel, "the same as another panel."),
        (lambda panel: panel[:, ::-1], "another panel, mirrored."),
        (lambda panel: np.rot90(panel[:, :180]), "part of another panel, turned."),
        (lambda panel: zoomed(panel, (40, 30, 160, 120), (240, 180)), "enlarged. It looks like a zoomed inset."),
        (lambda panel: panel * np.uint8([0, 1, 0]), "a merge of channels do."),
    ],
)
def test_a_repeated_panel_is_a_finding_that_accuses_nobody(analyzer, greys, lay_out, change, words):
    sheet, boxes = lay_out([*greys[:3], change(greys[1])])
    result = analyzer.analyze(sheet)
    (finding,) = result.findings
    assert (result.verdict, finding.kind, finding.other.path) == ("no_evidence", "copy", None)
    assert finding.summary.endswith(words)
    assert finding.box == pytest.approx(boxes[3], abs=2)
    assert boxes[1][0] <= finding.other.box[0] and finding.other.box[1] < boxes[3][1]


def test_labels_are_neither_edits_nor_repeats(analyzer, toy_model, greys, lay_out):
    sheet, boxes = lay_out(greys)
    draw = ImageDraw.Draw(image := Image.fromarray(sheet))
    for x, y, _, _ in boxes:
        draw.text((x + 150, y + 120), "50 um", "white", font_size=24)
        draw.rectangle((x + 150, y + 150, x + 210, y + 168), RED)
    assert Analyzer(toy_model).analyze(image).verdict == "tampered"  # its card names no `pictures`
    result = analyzer.analyze(image)
    assert (result.verdict, result.findings) == ("no_evidence", ())
    assert "4 pictures" in result.notes[0]


def test_an_edit_in_a_panel_is_boxed_on_the_whole_figure(analyzer, greys, lay_out):
    sheet, boxes = lay_out(greys)
    x, y = boxes[3][0] + 80, boxes[3][1] + 60
    sheet[y : y + 60, x : x + 70] = RED
    result = analyzer.analyze(sheet)
    assert result.verdict == "tampered" and result.heatmap.shape == sheet.shape[:2]
    assert [region.box for region in result.regions] == [pytest.approx((x, y, 70, 60), abs=5)]


@pytest.mark.parametrize("is_zoom", [True, False])
def test_a_framed_rectangle_in_a_panel_is_excused_only_as_a_zoom_of_it(greys, lay_out, is_zoom):
    panel = greys[1].copy()
    panel[:94, 116:] = 255
    panel[:90, 120:] = zoomed(greys[1 if is_zoom else 0], (30, 100, 90, 145), (120, 90))

    def suspect_the_corner(photo):
        logits = np.full(photo.stored.shape[:2], -9, np.float32)
        logits[10:80, 130:230] = 9
        return Prediction(np.float32(logits > 0), logits[::8, ::8])

    found = by_pictures(suspect_the_corner, Photo(lay_out([panel])[0]), 1)
    assert (found.score < 0.5, len(found.findings)) == (is_zoom, is_zoom)


def test_many_panels_raise_no_more_false_alarms_than_one(greys, lay_out):
    def constant(photo):
        return Prediction(np.zeros(photo.stored.shape[:2], np.float32), np.full((4, 4), 3.0))

    one, four = (by_pictures(constant, Photo(lay_out(greys[:count])[0]), 2).confidence.max() for count in (1, 4))
    assert np.exp((four - one) / 2) == pytest.approx(1 / 4, abs=0.01)
