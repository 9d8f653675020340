"""The shapes drawn over the photo, in upright pixels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.orientation import Box, upright_box
from tamperlens.overlay import outlines
from tamperlens.photo import Photo
from tamperlens.results import Region


@dataclass(frozen=True)
class Mark:
    region: Region
    crop: Box
    """A square around the region, for its picture in the list."""
    extent: Box
    """What to zoom to: the region together with its source."""
    arrow: str | None
    """An SVG path from the source to the copy."""


def mark(region: Region) -> Mark:
    x, y, width, height = region.box
    side = round(1.15 * max(width, height, 16))
    crop = x + (width - side) // 2, y + (height - side) // 2, side, side
    if not region.source_box:
        return Mark(region, crop, region.box, None)
    corners = [(x + dx, y + dy) for x, y, w, h in (region.box, region.source_box) for dx, dy in ((0, 0), (w, h))]
    return Mark(region, crop, cv2.boundingRect(np.array(corners, np.int32)), _arrow(region.source_box, region.box))


def _arrow(source: Box, copy: Box) -> str:
    """A gentle arc that starts and ends inside the two boxes, short of their centres."""
    start, end = (complex(x + width / 2, y + height / 2) for x, y, width, height in (source, copy))
    span = end - start
    inset = min(0.3, 0.3 * min(copy[2:]) / max(abs(span), 1))
    bend = (start + end) / 2 + span * math.copysign(0.18, span.real) * -1j
    points = (start + inset * span, bend, end - inset * span)
    return "M{} Q{} {}".format(*(f"{point.real:.1f},{point.imag:.1f}" for point in points))


def outline_path(mask: np.ndarray) -> str:
    """The borders of a bool (H, W) mask as one SVG path."""
    borders = (cv2.approxPolyDP(border, 0.8, True)[:, 0] + 0.5 for border in outlines(mask))
    return "".join("M" + " ".join(f"{x},{y}" for x, y in border) + "Z" for border in borders)


def orientation_matrix(photo: Photo) -> str:
    """The SVG transform from stored to upright pixels."""
    origin, across, down = (
        np.array(upright_box((x, y, 0, 0), photo.stored.shape, photo.orientation)[:2])
        for x, y in ((0, 0), (1, 0), (0, 1))
    )
    return "matrix({} {} {} {} {} {})".format(*(across - origin), *(down - origin), *origin)
