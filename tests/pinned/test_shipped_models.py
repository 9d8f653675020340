"""Holds each shipped model to the scores and masks in pins.json, and to the scores in its card.

After a deliberate change to a model, record its pins again: `python tests/pinned/test_shipped_models.py default`.
"""

import io
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from tamperlens import Analyzer, TamperlensError
from tamperlens.runtime.card import shipped_models

PINS = Path(__file__).with_name("pins.json")
SCORE_TOLERANCE = 0.04
"""CPUs round int8 products differently."""


def encode(pixels: np.ndarray, quality: int | None = None) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG" if quality else "PNG", quality=quality, compress_level=1)
    return file.getvalue()


def photos() -> Iterator[tuple[str, bytes, np.ndarray]]:
    """scikit-image's samples, untouched and edited in three ways, and one that is large; each with its true mask."""
    hosts = {name: getattr(data, name)() for name in ("astronaut", "coffee", "rocket", "immunohistochemistry")}
    hosts |= {"motorcycle": data.stereo_motorcycle()[0], "retina": data.retina()}
    for name, host in hosts.items():
        height, width = host.shape[:2]
        mask = cv2.ellipse(
            np.zeros((height, width), np.uint8), (2 * width // 3, height // 2), (75, 95), 20, 0, 360, 1, -1
        )
        inside = mask[..., None] > 0
        saved = np.asarray(Image.open(io.BytesIO(encode(host, 75))))
        yield f"{name} splice", encode(np.where(inside, cv2.resize(data.chelsea(), (width, height)), saved), 92), mask
        if name != "retina":
            yield f"{name} untouched", encode(host, 90), np.zeros_like(mask)
            yield f"{name} copy", encode(np.where(inside, np.roll(host, (37, 203), (0, 1)), host)), mask
            yield f"{name} blur", encode(np.where(inside, cv2.medianBlur(host, 15), host), 95), mask


def measure(analyzer: Analyzer) -> dict[str, dict[str, float]]:
    def f1(found: np.ndarray, truth: np.ndarray) -> float:
        return round(float(2 * (found & truth).sum() / max(1, found.sum() + truth.sum())), 3)

    figures = {}
    for name, file, mask in photos():
        analysis, truth = analyzer.analyze(file), mask > 0
        masks = {"mask_f1": f1(analysis.mask, truth), "heatmap_f1": f1(analysis.heatmap > 0.5, truth)}
        figures[name] = {"score": round(analysis.score, 4), **masks}
    return figures


@pytest.fixture(scope="module", params=shipped_models())
def analyzer(request):
    try:
        return Analyzer(request.param)
    except TamperlensError as error:
        if "SAM cannot be loaded" not in str(error):
            raise
        pytest.skip("EASA needs SAM, and the Hugging Face hub is out of reach")


def test_scores_and_masks_are_the_pinned_ones(analyzer):
    pinned, found = json.loads(PINS.read_text())[analyzer.model.card.name], measure(analyzer)

    def column(figures, key):
        return {name: row[key] for name, row in figures.items()}

    assert column(found, "score") == pytest.approx(column(pinned, "score"), abs=SCORE_TOLERANCE)
    assert column(found, "heatmap_f1") == pytest.approx(column(pinned, "heatmap_f1"), abs=0.1)
    # A score at the lower threshold may fall on either side of it, and below it there is no mask.
    lower = np.quantile(analyzer.model.card.calibration["scores"], 0.9)
    for name, pin in pinned.items():
        if abs(pin["score"] - lower) > SCORE_TOLERANCE or (pin["mask_f1"] and found[name]["mask_f1"]):
            assert found[name]["mask_f1"] == pytest.approx(pin["mask_f1"], abs=0.1), name


@pytest.mark.skipif("CALIBRATION_PHOTOS" not in os.environ, reason="CALIBRATION_PHOTOS names no folder")
def test_the_cards_calibration_scores_still_come_out(analyzer):
    """`CALIBRATION_PHOTOS` has a sub-folder for each kind. The papers' models are calibrated without two of them."""
    from tamperlens.evaluation.calibrate import score_photos
    from tamperlens.folders import find_photos

    card = analyzer.model.card
    without = () if card.name == "default" else ("scans", "microscopy")
    folders = sorted(Path(os.environ["CALIBRATION_PHOTOS"]).iterdir())
    paths = [path for folder in folders if folder.name not in without for path in find_photos(folder)]
    scores = sorted(photo.score for photo in score_photos(card.name, paths, None) if not photo.problem)
    assert scores == pytest.approx(card.calibration["scores"], abs=SCORE_TOLERANCE)


if __name__ == "__main__":
    pins = json.loads(PINS.read_text()) | {model: measure(Analyzer(model)) for model in sys.argv[1:]}
    PINS.write_text(json.dumps(pins, indent=1) + "\n")
