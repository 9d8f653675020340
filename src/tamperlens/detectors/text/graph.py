"""Runs the text network at native size, on the parts of a page that are near text."""

import itertools
from pathlib import Path

import cv2
import numpy as np

from tamperlens.detectors.text.inputs import STRIDE, planes_of
from tamperlens.runtime.session import open_session
from tamperlens.traces.cells import CELL, cell_shape, pad_to

UNSEEN = -12.0
"""The logit of a cell that the network was not asked about."""
_TILE, _CONTEXT = 128, 8  # in cells
_REACH = 4, 12  # from a glyph, up and sideways, in glyph heights: an erased amount has no text of its own


class NetworkRunner:
    def __init__(self, graph: Path, threads: int, device: str) -> None:
        self._session = open_session(graph, threads, device)

    def __call__(self, pixels: np.ndarray, glyphs: np.ndarray) -> np.ndarray:
        """The float32 logit of each 8×8 cell."""
        wanted = _near(glyphs, cell_shape(pixels.shape))
        logits = np.full(wanted.shape, UNSEEN, np.float32)
        for top, left in itertools.product(*(range(0, side, _TILE) for side in wanted.shape)):
            x, y, width, height = cv2.boundingRect(wanted[top : top + _TILE, left : left + _TILE])
            if width:
                cells = slice(top + y, top + y + height), slice(left + x, left + x + width)
                logits[cells] = self._judge(pixels, *cells)
        return np.where(wanted, logits, np.float32(UNSEEN))

    def _judge(self, pixels: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
        top, left = (max(0, span.start - _CONTEXT) for span in (rows, columns))
        tile = pixels[CELL * top : CELL * (rows.stop + _CONTEXT), CELL * left : CELL * (columns.stop + _CONTEXT)]
        logits = self._session.run(None, {"planes": planes_of(pad_to(tile, STRIDE))[None]})[0][0, 0]
        return logits[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]


def _near(glyphs: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    marks = np.zeros(shape, np.uint8)
    marks[*((glyphs[:, :2] + glyphs[:, 2:] // 2) // CELL).clip(max=np.subtract(shape[::-1], 1)).T[::-1]] = 1
    height = np.quantile(glyphs[:, 3], 0.75)
    return cv2.dilate(marks, np.ones([2 * int(reach * height / CELL) + 1 for reach in _REACH], np.uint8))
