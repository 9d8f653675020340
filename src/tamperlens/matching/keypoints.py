"""Pairs of points that look alike, in one photo or in two pictures, plain and mirrored."""

from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.matching.sift import Features, reflected

_NEAREST = 12  # pixels; closer pairs are one structure matching itself
_MOST_PAIRS = 500


@dataclass(frozen=True)
class Matches:
    """Points are complex numbers, x + iy."""

    here: np.ndarray
    there: np.ndarray
    turn: np.ndarray
    """Each pair's own guess at the scale and rotation, as a complex factor."""
    mirrored: bool


def shift_matches(grey: np.ndarray) -> list[Matches]:
    """Compare raw patches at every blob, however faint: this finds small and smooth copies that were only moved."""
    soft = cv2.GaussianBlur(grey, (0, 0), 0.9)
    detail = soft - cv2.blur(soft, (7, 7))
    strength = np.abs(cv2.GaussianBlur(detail, (0, 0), 0.8))
    side = 2 * max(2, round(np.sqrt(grey.size) / 130)) + 1
    peaks = (strength == cv2.dilate(strength, np.ones((side, side), np.uint8))) & (strength > 0.15)
    y, x = np.nonzero(peaks[7:-7, 7:-7])
    chosen = np.argsort(-strength[y + 7, x + 7], kind="stable")[: int(np.clip(grey.size / 120, 2000, 5000))]
    y, x = y[chosen] + 7, x[chosen] + 7
    reach = np.arange(-7, 8, 2)
    patches = detail[y[:, None, None] + reach[:, None], x[:, None, None] + reach]
    patches = np.sign(patches) * np.sqrt(np.abs(patches))  # or one strong edge would outweigh all the texture
    points, found = x + 1j * y, []
    for mirrored in (False, True):
        targets = patches[..., ::-1] if mirrored else patches
        first, second = _pair(points, patches, points, targets, least=0.6, ratio=0.92)
        found.append(Matches(points[first], points[second], np.ones(len(first), complex), mirrored))
    return found


def match_features(one: Features, other: Features) -> list[Matches]:
    """The plain and the mirrored pairs between two pictures whose points share one plane, or within one picture."""
    found = []
    for mirrored in (False, True):
        targets = reflected(other.descriptors) if mirrored else other.descriptors
        first, second = _pair(one.points, one.descriptors, other.points, targets, least=0.85, ratio=0.78)
        turn = other.frames[second] / (one.frames[first].conj() if mirrored else one.frames[first])
        found.append(Matches(one.points[first], other.points[second], turn, mirrored))
    return found


def _pair(
    points: np.ndarray, queries: np.ndarray, places: np.ndarray, targets: np.ndarray, least: float, ratio: float
) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the pairs whose likeness exceeds `least`, and whose distance is under `ratio` of the next best.

    `points` are where the queries stand, and `places` the targets: the same array, to match a picture with itself.
    """
    count = len(points)
    if min(count, len(places)) < 4:
        return np.zeros(0, int), np.zeros(0, int)
    queries, targets = (side.reshape(len(side), -1) for side in (queries, targets))
    norms = [np.linalg.norm(side, axis=1, keepdims=True) + np.float32(1e-6) for side in (queries, targets)]
    queries, targets = queries / norms[0], np.ascontiguousarray((targets / norms[places is not points]).T)
    best, likeness, runner_up = np.empty(count, int), np.empty(count), np.empty(count)
    for start in range(0, count, 128):  # a block at a time stays in the processor's cache
        table, part = queries[start : start + 128] @ targets, slice(start, start + 128)
        rows = np.arange(len(table))
        if places is points:
            table[rows, rows + start] = -1
        best[part] = table.argmax(1)
        likeness[part] = table[rows, best[part]]
        table[rows, best[part]] = -1
        runner_up[part] = table.max(1)
    ratios = np.sqrt(np.maximum(1 - likeness, 0) / np.maximum(1 - runner_up, 1e-6))
    kept = np.flatnonzero((likeness > least) & (ratios < ratio) & (np.abs(points - places[best]) > _NEAREST))
    kept = kept[np.argsort(ratios[kept], kind="stable")[:_MOST_PAIRS]]
    return kept, best[kept]
