"""The shapes drawn over the photo, in upright pixels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.orientation import Box, upright_box
from tamperlens.overlay import outlines
from tamperlens.photo import Photo
from tamperlens.results import Analysis


@dataclass(frozen=True)
class Mark:
    """Where a finding that has a box is drawn."""

    pin: list[int]
    """The x and y of its number."""
    crop: Box
    """A square around the box, for its picture in the list."""
    extent: Box
    """What to zoom to: the box together with its source."""
    frame: Box | None
    """The box, where no border of the mask shows it."""
    source: Box | None
    """The finding's other side, if that lies in this photo."""
    arrow: str | None
    """An SVG path from the source to the box."""


def build_marks(analysis: Analysis) -> tuple[str, dict[int, Mark]]:
    """The borders of the mask as one SVG path, and the findings' marks by their number in the list, from 1."""
    borders = outlines(analysis.mask)
    corners = (cv2.approxPolyDP(border, 0.8, True)[:, 0] + 0.5 for border in borders)
    path = "".join("M" + " ".join(f"{x},{y}" for x, y in points) + "Z" for points in corners)
    # A slanting region's box has empty corners, so its number goes on its own border.
    pins = {cv2.boundingRect(border): min(border[:, 0].tolist(), key=sum) for border in borders}
    marks, size = {}, analysis.mask.shape[::-1]
    for number, finding in enumerate(analysis.findings, 1):
        if box := finding.box:
            source = finding.other.box if finding.other and finding.other.path is None else None
            pin, frame = (pins[box], None) if box in pins else (list(box[:2]), box)
            arrow = _arrow(source, box) if source else None
            marks[number] = Mark(pin, _crop(box, size), _extent([box, source or box]), frame, source, arrow)
    return path, marks


def _crop(box: Box, size: tuple[int, ...]) -> Box:
    x, y, width, height = box
    side = min(round(1.15 * max(width, height, 16)), *size)
    left, top = x + (width - side) // 2, y + (height - side) // 2
    return min(max(left, 0), size[0] - side), min(max(top, 0), size[1] - side), side, side


def _extent(boxes: list[Box]) -> Box:
    corners = [corner for x, y, width, height in boxes for corner in ((x, y), (x + width - 1, y + height - 1))]
    return cv2.boundingRect(np.array(corners, np.int32))


def _arrow(source: Box, copy: Box) -> str:
    """A gentle arc that starts and ends inside the two boxes, short of their centres."""
    start, end = (complex(x + width / 2, y + height / 2) for x, y, width, height in (source, copy))
    span = end - start
    inset = min(0.3, 0.3 * min(copy[2:]) / max(abs(span), 1))
    bend = (start + end) / 2 + span * math.copysign(0.18, span.real) * -1j
    points = (start + inset * span, bend, end - inset * span)
    return "M{} Q{} {}".format(*(f"{point.real:.1f},{point.imag:.1f}" for point in points))


def orientation_matrix(photo: Photo) -> str:
    """The SVG transform from stored to upright pixels."""
    origin, across, down = (
        np.array(upright_box((x, y, 0, 0), photo.stored.shape, photo.orientation)[:2])
        for x, y in ((0, 0), (1, 0), (0, 1))
    )
    return "matrix({} {} {} {} {} {})".format(*(across - origin), *(down - origin), *origin)
