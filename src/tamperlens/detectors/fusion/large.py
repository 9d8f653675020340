"""A photo too large for one pass: an overview finds large edits, and crops at native size find small ones."""

from concurrent.futures import Executor
from itertools import pairwise, product

import cv2
import numpy as np

from tamperlens.detectors.fusion.graphs import HeadOutput, HeadRunner
from tamperlens.detectors.fusion.inputs import BackboneRunner
from tamperlens.traces.cells import CELL, cell_shape
from tamperlens.traces.maps import TraceMaps

_OVERVIEW_CELLS = 5000
_TILE, _TILE_MARGIN = 96, 4  # in cells, as are the crop's side and its fading rim
_CROP, _CROP_RIM = 64, 6
_CROPS, _CELLS_PER_CROP = 3, 25_000
_LEAST_SUSPICION = 0.0
_SEARCH_PENALTY = 0.5
"""Confidence that a crop forfeits per e-fold of area searched, since more places give chance more tries."""
_SURE, _DIMMING = 6.0, 2.0
"""A view's logits drop by twice as much as its confidence trails the best view's, unless it is `_SURE`.
Any view has stray warm spots, and the overview's are far larger than a small edit. Steeper dimming hurts large edits.
"""

Window = tuple[slice, slice]


def overview_of(pixels: np.ndarray) -> np.ndarray:
    rows, columns = cell_shape(pixels.shape)
    scale = np.sqrt(_OVERVIEW_CELLS / (rows * columns))
    size = [CELL * max(1, round(side * scale)) for side in (columns, rows)]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def judge_large(
    overview: HeadOutput,
    pixels: np.ndarray,
    traces: TraceMaps,
    backbone: BackboneRunner,
    head: HeadRunner,
    pool: Executor,
) -> HeadOutput:
    def screen(window: Window) -> np.ndarray:
        return head.screen(pixels[_times(window, CELL)], traces.window(*window))

    def analyse(window: Window) -> HeadOutput:
        crop = pixels[_times(window, CELL)]
        return head(crop, traces.window(*window), backbone(crop))

    # Screening goes without the backbone. It only picks the crops, so seams between its tiles do no harm.
    suspicion = np.empty(traces.shape, np.float32)
    tiles = list(product(*map(_tiles, suspicion.shape)))
    padded = [(rows[1], columns[1]) for rows, columns in tiles]
    for ((rows, _), (columns, _)), window, found in zip(tiles, padded, pool.map(screen, padded), strict=True):
        inner = found[rows.start - window[0].start :, columns.start - window[1].start :]
        suspicion[rows, columns] = inner[: rows.stop - rows.start, : columns.stop - columns.start]
    windows = _suspicious_windows(suspicion)
    return _merge(overview, list(zip(windows, pool.map(analyse, windows), strict=True)), suspicion.shape)


def _suspicious_windows(suspicion: np.ndarray) -> list[Window]:
    windows: list[Window] = []
    most = min(_CROPS, 1 + suspicion.size // _CELLS_PER_CROP)
    while len(windows) < most and suspicion.max() >= _LEAST_SUSPICION:
        row, column = np.unravel_index(suspicion.argmax(), suspicion.shape)
        windows.append((_around(int(row), suspicion.shape[0]), _around(int(column), suspicion.shape[1])))
        suspicion[windows[-1]][_rim(windows[-1], suspicion.shape) == 0] = -np.inf
    return windows


def _merge(overview: HeadOutput, crops: list[tuple[Window, HeadOutput]], shape: tuple[int, ...]) -> HeadOutput:
    rows, columns = shape
    confidence = cv2.resize(overview.confidence, (columns, rows))
    penalty = _SEARCH_PENALTY * np.log(rows * columns / _OVERVIEW_CELLS)
    kept = []
    for window, crop in crops:
        if crop.confidence.max() > penalty:
            rim = _rim(window, shape)
            np.maximum(confidence[window], crop.confidence - rim - penalty, out=confidence[window])
            faded = crop.logits - cv2.resize(rim, crop.logits.shape[::-1])
            kept.append((window, faded, (crop.confidence - rim).max() - penalty))

    best = min(_SURE, max([overview.confidence.max(), *(peak for _, _, peak in kept)]))
    dimmed = overview.logits - _DIMMING * max(0, best - overview.confidence.max())
    logits = cv2.resize(dimmed.astype(np.float32), (columns * CELL // 2, rows * CELL // 2))
    for window, faded, peak in kept:
        part = logits[_times(window, CELL // 2)]
        np.maximum(part, faded - _DIMMING * max(0, best - peak), out=part)
    return HeadOutput(logits, confidence)


def _tiles(length: int) -> list[tuple[slice, slice]]:
    """Equal spans that cover `length`, each with and without its margin."""
    cuts = np.linspace(0, length, -(-length // _TILE) + 1).astype(int).tolist()
    return [
        (slice(start, end), slice(max(0, start - _TILE_MARGIN), min(length, end + _TILE_MARGIN)))
        for start, end in pairwise(cuts)
    ]


def _around(centre: int, length: int) -> slice:
    start = max(0, min(centre - _CROP // 2, length - _CROP))
    return slice(start, min(length, start + _CROP))


def _times(window: Window, factor: int) -> tuple[slice, ...]:
    return tuple(slice(span.start * factor, span.stop * factor) for span in window)


def _rim(window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """Logits to subtract, rising toward the sides where the window cuts the photo, so that a crop leaves no seam."""
    ramps = []
    for span, length in zip(window, shape, strict=True):
        cells = np.arange(span.start, span.stop)
        before = cells - span.start if span.start else _CROP_RIM
        after = span.stop - 1 - cells if span.stop < length else _CROP_RIM
        ramps.append(np.broadcast_to(np.maximum(0, 1 - np.minimum(before, after) / _CROP_RIM), cells.shape))
    return (20 * np.maximum.outer(*ramps) ** 2).astype(np.float32)
