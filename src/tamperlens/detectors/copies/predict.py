"""A camera's noise never repeats, so an area whose pixels equal another's to the bit was copied.

Flat, clipped and drawn areas do repeat, and so do the blocks of a JPEG: none of them counts.
"""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from tamperlens.detectors.prediction import Prediction
from tamperlens.photo import Photo
from tamperlens.traces.cells import CELL

_SIDE = 7  # of a hashed block
_LEAST_BLOCKS, _LEAST_PIXELS, _NEAREST = 4, 200, 10
_MOST = 8
_MARGIN = 48  # how far a copy may reach beyond its hashed blocks
_MOST_FLAT = 0.2
"""Of the pixels in and around a copy. A picture that a page shows twice lies on a flat ground."""
_PROVEN = 12.0
"""The confidence of a copy, as a logit: above any that a network gives an authentic photo."""

Window = tuple[slice, slice]


def with_exact_copies(found: Prediction, photo: Photo) -> Prediction:
    """Marks the side of each copy that the network suspects more, and lifts the score."""
    copies = [] if photo.jpeg else list(_copies(photo.stored))  # a JPEG save leaves no copy exact
    if not copies or found.partner is None:
        return found
    heatmap, confidence, partner = found.heatmap.copy(), found.confidence.copy(), found.partner.copy()
    for window, area, shift in copies:
        if found.heatmap[_moved(window, shift)][area].mean() > found.heatmap[window][area].mean():
            window, shift = _moved(window, shift), -shift
        heatmap[window][area] = 1
        cells = np.unique((np.argwhere(area) + [span.start for span in window]) // CELL, axis=0)
        confidence[*cells.T] = np.maximum(confidence[*cells.T], _PROVEN)
        partner[*cells.T] = (CELL * cells + (CELL - 1) / 2 + shift)[:, ::-1]
    return replace(found, heatmap=heatmap, confidence=confidence, partner=partner)


def _copies(pixels: np.ndarray) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
    """Each copy as a window, a bool mask in it, and the shift in rows and columns to its other side."""
    here, there = _equal_blocks(np.ascontiguousarray(pixels[..., 1]))
    shifts, groups, votes = np.unique(there - here, axis=0, return_inverse=True, return_counts=True)
    possible = (votes >= _LEAST_BLOCKS) & (np.abs(shifts).max(1, initial=0) >= _NEAREST) & (shifts % CELL).any(1)
    for group in sorted(np.flatnonzero(possible), key=lambda group: -votes[group])[:_MOST]:
        points, shift = here[groups == group], shifts[group]
        first = np.maximum(points.min(0) - _MARGIN, np.maximum(0, -shift))
        end = np.minimum(points.max(0) + _MARGIN, pixels.shape[:2] - np.maximum(0, shift))
        window = slice(first[0], end[0]), slice(first[1], end[1])
        sides = pixels[window], pixels[_moved(window, shift)]
        equal = cv2.morphologyEx(cv2.inRange(cv2.absdiff(*sides), (0,) * 3, (0,) * 3), cv2.MORPH_OPEN, np.ones((5, 5)))
        labels = cv2.connectedComponents(equal)[1]
        blocks = np.bincount(labels[*(points - first).T])
        area = (labels > 0) & np.isin(labels, np.flatnonzero(blocks >= _LEAST_BLOCKS))
        around = cv2.dilate(area.view(np.uint8), None, iterations=_SIDE) > area
        if area.sum() >= _LEAST_PIXELS and around.any():
            flat = [~cv2.morphologyEx(side, cv2.MORPH_GRADIENT, np.ones((3, 3))).any(2) for side in sides]
            if max(side[part].mean() for side in flat for part in (area, around)) < _MOST_FLAT:
                yield window, area, shift


def _equal_blocks(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of noisy blocks that stand exactly twice. Only those around a local peak are compared."""
    reach = _SIDE // 2
    sums = cv2.boxFilter(plane, cv2.CV_16U, (3, 3), normalize=False)
    ring = np.ones((5, 5), np.uint8)
    ring[2, 2] = 0
    points = np.argwhere((sums > cv2.dilate(sums, ring))[reach:-reach, reach:-reach])
    if not len(points):
        return points, points
    blocks = np.lib.stride_tricks.sliding_window_view(plane, (_SIDE, _SIDE))[*points.T].reshape(len(points), -1)
    _, groups, counts = np.unique(blocks.view(f"V{_SIDE**2}")[:, 0], return_inverse=True, return_counts=True)
    twice = np.flatnonzero(counts[groups] == 2)
    levels = np.count_nonzero(np.diff(np.sort(blocks[twice])), axis=1) + 1
    twice = twice[levels >= _SIDE]  # fewer are a dither, or chance
    pairs = points[twice[np.argsort(groups[twice], kind="stable")]] + reach
    return pairs[0::2], pairs[1::2]


def _moved(window: Window, shift: np.ndarray) -> Window:
    rows, columns = (slice(span.start + step, span.stop + step) for span, step in zip(window, shift, strict=True))
    return rows, columns
