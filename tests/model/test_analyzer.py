import io
import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from skimage import data
from threadpoolctl import threadpool_info, threadpool_limits

import tamperlens
from tamperlens import Verdict
from tamperlens.demo import forge
from tamperlens.orientation import as_stored, upright, upright_box
from tamperlens.photo import load_photo
from tamperlens.runtime.card import shipped_models


def f1(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def test_a_splice_is_found_and_explained(spliced):
    result = tamperlens.analyze(spliced[0])
    assert result.verdict is Verdict.TAMPERED
    assert f1(result.mask, spliced[1]) > 0.85
    assert "jpeg_history" in result.regions[0].evidence
    assert result.regions[0].box == pytest.approx((61, 243, 120, 100), abs=8)


def test_a_copy_is_shown_with_its_source(analyzer):
    file, truth = forge()
    result = analyzer.analyze(file)
    assert result.verdict is Verdict.TAMPERED
    assert f1(result.mask, truth) > 0.7
    region = result.regions[0]
    assert np.subtract(region.source_box, region.box) == pytest.approx([59, -3, 0, 0], abs=2)


def test_an_untouched_photo_has_no_regions_and_is_not_called_authentic(analyzer):
    result = analyzer.analyze(data.chelsea())
    assert result.verdict is Verdict.NO_EVIDENCE
    assert not result.mask.any() and not result.regions
    assert "does not prove" in result.reason


def test_a_small_edit_in_a_large_photo_is_found_at_native_size(analyzer, jpeg):
    scene = cv2.resize(data.coffee(), (2100, 1400), interpolation=cv2.INTER_CUBIC)
    grainy = np.clip(scene + np.random.default_rng(0).normal(0, 4, (1400, 2100, 1)), 0, 255).astype(np.uint8)
    pixels, truth = np.array(Image.open(io.BytesIO(jpeg(grainy, 80)))), np.zeros((1400, 2100), bool)
    truth[661:741, 1355:1445] = True  # across the corner of four tiles
    pixels[truth] = data.chelsea()[80:160, 130:220].reshape(-1, 3)
    assert f1(analyzer.analyze(jpeg(pixels, 93)).mask, truth) > 0.8


def test_threads_do_not_change_a_large_photos_result(analyzer, coffee):
    large = cv2.resize(coffee, (1500, 1000))
    alone, together = analyzer.analyze(large), tamperlens.Analyzer(threads=3).analyze(large)
    assert np.allclose(alone.heatmap, together.heatmap, atol=1e-3)


@pytest.mark.parametrize("model", [name for name in shipped_models() if name != "easa"])  # EASA needs a download
def test_every_model_keeps_the_contract(model, spliced):
    result = tamperlens.Analyzer(model, threads=1).analyze(spliced[0])
    assert (result.heatmap.shape, result.heatmap.dtype) == ((400, 600), np.float32)
    assert (result.mask.shape, result.mask.dtype) == ((400, 600), bool)
    assert 0 <= result.heatmap.min() <= result.heatmap.max() <= 1 and 0 <= result.score <= 1
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["model"] == model
    assert Image.open(io.BytesIO(result._repr_png_())).size == (600, 400)


def test_every_kind_of_input_gives_the_same_answer(analyzer, coffee, tmp_path):
    Image.fromarray(coffee).save(path := tmp_path / "coffee.png")
    Image.fromarray(coffee).save(tiff := tmp_path / "coffee.tif")
    sources = [coffee, Image.fromarray(coffee), path, str(path), path.read_bytes(), tiff]
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(analyzer.analyze, sources)
    assert all((other.heatmap == first.heatmap).all() for other in others)


def test_overlapping_analyses_leave_the_callers_blas_threads_alone(analyzer, coffee):
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        list(pool.map(analyzer.analyze, [coffee[:200], coffee, coffee[:100]]))
        assert threadpool_info() == before


def test_a_decoded_photo_has_no_other_page(analyzer, coffee):
    with pytest.raises(tamperlens.TamperlensError, match="pass the file"):
        analyzer.analyze(load_photo(coffee), page=2)


def test_the_same_picture_gives_the_same_result_however_it_is_stored(analyzer):
    pixels = np.asarray(Image.open(io.BytesIO(forge()[0])))
    plain = analyzer.analyze(pixels)
    assert plain.regions[0].source_box
    for tag in range(1, 9):
        file, exif = io.BytesIO(), Image.Exif()
        exif[0x0112] = tag
        Image.fromarray(as_stored(pixels, tag)).save(file, "PNG", exif=exif, compress_level=0)
        turned = analyzer.analyze(file.getvalue())
        assert (turned.score, turned.regions) == (plain.score, plain.regions)
        assert (turned.mask == plain.mask).all()


@given(st.integers(1, 8), st.integers(0, 5), st.integers(0, 3), st.integers(1, 4), st.integers(1, 3))
def test_boxes_and_arrays_turn_as_pillow_turns_them(tag, x, y, width, height):
    stored = np.zeros((7, 10), np.uint8)
    stored[y : y + height, x : x + width] = 1
    image = Image.fromarray(stored)
    image.getexif()[0x0112] = tag
    shown = np.asarray(ImageOps.exif_transpose(image))
    assert (upright(stored, tag) == shown).all() and (as_stored(shown, tag) == stored).all()
    assert upright_box((x, y, width, height), stored.shape, tag) == cv2.boundingRect(shown)


@given(st.integers(1, 63), st.integers(1, 400))
def test_a_small_photo_is_inconclusive(analyzer, coffee, short, long):
    result = analyzer.analyze(coffee[:short, :long] if long % 2 else coffee[:long, :short])
    assert result.verdict is Verdict.INCONCLUSIVE and "too small" in result.reason
    assert not result.mask.any()


@pytest.mark.parametrize("ramp", [0, 100])
def test_a_flat_photo_is_inconclusive(analyzer, ramp):
    result = analyzer.analyze(np.broadcast_to(np.linspace(90, 90 + ramp, 300).astype(np.uint8)[:, None], (200, 300, 3)))
    assert result.verdict is Verdict.INCONCLUSIVE and "too flat" in result.reason


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"model": "nope"}, "Unknown model"), ({"false_alarm_rate": 1e-5}, "at least"), ({"device": "tpu"}, "device")],
)
def test_a_wrong_setting_names_the_cause(settings, cause):
    with pytest.raises(tamperlens.TamperlensError, match=cause):
        tamperlens.Analyzer(**settings)


def test_damaged_weights_are_refused(toy_model, tmp_path):
    (tmp_path / "card.json").write_bytes((toy_model / "card.json").read_bytes())
    (tmp_path / "model.onnx").write_bytes((toy_model / "model.onnx").read_bytes()[:-1])
    with pytest.raises(tamperlens.TamperlensError, match="damaged"):
        tamperlens.Analyzer(tmp_path)
