"""Panels that show the same thing. Matched points propose transforms; the correlation of fine detail tests them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.layout.pictures import find_framed
from tamperlens.layout.rectangles import area_of, window
from tamperlens.matching.geometry import Transform, find_warps
from tamperlens.matching.keypoints import match_features
from tamperlens.matching.overlap import shared_area
from tamperlens.matching.sift import Features, sift_features
from tamperlens.orientation import Box, upright
from tamperlens.results import Finding, Location
from tamperlens.runtime.blas import one_blas_thread

_VIEW_PIXELS = 110_000
_POINTS = 600
_THUMBNAIL, _LEAST_LIKENESS = 16, 0.8
_TILES, _INSET_TILES = 12, 3  # that must agree; an inset has its frame to speak for it
_WHOLE = 0.85  # of a panel's area
_ZOOM = 1.3
_OTHER_COLOURS = 0.15
_INSET = "It looks like a zoomed inset."


@dataclass(frozen=True)
class _Panel:
    box: Box
    view: np.ndarray
    """uint8 (h, w, 4), shrunk: RGB, and 255 where no label covers it."""
    to_image: np.ndarray
    """(3, 3): from the view's pixels to the whole image's."""
    features: Features
    thumbnail: np.ndarray
    """Square, of mean 0 and length 1."""


class Repeat(NamedTuple):
    here: Box
    there: Box
    summary: str
    is_inset: bool

    def finding(self) -> Finding:
        return Finding("copy", self.summary, self.here, Location(box=self.there))


@one_blas_thread()
def find_repeats(pixels: np.ndarray, boxes: Sequence[Box], labels: np.ndarray) -> list[Repeat]:
    """For each panel that repeats earlier ones, wholly or in part, the largest overlap."""
    panels = [_panel(pixels, box, labels[window(box)]) for box in boxes] if len(boxes) > 1 else []
    repeats = ([found for other in panels[:at] if (found := _repeat(panel, other))] for at, panel in enumerate(panels))
    return [max(found, key=lambda repeat: area_of(repeat.here)) for found in repeats if found]


@one_blas_thread()
def find_insets(pixels: np.ndarray, box: Box, labels: np.ndarray) -> list[Repeat]:
    """The framed rectangles in a panel that show another part of it enlarged."""
    insets = []
    for x, y, width, height in find_framed(pixels[window(box)]):
        inset, covered = (box[0] + x, box[1] + y, width, height), labels[window(box)].copy()
        covered[window((x, y, width, height))] = 255
        found = _repeat(_panel(pixels, inset, labels[window(inset)]), _panel(pixels, box, covered), _INSET_TILES)
        if found and found.is_inset and area_of(found.here) > area_of(found.there):
            insets.append(found._replace(summary=f"This framed area shows part of its panel, enlarged. {_INSET}"))
    return insets


def _panel(pixels: np.ndarray, box: Box, labels: np.ndarray) -> _Panel:
    scale = min(1, np.sqrt(_VIEW_PIXELS / area_of(box)))
    size = [max(1, round(side * scale)) for side in box[2:]]
    colours, marks = (cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (pixels[window(box)], labels))
    clear = cv2.inRange(cv2.dilate(marks, np.ones((9, 9), np.uint8)), 0, 0)
    grey = cv2.transform(colours, np.full((1, 3), 1 / 3))  # luma would all but drop a blue stain
    low, high = cv2.minMaxLoc(grey, clear)[:2]
    gain = 255 / max(high - low, 32)
    enlarge = np.divide(box[2:], size)
    found = sift_features(cv2.addWeighted(grey, gain, grey, 0, -gain * low), 2.2 * grey.size, _POINTS, clear)
    to_image = np.diag([*enlarge, 1])
    to_image[:2, 2] = box[:2] + (enlarge - 1) / 2
    across, down = found.points.real * enlarge[0], found.points.imag * enlarge[1]
    features = replace(found, points=across + 1j * down + complex(*to_image[:2, 2]), frames=found.frames * enlarge[0])
    thumbnail = cv2.resize(np.float32(grey), (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    thumbnail = cv2.normalize(thumbnail - thumbnail.mean(), None)
    return _Panel(box, np.dstack([colours, clear]), to_image, features, thumbnail)


def _repeat(panel: _Panel, other: _Panel, least_tiles: int = _TILES) -> Repeat | None:
    for onto in _proposals(panel, other):
        between = np.linalg.inv(other.to_image) @ onto @ panel.to_image
        if (outline := shared_area(panel.view, other.view, between, least_tiles)) is not None:
            here = cv2.transform(outline[None], panel.to_image[:2])
            boxes = _box(here, panel.box), _box(cv2.transform(here, onto[:2]), other.box)
            return _described(panel, other, *boxes, onto)
    return None


def _proposals(panel: _Panel, other: _Panel) -> Iterator[np.ndarray]:
    """(3, 3) transforms of the whole image that may carry `panel` onto `other`."""
    pixel = max(panel.to_image[0, 0], other.to_image[0, 0])
    for matches in match_features(panel.features, other.features):
        for transform in find_warps(matches, pixel):
            forward = transform if _starts_in(transform, panel.box) else transform.inverse()
            yield np.vstack([forward.affine, (0, 0, 1)])
    for orientation in range(1, 9):  # corner to corner, for panels too smooth to have points
        if (upright(panel.thumbnail, orientation) * other.thumbnail).sum() > _LEAST_LIKENESS:
            corners = upright(_corners(panel.box), orientation), _corners(other.box)
            yield np.vstack([cv2.getAffineTransform(*(side.reshape(4, 2)[:3] for side in corners)), (0, 0, 1)])


def _corners(box: Box) -> np.ndarray:
    x, y, width, height = box
    return np.dstack(np.meshgrid([x, x + width], [y, y + height])).astype(np.float32) - 0.5


def _starts_in(transform: Transform, box: Box) -> bool:
    inside = np.median(transform.points, axis=0) - box[:2]
    return bool(((inside >= 0) & (inside < box[2:])).all())


def _box(outline: np.ndarray, panel: Box) -> Box:
    corners = np.clip(np.rint(outline[0]), panel[:2], np.add(panel[:2], panel[2:]) - 1)
    box = cv2.boundingRect(corners.astype(np.int32))
    return panel if area_of(box) > _WHOLE * area_of(panel) else box


def _described(panel: _Panel, other: _Panel, here: Box, there: Box, onto: np.ndarray) -> Repeat:
    (a, b), (c, d) = onto[:2, :2]
    mirrored, zoom = a * d < b * c, 1 / np.sqrt(abs(a * d - b * c))
    angle = abs(np.degrees(np.arctan2(c, a)))
    turned = (min(angle, 180 - angle) if mirrored else angle) > 3
    applies = {"mirrored": mirrored, "turned": turned, "enlarged": zoom > 1.05, "reduced": zoom < 0.95}
    changes = " and ".join(change for change, is_so in applies.items() if is_so)
    whole, is_upright = (here == panel.box, there == other.box), not (mirrored or turned)
    summary = f"{'This panel' if whole[0] else 'Part of this panel'} shows the same as "
    summary += f"{'' if whole[1] else 'part of '}another panel{', ' + changes if changes else ''}."
    if is_upright and all(whole) and np.abs(_hue(panel) - _hue(other)).max() > _OTHER_COLOURS:
        summary += " Their colours differ, as those of a channel and a merge of channels do."
    is_inset = is_upright and (
        (whole == (True, False) and zoom > _ZOOM) or (whole == (False, True) and zoom < 1 / _ZOOM)
    )
    return Repeat(here, there, f"{summary} {_INSET}" if is_inset else summary, is_inset)


def _hue(panel: _Panel) -> np.ndarray:
    """Each channel's share of the panel's contrast."""
    spread = cv2.meanStdDev(panel.view, mask=np.ascontiguousarray(panel.view[..., 3]))[1][:3] + 1e-3
    return spread / spread.sum()
