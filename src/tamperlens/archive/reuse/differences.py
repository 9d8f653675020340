"""Boxes the places where two versions of one picture differ, in their detail or in their colour."""

from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.archive.reuse.alignment import Alignment, resample
from tamperlens.archive.reuse.comparison import Comparison
from tamperlens.orientation import Box

COARSE = 3


class Difference(NamedTuple):
    area: int
    box: Box
    rewritten: bool
    """Whether other marks stand on the same ground, as opposed to something laid over the picture."""
    at_border: bool


def find_differences(
    aligned: Alignment, found: Comparison, new: np.ndarray, earlier: np.ndarray, is_ink: bool
) -> list[Difference]:
    """The largest first, on the alignment's grid."""
    # Recolouring a photo strengthens, weakens or reverses an edge, and leaves it in its place.
    unlike = found.mismatch if is_ink else found.mismatch & (np.abs(found.likeness) < 0.55)
    unlike = unlike | (_other_colour(*colours(aligned, new, earlier), aligned.inside) & found.inside)
    reach = max(9, max(unlike.shape) // 30) | 1
    joined = cv2.dilate(unlike.view(np.uint8), np.ones((reach, 2 * reach - 1), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    first, second = (grey.astype(np.float32) for grey in (aligned.first, aligned.second))
    gain = first[found.same].std() / second[found.same].std()
    change = first - first[found.same].mean() - gain * (second - second[found.same].mean())
    border = cv2.erode(found.inside.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0) == 0
    differences = []
    for label in range(1, count):
        left, top, width, height = stats[label, :4].tolist()
        window = np.s_[top : top + height, left : left + width]
        own = unlike[window] & (labels[window] == label)
        if (area := int(own.sum())) >= (16 if is_ink else 40):
            x, y, width, height = cv2.boundingRect(own.view(np.uint8))
            box = left + x - 2, top + y - 2, width + 4, height + 4
            differences.append(Difference(area, box, _is_rewritten(change[window][own]), (own & border[window]).any()))
    return sorted(differences, reverse=True)


def colours(aligned: Alignment, new: np.ndarray, earlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both pictures as uint8 RGB, on a coarser grid."""
    height, width = aligned.inside.shape
    size = width // COARSE, height // COARSE
    coarser = np.diag([width / size[0], height / size[1], 1])
    placed = (new, aligned.to_first), (earlier, aligned.to_second)
    one, other = (cv2.blur(resample(picture, matrix @ coarser, size), (3, 3)) for picture, matrix in placed)
    return one, other


def _other_colour(one: np.ndarray, other: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Where the colours differ by much more than in the rest."""
    known = cv2.resize(inside.view(np.uint8), one.shape[1::-1]).view(bool)
    first, second = one[known].astype(np.float32), other[known].astype(np.float32)
    miss = np.abs(first - second).max(1)
    if np.median(miss) > 3 or _is_grey(first) != _is_grey(second):
        miss = np.min([miss, _unexplained(first, second), _unexplained(second, first)], axis=0)
    excess = np.zeros(known.shape, np.float32)
    excess[known] = miss / max(24, 8 * np.median(miss))
    areas = cv2.connectedComponents((excess > 0.5).view(np.uint8))[1]
    unlike = np.isin(areas, areas[cv2.erode(excess, np.ones((4, 4), np.uint8)) > 1]).view(np.uint8)
    return cv2.resize(unlike, inside.shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)


def _is_grey(colours: np.ndarray) -> bool:
    return bool(np.ptp(colours, axis=1).mean() < 0.5)


def _unexplained(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """How far each of (n, 3) colours lies from a smooth recolouring of the others that fits most of them."""
    values = source / 128 - 1
    terms = np.column_stack([np.ones(len(values), np.float32), values, values**2, values * np.roll(values, 1, 1)])
    some, wanted = terms[::7].astype(float), target[::7]
    kept = np.ones(len(some), bool)
    for _ in range(3):
        rule = np.linalg.solve(some[kept].T @ some[kept] + 1e-3 * np.eye(10), some[kept].T @ wanted[kept])
        miss = np.abs(some @ rule - wanted).max(1)
        kept = miss <= np.percentile(miss, 85)
    return np.abs(terms @ rule.astype(np.float32) - target).max(1)


def _is_rewritten(change: np.ndarray) -> bool:
    """From the changes in grey level. New text takes about as much ink away as it adds; a caption mostly adds."""
    less, more = sorted(np.maximum(way * change - 15, 0).sum() for way in (1, -1))
    return bool(less > 0.25 * more)
