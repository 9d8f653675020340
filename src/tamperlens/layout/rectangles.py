"""What stands on a flat ground, and how straight its sides are."""

from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.orientation import Box

LEAST_SIDE = 32
_STROKE, _STRIDE = 7, 4  # anything thinner than a stroke is text or a rule
_MOST_PIECES = 200
_FAINT_EDGE = 0.35
_WIDEST_FRAME = 8


class Piece(NamedTuple):
    box: Box
    area: int
    """Of the piece itself, in pixels."""
    is_rectangle: bool
    straightness: float
    """0..1: the straight share of its sides."""


def window(box: Box) -> tuple[slice, slice]:
    x, y, width, height = box
    return slice(y, y + height), slice(x, x + width)


def area_of(box: Box) -> int:
    return box[2] * box[3]


def find_pieces(grey: np.ndarray, ground: int, tolerance: int) -> list[Piece]:
    """The solid things on a ground of that level, the largest box first."""
    level, line = cv2.inRange(grey, ground - tolerance, ground + tolerance), np.ones((1, _STROKE), np.uint8)
    # A gutter may be one pixel wide, but unlike a photo's grain it runs on.
    is_ground = cv2.morphologyEx(level, cv2.MORPH_OPEN, line) | cv2.morphologyEx(level, cv2.MORPH_OPEN, line.T)
    solid = ~cv2.dilate(is_ground, np.ones((_STROKE, _STROKE), np.uint8))[::_STRIDE, ::_STRIDE]
    stats = cv2.connectedComponentsWithStats(solid, connectivity=4)[2][1:].astype(int)
    stats = stats[stats[:, 2:4].min(1) * _STRIDE >= LEAST_SIDE - _STROKE - _STRIDE]
    stats = stats[np.argsort(-stats[:, 2] * stats[:, 3], kind="stable")[:_MOST_PIECES]]
    pieces = []
    for x, y, width, height, area in (stats * _STRIDE).tolist():
        reach = _STROKE // 2
        spans = [max(0, y - reach), min(len(grey), y + height), max(0, x - reach), min(grey.shape[1], x + width)]
        box, edges = _fitted(is_ground, *spans)
        is_long = 2 * box[2] > grey.shape[1] or 2 * box[3] > len(grey)
        is_rectangle = sum(sorted(edges)[-2:]) > 1.5 or (is_long and max(edges, default=0) > 0.95)
        if min(box[2:]) >= LEAST_SIDE:
            pieces.append(Piece(box, area * _STRIDE, is_rectangle, sum(edges) / max(1, len(edges))))
    return pieces


def without_frame(grey: np.ndarray, box: Box) -> Box:
    """The box less any lines along its sides that are not the picture's: a thin frame, or a blend with the ground."""
    part, cuts = grey[window(box)], []
    for lines in (part, part[::-1], part.T, part.T[::-1]):
        steps = np.median(np.abs(np.diff(lines[: 2 * _WIDEST_FRAME].astype(np.int16), axis=0)), axis=1)
        breaks = np.flatnonzero(steps[:_WIDEST_FRAME] > 4 + 3 * np.median(steps[_WIDEST_FRAME:]))
        cuts.append(int(breaks.max(initial=-1)) + 1)
    top, bottom, left, right = cuts
    return box[0] + left, box[1] + top, box[2] - left - right, box[3] - top - bottom


def _fitted(is_ground: np.ndarray, top: int, bottom: int, left: int, right: int) -> tuple[Box, list[float]]:
    """A rough box moved onto its edges, and the straight share of each side that is not on the image's border."""
    height, width = is_ground.shape
    rows, columns = is_ground[:, left:right], is_ground[top:bottom].T
    sides = [
        _edge(rows, top, bottom),
        _edge(rows[::-1], height - bottom, height - top),
        _edge(columns, left, right),
        _edge(columns[::-1], width - right, width - left),
    ]
    above, below, before, after = (margin for margin, _ in sides)
    box = before, above, width - before - after, height - above - below
    return box, [share for margin, share in sides if margin]


def _edge(lines: np.ndarray, start: int, end: int) -> tuple[int, float]:
    """The line near `start` at which the ground ends, and along what share of its length it does.

    The search goes some way in, past a label or a speech bubble's tail.
    """
    first = max(0, start - _STROKE)
    is_ground = lines[first : start + _STROKE + min(64, (end - start) // 4)] > 0
    ends = (is_ground[:-2] & ~is_ground[1:-1] & ~is_ground[2:]).mean(1)
    best = int(ends.argmax())
    if ends[best] < _FAINT_EDGE or (first == 0 and is_ground[0].mean() < 0.5):
        return start, float(ends[best])
    return first + best + 1, float(np.sort(ends[max(0, best - 1) : best + 2])[-2:].sum())  # a resize blurs the edge
