"""Decides whether two pictures that look alike are one picture, or hold one.

A copy follows its source exactly. A second shot bends away from it by a fraction of a pixel or more. Print and screens
repeat themselves exactly in all innocence, so ink is held to a stricter test than a photo.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.archive.reuse.alignment import Alignment, align
from tamperlens.archive.reuse.comparison import Comparison, compare, inkiness, is_busy
from tamperlens.archive.reuse.differences import Difference, find_differences
from tamperlens.orientation import Box

_LEAST_STILL = 10
_MOST_SHIFTED = 0.15
_MOST_ERROR = 0.2
_MOST_INK_ERROR = 0.1
_SOME_INK, _INK = 0.3, 0.4
"""Between these lie printed photos, packaging and halftoned logos."""
_LEAST_SAME, _LEAST_PART = 0.04, 0.03
_MOST_DIFFERENCES = 5


@dataclass(frozen=True)
class Match:
    """Boxes are on the alignment's grid."""

    aligned: Alignment
    box: Box
    is_part: bool
    """Whether the two go on beyond the box, and are unrelated there."""
    differences: tuple[Box, ...] = ()


def verify(new: np.ndarray, earlier: np.ndarray, guess: np.ndarray, points: np.ndarray, on_paper: bool) -> Match | None:
    """Of two uint8 RGB pictures, with `guess` and `points` as for `align`.

    `on_paper` says that both show the grain of a camera or a scanner, so that neither was made from a template.
    """
    aligned = align(cv2.cvtColor(new, cv2.COLOR_RGB2GRAY), cv2.cvtColor(earlier, cv2.COLOR_RGB2GRAY), guess, points)
    if not aligned or len(aligned.still) < _LEAST_STILL or aligned.shifted > _MOST_SHIFTED:
        return None
    if aligned.error * aligned.sharpness > _MOST_ERROR or not _is_an_editors(aligned):
        return None
    found = compare(aligned)
    same, different = np.count_nonzero(found.same), np.count_nonzero(found.different)
    # Little in common, and few points that agree: a logo on two sheets that are otherwise blank.
    if same < 1000 or (same < _LEAST_SAME * aligned.inside.sum() and len(aligned.still) < 3 * _LEAST_STILL):
        return None
    ink = inkiness(aligned.first, found.same)
    if aligned.error * aligned.sharpness > np.interp(ink, (_SOME_INK, _INK), (_MOST_ERROR, _MOST_INK_ERROR)):
        return None
    is_ink = ink > _INK
    shares = [
        aligned.inside.sum() * abs(np.linalg.det(matrix)) / (picture.size / 3)
        for matrix, picture in ((aligned.to_first, new), (aligned.to_second, earlier))
    ]
    # Two fields of one slide overlap too, so blur excuses nothing unless one picture holds the other.
    if max(shares) < 0.8 and aligned.error > 1.5 * _MOST_ERROR:
        return None
    # Of ink, a strip or a corner in common may be a letterhead, or the end of one screenshot and the start of another.
    if same > 1.2 * different and (max(shares) > 0.4 if is_ink else max(shares) > 0.1):
        differences = find_differences(aligned, found, new, earlier, is_ink)
        if _is_one_page(differences, found, on_paper) if is_ink else len(differences) <= 12:
            boxes = tuple(one.box for one in differences[:_MOST_DIFFERENCES])
            return Match(aligned, cv2.boundingRect(aligned.inside.view(np.uint8)), False, boxes)
        return None
    return _part(aligned, found, is_ink, min(shares) / aligned.inside.sum())


def _is_an_editors(aligned: Alignment) -> bool:
    """An editor scales, turns and mirrors, and may stretch along a side. A change of viewpoint shears."""
    linear = aligned.to_second[:2, :2]
    most, least = np.linalg.svd(linear, compute_uv=False)
    upright = np.sort(np.abs(linear).ravel())[1] < 0.003 * least
    return bool(most < 1.01 * least or (upright and most < 2 * least and aligned.error < _MOST_INK_ERROR))


def _is_one_page(differences: list[Difference], found: Comparison, on_paper: bool) -> bool:
    """Two pages from one template differ in many places. An edit or a caption differs in few."""
    rewritten = sum(one.area for one in differences if one.rewritten)
    places = sum(one.rewritten or not one.at_border for one in differences)  # a frame or a banner is no field
    if on_paper:
        return places <= 8 and rewritten < 0.08 * found.same.sum()
    return places <= 2 and rewritten < 0.02 * found.same.sum()


def _part(aligned: Alignment, found: Comparison, is_ink: bool, pixel_share: float) -> Match | None:
    """The largest area that agrees throughout. `pixel_share` is a grid pixel's share of the larger picture."""
    if aligned.error > (_MOST_INK_ERROR if is_ink else 1.5 * _MOST_ERROR):
        return None
    solid = cv2.morphologyEx(found.same.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    gap = 51 if is_ink else 21
    solid = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((gap, gap), np.uint8)) & ~found.different
    count, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
    if count < 2:
        return None
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    hull = cv2.convexHull(cv2.findNonZero((labels == largest).view(np.uint8)))
    within = cv2.fillConvexPoly(np.zeros_like(solid), hull, 1).view(bool)
    same, (x, y, width, height) = found.same & within, cv2.boundingRect(hull)
    if within.sum() < max(2500, _LEAST_PART / pixel_share) or min(width, height) < 24:
        return None
    if (found.different & within).sum() > 0.15 * same.sum() or np.median(found.likeness[same]) < 0.9:
        return None
    if is_ink or inkiness(aligned.first, same) > _INK:
        # Ink counts only as a piece of a page that lies in a photo.
        host, page = (
            inkiness(grey, found.inside & ~within & is_busy(grey)) for grey in (aligned.first, aligned.second)
        )
        is_lifted = 0 < host < _SOME_INK < page
        if not is_lifted or max(width, height) > 6 * min(width, height):
            return None
    return Match(aligned, (x, y, width, height), True)
