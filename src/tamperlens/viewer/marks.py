"""The shapes drawn over the photo, in upright pixels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.orientation import Box, upright_box
from tamperlens.overlay import outlines
from tamperlens.photo import Photo
from tamperlens.results import Analysis, Region


@dataclass(frozen=True)
class Mark:
    region: Region
    pin: list[int]
    """The x and y of its number."""
    crop: Box
    """A square around the region, for its picture in the list."""
    extent: Box
    """What to zoom to: the region together with its source."""
    arrow: str | None
    """An SVG path from the source to the copy."""


def build_marks(analysis: Analysis) -> tuple[str, list[Mark]]:
    """The borders of the mask as one SVG path, and a mark for each region."""
    borders = outlines(analysis.mask)
    corners = (cv2.approxPolyDP(border, 0.8, True)[:, 0] + 0.5 for border in borders)
    path = "".join("M" + " ".join(f"{x},{y}" for x, y in points) + "Z" for points in corners)
    # A slanting region's box has empty corners, so its number goes on its own border.
    pins = {cv2.boundingRect(border): min(border[:, 0].tolist(), key=sum) for border in borders}
    return path, [
        Mark(
            region,
            pins.get(region.box, list(region.box[:2])),
            _crop(region.box, analysis.photo),
            _extent([region.box, region.source_box or region.box]),
            _arrow(region.source_box, region.box) if region.source_box else None,
        )
        for region in analysis.regions
    ]


def _crop(box: Box, photo: Photo) -> Box:
    x, y, width, height = box
    side = min(round(1.15 * max(width, height, 16)), photo.width, photo.height)
    left, top = x + (width - side) // 2, y + (height - side) // 2
    return min(max(left, 0), photo.width - side), min(max(top, 0), photo.height - side), side, side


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
