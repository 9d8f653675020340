import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tamperlens import Analyzer, Verdict
from tamperlens.batch.output import read_results
from tamperlens.errors import UsageError
from tamperlens.evaluation.intervals import threshold_interval
from tamperlens.photo import load_photo
from tamperlens.runtime import card as cards
from tamperlens.runtime.calibration import chosen_rate, lowest_rate, rank, scope_notes, thresholds
from tamperlens.runtime.card import Card


def card_with(scores, **more):
    return Card("test", "fusion", {}, {}, {}, {"scores": sorted(scores), "set": "numbers", **more})


@pytest.fixture
def photos(tmp_path, save, scene):
    """Nineteen photos, each redder than the last."""
    for i in range(19):
        pixels = scene(i)[0]
        pixels[50:150, 50:150] = 130 + 4 * i, 100, 100
        save(tmp_path / f"private/{i:02}.jpg", pixels)
    return tmp_path / "private"


def test_rates_hold_in_expectation_and_the_interval_covers_them():
    samples = np.random.default_rng(0).random((3000, 149))
    lower, upper = 1 - np.array([thresholds(card_with(scores.tolist()), 0.02) for scores in samples]).T
    assert (lower.mean(), upper.mean()) == pytest.approx((0.1, 0.02), rel=0.04)
    low, high = threshold_interval(rank(149, 0.02), 149)
    assert ((low < upper) & (upper < high)).mean() == pytest.approx(0.95, abs=0.015)


@given(st.lists(st.sampled_from([0.0, 0.3, 1.0]) | st.floats(0, 1), min_size=20, max_size=60), st.floats(0.06, 0.99))
def test_each_photo_left_out_in_turn_keeps_the_rate_even_with_ties(scores, rate):
    limits = [thresholds(card_with(scores[:i] + scores[i + 1 :]), rate) for i in range(len(scores))]
    assert all(lower <= upper for lower, upper in limits)
    assert np.mean([score > upper for score, (_, upper) in zip(scores, limits, strict=True)]) <= rate + 1e-9


@given(st.integers(1, 10**6))
def test_the_lowest_rate_that_is_quoted_is_supported(count):
    assert rank(count, lowest_rate(count)) == 1
    with pytest.raises(UsageError, match="lowest rate"):
        rank(count, 0.99 / (count + 1))


@pytest.mark.parametrize("rate", [0, 1, 2, -0.1, float("nan"), 1e-320])
def test_impossible_rates_are_refused(rate):
    with pytest.raises(UsageError):
        thresholds(card_with([0.5] * 400), rate)


def test_an_uncalibrated_model_has_no_thresholds():
    with pytest.raises(UsageError, match="tamperlens calibrate"):
        thresholds(replace(card_with([]), calibration=None), 0.02)


@pytest.mark.parametrize(
    ("side", "form", "expected"),
    [(100, "JPEG", None), (300, "JPEG", "larger"), (40, "JPEG", "smaller"), (100, "PNG", "no PNG")],
)
def test_scope_notes(side, form, expected):
    file = io.BytesIO()
    Image.new("RGB", (side, side)).save(file, form)
    photo = load_photo(file.getvalue())
    notes = scope_notes(card_with([0.5], pixels=[80 * 80, 200 * 200], formats={"JPEG": 1}), photo)
    assert [expected in note for note in notes] == ([True] if expected else [])
    assert scope_notes(card_with([0.5]), photo) == ()


def test_calibrate_writes_a_copy_that_keeps_the_rate_and_names_no_path(cli, photos, toy_model, tmp_path):
    before = (toy_model / "card.json").read_bytes()
    status, text = cli("calibrate", photos, "--model", toy_model, "--out", tmp_path / "mine", "--false-alarm-rate", 0.2)
    assert status == 0, text
    assert (toy_model / "card.json").read_bytes() == before
    assert "private" not in (tmp_path / "mine/card.json").read_text()
    calibration = Card.load(tmp_path / "mine").calibration
    assert (calibration["formats"], calibration["pixels"]) == ({"JPEG": 19}, [256 * 320] * 2)
    assert calibration["interval"][0] < 0.2 < calibration["interval"][1]
    for rate, flagged in ((0.2, ["16", "17", "18"]), (0.1, ["18"])):
        analyzer = Analyzer(tmp_path / "mine", rate)
        assert [p.stem for p in sorted(photos.iterdir()) if analyzer.analyze(p).verdict == Verdict.TAMPERED] == flagged


def test_copies_and_unfit_files_are_named_and_left_out(cli, photos, toy_model, tmp_path, save):
    model = shutil.copytree(toy_model, tmp_path / "model")
    shutil.copy(photos / "00.jpg", photos / "twin.jpg")
    (photos / "broken.jpg").write_bytes(b"nothing")
    save(photos / "blank.png", np.zeros((300, 300, 3), np.uint8))
    status, text = cli("calibrate", photos, "--model", model, "--false-alarm-rate", 0.1, "--description", "claims")
    assert status == 0
    assert all(name in text for name in ("twin.jpg", "broken.jpg", "blank.png"))
    assert (Card.load(model).calibration["count"], Card.load(model).calibration["set"]) == (19, "claims")


def test_too_few_photos_are_refused_before_anything_is_written(cli, photos, toy_model, tmp_path):
    status, text = cli("calibrate", photos, "--model", toy_model, "--out", tmp_path / "mine")
    assert (status, (tmp_path / "mine").exists()) == (2, False)
    assert "at least 49 authentic photos" in text


def test_neither_an_installed_model_nor_another_folder_is_overwritten(cli, photos, toy_model, tmp_path, monkeypatch):
    shutil.copytree(toy_model, tmp_path / "weights/default")
    monkeypatch.setattr(cards, "SHIPPED", tmp_path / "weights")
    for arguments, message in (((), "--out"), (("--out", photos), "already holds")):
        status, text = cli("calibrate", photos, "--false-alarm-rate", 0.1, *arguments)
        assert status == 2
        assert message in text
    assert Card.load(tmp_path / "weights/default") == Card.load(toy_model)


def test_a_small_sample_keeps_its_rate_under_default_settings_and_calibrates_again(cli, photos, toy_model, tmp_path):
    mine, table = tmp_path / "mine", tmp_path / "results"
    assert cli("calibrate", photos, "--model", toy_model, "--out", mine, "--false-alarm-rate", 0.05)[0] == 0
    for again in (("--model", mine), ("--model", toy_model, "--out", mine), ("--model", mine, "--out", mine)):
        status, text = cli("calibrate", photos, *again)
        assert status == 0, text
    assert Analyzer(mine).false_alarm_rate == 0.05
    (tmp_path / "broken.jpg").write_bytes(b"nothing")
    cli("scan", photos / "00.jpg", tmp_path / "broken.jpg", "--model", mine, "--out", table, "--workers", 1)
    assert {(row["status"], row["false_alarm_rate"]) for row in read_results(table)} == {("ok", 0.05), ("error", 0.05)}
    assert cli("evaluate", "--authentic", photos, "--model", mine, "--workers", 1)[0] == 0
    assert cli("scan", photos / "00.jpg", "--model", mine, "--false-alarm-rate", 0.02)[0] == 2


@pytest.mark.parametrize(("count", "rate"), [(19, 0.05), (48, 0.05), (49, 0.02), (400, 0.02)])
def test_the_default_rate_gives_way_only_where_the_sample_cannot_support_it(count, rate):
    assert chosen_rate(card_with([0.5] * count, false_alarm_rate=0.05), None) == rate
