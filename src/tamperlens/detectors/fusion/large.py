"""A photo too large for one pass: an overview finds large edits, and crops at native size find small ones."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from itertools import pairwise, product

import cv2
import numpy as np

from tamperlens.detectors.fusion.graphs import HeadOutput
from tamperlens.photo.pixels import shrunk
from tamperlens.traces.cells import CELL, cell_shape
from tamperlens.traces.maps import TraceMaps

_OVERVIEW_CELLS = 5000
_TILE, _PLACE, _MARGIN = 96, 32, 4  # in cells, as are the crop's side and its fading rim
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
Screen = Callable[[np.ndarray, TraceMaps], np.ndarray]
Judge = Callable[[np.ndarray, TraceMaps], HeadOutput]


def overview_of(pixels: np.ndarray) -> np.ndarray:
    rows, columns = cell_shape(pixels.shape)
    scale = np.sqrt(_OVERVIEW_CELLS / (rows * columns))
    size = [CELL * max(1, round(side * scale)) for side in (columns, rows)]
    return shrunk(pixels, size)


def suspicious_windows(
    pixels: np.ndarray, traces: TraceMaps, screen: Screen, scout: Screen | None, pool: Executor
) -> list[Window]:
    """Where to crop. The head screens the places that the scout points to or, in a model without one, all."""

    def survey(judge: Screen, windows: list[Window]) -> np.ndarray:
        def look(window: Window) -> np.ndarray:
            wider = _widened(window, traces.shape)
            found = judge(pixels[_times(wider, CELL)], traces.window(*wider))
            return found[
                *(slice(own.start - wide.start, own.stop - wide.start) for own, wide in zip(window, wider, strict=True))
            ]

        suspicion = np.full(traces.shape, -np.inf, np.float32)
        for window, found in zip(windows, pool.map(look, windows), strict=True):
            suspicion[window] = found
        return suspicion

    # Screening only picks the crops, so seams between its tiles do no harm.
    most = min(_CROPS, 1 + math.prod(traces.shape) // _CELLS_PER_CROP)
    places = list(product(_tiles(traces.shape[0]), _tiles(traces.shape[1])))
    if scout:
        places = _peaks(survey(scout, places), 2 * most, _PLACE, -np.inf)
    return _peaks(survey(screen, places), most, _CROP, _LEAST_SUSPICION)


def _peaks(suspicion: np.ndarray, most: int, side: int, least: float) -> list[Window]:
    windows: list[Window] = []
    while len(windows) < most and suspicion.max() > least:
        row, column = map(int, np.unravel_index(suspicion.argmax(), suspicion.shape))
        windows.append((_around(row, side, suspicion.shape[0]), _around(column, side, suspicion.shape[1])))
        suspicion[windows[-1]][_rim(windows[-1], suspicion.shape) == 0] = -np.inf
    return windows


def judge_large(
    overview: HeadOutput, pixels: np.ndarray, traces: TraceMaps, windows: list[Window], judge: Judge, pool: Executor
) -> HeadOutput:
    crops = pool.map(lambda window: judge(pixels[_times(window, CELL)], traces.window(*window)), windows)
    return _merge(overview, list(zip(windows, crops, strict=True)), traces.shape)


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


def _tiles(length: int) -> list[slice]:
    """Equal spans that cover `length`."""
    return [slice(*ends) for ends in pairwise(np.linspace(0, length, -(-length // _TILE) + 1).astype(int).tolist())]


def _widened(window: Window, shape: tuple[int, ...]) -> Window:
    rows, columns = (
        slice(max(0, span.start - _MARGIN), min(length, span.stop + _MARGIN))
        for span, length in zip(window, shape, strict=True)
    )
    return rows, columns


def _around(centre: int, side: int, length: int) -> slice:
    start = max(0, min(centre - side // 2, length - side))
    return slice(start, min(length, start + side))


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
