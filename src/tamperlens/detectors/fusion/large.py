"""A photo too large for one pass: an overview finds large edits, and closer looks at native size find small ones."""

from concurrent.futures import Executor
from itertools import pairwise, product

import cv2
import numpy as np

from tamperlens.detectors.fusion.graphs import HeadOutput, HeadRunner
from tamperlens.detectors.fusion.inputs import BackboneRunner
from tamperlens.traces.cells import CELL, cell_shape
from tamperlens.traces.maps import Traces

_OVERVIEW_CELLS = 5000
_TILE, _TILE_MARGIN = 96, 4  # in cells, as are the look's side and its fading rim
_LOOK, _LOOK_RIM = 64, 6
_LOOKS, _CELLS_PER_LOOK = 3, 25_000
_WORTH_A_LOOK = 0.0
_LOOK_TOLL = 0.5
"""Evidence that a closer look forfeits per e-fold of area searched, since more places give chance more tries."""
_SURE, _DIMMING = 6.0, 2.0
"""A view's logits drop by twice as much as its evidence trails the best view's, unless it is `_SURE`.
Any view has stray warm spots, and the overview's are far larger than a small edit. Steeper dimming hurts large edits.
"""

Window = tuple[slice, slice]


def overview_of(pixels: np.ndarray) -> np.ndarray:
    rows, columns = cell_shape(pixels.shape)
    scale = np.sqrt(_OVERVIEW_CELLS / (rows * columns))
    size = [CELL * max(1, round(side * scale)) for side in (columns, rows)]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def judge_large(
    overview: HeadOutput, pixels: np.ndarray, traces: Traces, backbone: BackboneRunner, head: HeadRunner, pool: Executor
) -> HeadOutput:
    def scout(window: Window) -> np.ndarray:
        return head.scout(pixels[_times(window, CELL)], traces.window(*window))

    def look(window: Window) -> HeadOutput:
        crop = pixels[_times(window, CELL)]
        return head(crop, traces.window(*window), backbone(crop))

    # The scout goes without the backbone. It only picks the looks, so seams between its tiles do no harm.
    suspicion = np.empty(traces.maps.shape[1:], np.float32)
    tiles = list(product(*map(_tiles, suspicion.shape)))
    padded = [(rows[1], columns[1]) for rows, columns in tiles]
    for ((rows, _), (columns, _)), window, found in zip(tiles, padded, pool.map(scout, padded), strict=True):
        inner = found[rows.start - window[0].start :, columns.start - window[1].start :]
        suspicion[rows, columns] = inner[: rows.stop - rows.start, : columns.stop - columns.start]
    windows = _worth_a_look(suspicion)
    return _merge(overview, list(zip(windows, pool.map(look, windows), strict=True)), suspicion.shape)


def _worth_a_look(suspicion: np.ndarray) -> list[Window]:
    windows: list[Window] = []
    most = min(_LOOKS, 1 + suspicion.size // _CELLS_PER_LOOK)
    while len(windows) < most and suspicion.max() >= _WORTH_A_LOOK:
        row, column = np.unravel_index(suspicion.argmax(), suspicion.shape)
        windows.append((_around(int(row), suspicion.shape[0]), _around(int(column), suspicion.shape[1])))
        suspicion[windows[-1]][_rim(windows[-1], suspicion.shape) == 0] = -np.inf
    return windows


def _merge(overview: HeadOutput, looks: list[tuple[Window, HeadOutput]], shape: tuple[int, ...]) -> HeadOutput:
    rows, columns = shape
    evidence = cv2.resize(overview.evidence, (columns, rows))
    toll = _LOOK_TOLL * np.log(rows * columns / _OVERVIEW_CELLS)
    kept = []
    for window, look in looks:
        if look.evidence.max() > toll:
            rim = _rim(window, shape)
            np.maximum(evidence[window], look.evidence - rim - toll, out=evidence[window])
            faded = look.logits - cv2.resize(rim, look.logits.shape[::-1])
            kept.append((window, faded, (look.evidence - rim).max() - toll))

    best = min(_SURE, max([overview.evidence.max(), *(peak for _, _, peak in kept)]))
    dimmed = overview.logits - _DIMMING * max(0, best - overview.evidence.max())
    logits = cv2.resize(dimmed.astype(np.float32), (columns * CELL // 2, rows * CELL // 2))
    for window, faded, peak in kept:
        part = logits[_times(window, CELL // 2)]
        np.maximum(part, faded - _DIMMING * max(0, best - peak), out=part)
    return HeadOutput(logits, evidence)


def _tiles(length: int) -> list[tuple[slice, slice]]:
    """Equal spans that cover `length`, each with and without its margin."""
    cuts = np.linspace(0, length, -(-length // _TILE) + 1).astype(int).tolist()
    return [
        (slice(start, end), slice(max(0, start - _TILE_MARGIN), min(length, end + _TILE_MARGIN)))
        for start, end in pairwise(cuts)
    ]


def _around(centre: int, length: int) -> slice:
    start = max(0, min(centre - _LOOK // 2, length - _LOOK))
    return slice(start, min(length, start + _LOOK))


def _times(window: Window, factor: int) -> tuple[slice, ...]:
    return tuple(slice(span.start * factor, span.stop * factor) for span in window)


def _rim(window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """Logits to subtract, rising toward the sides where the window cuts the photo, so that a look leaves no seam."""
    ramps = []
    for span, length in zip(window, shape, strict=True):
        cells = np.arange(span.start, span.stop)
        before = cells - span.start if span.start else _LOOK_RIM
        after = span.stop - 1 - cells if span.stop < length else _LOOK_RIM
        ramps.append(np.broadcast_to(np.maximum(0, 1 - np.minimum(before, after) / _LOOK_RIM), cells.shape))
    return (20 * np.maximum.outer(*ramps) ** 2).astype(np.float32)
