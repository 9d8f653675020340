import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from tamperlens.datasets.synthesis.text.edits import Sheet
from tamperlens.datasets.synthesis.text.sheets import edit_sheet
from tamperlens.detectors.prediction import Prediction
from tamperlens.detectors.text.gate import find_text
from tamperlens.detectors.text.predict import SHIPPED_GRAPH, TextDetector, changed_words
from tamperlens.detectors.text.twins import find_twins
from tamperlens.photo import Photo
from tamperlens.runtime.card import verified_model
from tamperlens.traces.cells import cell_shape

FONT = ImageFont.load_default(30)
quick = settings(max_examples=8, deadline=None, derandomize=True)


def rendered(seed=0):
    """Eight lines of four amounts. The digit in a line and a column stands at `digit(line, column)`."""
    rng, page = np.random.default_rng(seed), Image.new("L", (640, 480), 225)
    for line, column in np.ndindex(8, 23):
        if column % 6 < 4:
            rows, columns = digit(line, column)
            ImageDraw.Draw(page).text(
                (columns.start + 2, rows.start - 2), str(rng.choice([0, 2, 3, 5, 8, 9])), 50, FONT
            )
    return np.array(page)


def digit(line, column):
    return np.s_[60 + 45 * line : 94 + 45 * line, 60 + 22 * column : 82 + 22 * column]


def scanned(seed=0):
    rng = np.random.default_rng(seed)
    wobble = [cv2.GaussianBlur(rng.normal(0, 2, (480, 640)).astype(np.float32), (0, 0), 1.2) for _ in range(2)]
    rows, columns = np.float32(np.indices((480, 640))) + wobble
    page = cv2.GaussianBlur(cv2.remap(rendered(seed), columns, rows, cv2.INTER_LINEAR, borderValue=225), (0, 0), 0.9)
    return np.uint8(np.clip(page + rng.normal(0, 3, page.shape), 0, 255))


def saved(grey, quality):
    Image.fromarray(grey).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def judged(grey):
    blank = Prediction(np.zeros(grey.shape, np.float32), np.full(cell_shape(grey.shape), -9, np.float32))
    return TextDetector(SHIPPED_GRAPH)(blank, Photo(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)))


@pytest.mark.parametrize("turn", [lambda page: page, np.rot90, np.invert])
def test_the_gate_finds_text_on_its_side_and_on_a_dark_ground(turn):
    assert len(find_text(np.dstack([turn(scanned())] * 3))) == 8 * 16


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (512, 512)])
def test_a_photo_without_text_keeps_its_prediction(shape):
    found = judged(cv2.resize(data.camera(), shape))
    assert not found.layers and not found.heatmap.any()


@quick
@given(st.integers(0, 99), st.integers(1, 7), st.sampled_from([0, 1, 2, 6, 13]), st.sampled_from([None, 85]))
def test_a_copied_digit_is_the_only_twin_in_a_scan(seed, line, column, quality):
    page = scanned(seed)
    assert not len(find_twins(page))
    page[digit(line, column)] = page[digit(0, 19)]
    (pair,) = find_twins(saved(page, quality) if quality else page)
    assert np.abs(pair[1, :2] - pair[0, :2]).tolist() == [22 * (19 - column), 45 * line]


@quick
@given(st.integers(0, 99), st.floats(0.6, 1.3), st.sampled_from([70, 95]))
def test_renders_and_symbol_compression_prove_nothing(seed, scale, quality):
    page = rendered(seed)
    for copy in (page, np.uint8(page > 128) * 255, saved(cv2.resize(page, None, fx=scale, fy=scale), quality)):
        assert not len(find_twins(copy))


def test_a_copied_digit_is_boxed_with_its_word():
    page = scanned()
    page[digit(4, 7)] = page[digit(1, 19)]
    found = judged(page)
    region = np.zeros(found.confidence.shape, bool)
    region[256 // 8, 225 // 8] = True
    (x, y, width, height), clues = changed_words(found, region)
    assert "twin_glyphs" in clues and found.score > 0.99
    assert np.abs(np.subtract((x, y, x + width, y + height), (194, 244, 278, 270))).max() <= 14


def test_a_retyped_amount_stands_out_of_a_scan():
    assert judged(saved(scanned(), 80)).score < 0.5
    page = Image.fromarray(saved(scanned(), 80))
    page.paste(225, (190, 238, 284, 276))
    ImageDraw.Draw(page).text((196, 238), "71.46", 20, ImageFont.load_default(32))
    found = judged(np.array(page))
    assert found.score > 0.5 and found.heatmap[256, 235] > 0.5 and (found.heatmap > 0.5).mean() < 0.03


@quick
@given(st.integers(0, 99))
def test_synthesis_marks_what_it_changes_on_grainy_paper(tmp_path_factory, seed):
    (font := tmp_path_factory.mktemp("fonts") / "font.ttf").write_bytes(FONT.font_bytes)
    sheet, donor = (Sheet(np.dstack([scanned(number)] * 3)) for number in (seed, seed + 1))
    edit_sheet(sheet, donor, [font], np.random.default_rng(seed))
    changed = (sheet.pixels != sheet.before).any(2)
    assert changed.any() and not (changed & ~sheet.mask).any()


def test_training_goes_on_from_the_shipped_weights():
    torch = pytest.importorskip("torch")
    from tamperlens.detectors.text.inputs import planes_of
    from tamperlens.training.onnx_export import check_onnx
    from tamperlens.training.trained import trained_task

    task = trained_task(verified_model(SHIPPED_GRAPH.parent)[0])
    pixels, mask = np.dstack([scanned()] * 3), np.zeros((480, 640), bool)
    mask[digit(3, 3)] = True
    assert check_onnx(task.network, {"planes": torch.from_numpy(planes_of(pixels))[None]}, SHIPPED_GRAPH, 0.1) < 0.1
    example = task.augment(task.prepare(Photo(pixels), mask), np.random.default_rng(0))
    batch = {name: torch.from_numpy(np.ascontiguousarray(array))[None] for name, array in example.items()}
    sum(task.train().losses(batch).values()).backward()
    assert all(weight.grad.isfinite().all() for weight in task.parameters())
