"""Adds the evidence of edited text to what a model has found.

Its logits have a fixed scale: about 1.5% of authentic documents exceed 0, and about 0.5% exceed 2.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.detectors.prediction import Prediction, to_score
from tamperlens.detectors.text.gate import find_text
from tamperlens.detectors.text.glyphs import Window, find_words, window_of
from tamperlens.detectors.text.graph import UNSEEN, NetworkRunner
from tamperlens.detectors.text.inputs import GRAPH_FILE
from tamperlens.detectors.text.twins import find_twins
from tamperlens.orientation import Box
from tamperlens.photo import Photo
from tamperlens.runtime.blas import one_blas_thread
from tamperlens.runtime.card import SHIPPED
from tamperlens.traces.cells import CELL

SHIPPED_GRAPH = SHIPPED / "detectors" / "text" / GRAPH_FILE
CLUES = {
    "text": "its print or the paper behind it differs from the text around it",
    "twin_glyphs": "a character is the same as another on the page, down to its noise",
}
"""By the name of the layer, which is 1 on each word that the clue singles out."""

_ZERO, _GAIN = 4.1, 2.3
"""From the network's peaks to the fixed scale."""
_TWIN = 8.0
_HEADING = 1.8  # times the height of the page's taller glyphs
_FAINTEST = -2.0  # fainter marks are left out
_MANY, _MOST = 5, 20


class Mark(NamedTuple):
    clue: str
    box: np.ndarray
    logit: float


class Words(NamedTuple):
    box: Box
    clues: tuple[str, ...]


class TextDetector:
    def __init__(self, graph: Path, threads: int = 1, device: str = "cpu") -> None:
        self._network = NetworkRunner(graph, threads, device)

    @one_blas_thread()
    def __call__(self, found: Prediction, photo: Photo) -> Prediction:
        """`photo` is upright. A picture without text, or with nothing odd in it, keeps its prediction."""
        pixels = photo.stored
        if not len(glyphs := find_text(pixels)):
            return found
        logits = self._network(pixels, glyphs)
        marks = [*_odd_places(logits, glyphs), *_copies(find_twins(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)), logits)]
        return _merged(found, marks, find_words(glyphs, pixels.shape)) if marks else found


def changed_words(found: Prediction, region: np.ndarray) -> Words | None:
    """What to say of a region, given as bool cells, if it owes its score to this detector."""
    rows, columns = region.nonzero()
    peak = found.confidence[rows, columns].argmax()
    marks = {clue: found.layers[clue] > 0.5 for clue in CLUES if clue in found.layers}
    clues = tuple(clue for clue in marks if marks[clue][rows[peak], columns[peak]])
    if not clues:
        return None
    marked = np.max([marks[clue] for clue in clues], 0).astype(np.uint8)
    x, y, width, height = cv2.floodFill(marked, None, (int(columns[peak]), int(rows[peak])), 0)[3]
    rest = np.subtract(found.heatmap.shape, (CELL * y, CELL * x)).tolist()
    return Words((CELL * x, CELL * y, min(CELL * width, rest[1]), min(CELL * height, rest[0])), clues)


def _odd_places(logits: np.ndarray, glyphs: np.ndarray) -> Iterator[Mark]:
    """A heading, a logo or a punched hole differs from the text around it by nature, and is passed over."""
    smooth = cv2.blur(logits, (3, 3))
    for box in glyphs[glyphs[:, 3] > _HEADING * np.quantile(glyphs[:, 3], 0.75)]:
        smooth[_cells(box, int(box[3]) // 2)] = UNSEEN
    count, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    peaks = np.full(count - 1, -np.inf, np.float32)
    np.maximum.at(peaks, labels[labels > 0] - 1, smooth[labels > 0])
    order = np.argsort(peaks)[::-1]
    # What many places share, as a statement's bold amounts do, is the page's style: an edit must rise above it.
    zero = np.clip(peaks[order[_MANY]] + 2, _ZERO, _ZERO + 1.5) if len(order) > _MANY else _ZERO
    for place in order[:_MOST]:
        if (logit := _GAIN * (peaks[place] - zero)) > _FAINTEST:
            yield Mark("text", CELL * stats[place + 1, :4], logit)


def _copies(twins: np.ndarray, logits: np.ndarray) -> Iterator[Mark]:
    """The side of each copy that the network finds odd; both, where it cannot tell."""
    shifts = twins[:, 1, :2] - twins[:, 0, :2]
    for shift in np.unique(shifts, axis=0):
        sides = twins[(shifts == shift).all(1)].swapaxes(0, 1)
        oddness = np.array([np.mean([logits[_cells(box)].mean() for box in side]) for side in sides])
        for box in sides[oddness > oddness.max() - 2].reshape(-1, 4):
            yield Mark("twin_glyphs", box + box[3] // 8 * np.array([-1, -1, 2, 2]), _TWIN)


def _merged(found: Prediction, marks: list[Mark], words: list[np.ndarray]) -> Prediction:
    heatmap, confidence = found.heatmap.copy(), found.confidence.copy()
    layers = {clue: np.zeros(confidence.shape, np.float32) for clue in CLUES}
    spans = np.array([(*word[:, :2].min(0), *(word[:, :2] + word[:, 2:]).max(0)) for word in words])
    for clue, box, logit in marks:
        window, cells = window_of(box[None]), _cells(box)
        np.maximum(heatmap[window], to_score(logit - _FAINTEST), out=heatmap[window])
        if logit >= found.confidence[cells].max():
            layers[clue][cells] = 1
            inner = box[:2] + box[3] // 3, box[:2] + box[2:] - box[3] // 3
            for left, top, right, bottom in spans[
                (spans[:, :2] <= inner[1]).all(1) & (spans[:, 2:] >= inner[0]).all(1)
            ]:
                layers[clue][_cells(np.array([left, top, right - left, bottom - top]))] = 1
        np.maximum(confidence[cells], logit, out=confidence[cells])
    return replace(found, heatmap=heatmap, confidence=confidence, layers=found.layers | layers)


def _cells(box: np.ndarray, margin: int = 0) -> Window:
    rows, columns = (slice(span.start // CELL, -(-span.stop // CELL)) for span in window_of(box[None], margin))
    return rows, columns
