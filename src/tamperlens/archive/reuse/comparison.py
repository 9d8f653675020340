"""Where two aligned pictures agree, and where they differ."""

from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.archive.reuse.alignment import Alignment

_WINDOW = 9, 9
_NOISE = 1.0  # of the detail that saving and resampling leave, in grey levels


@dataclass(frozen=True)
class Comparison:
    """Maps on the alignment's grid. Where both pictures are plain, neither `same` nor `different` holds."""

    same: np.ndarray
    different: np.ndarray
    likeness: np.ndarray
    """The local correlation of their detail."""
    mismatch: np.ndarray
    """Where they differ by far more than saving and resampling explain, be it in one letter."""
    inside: np.ndarray
    """Where they were compared."""


def compare(aligned: Alignment) -> Comparison:
    first, second = aligned.first.astype(np.float32), aligned.second.astype(np.float32)
    x, y = np.rint(aligned.still).astype(int).T
    points = np.zeros(first.shape, np.uint8)
    points[y, x] = 1
    near = np.flatnonzero(cv2.dilate(points, np.ones(_WINDOW, np.uint8)))
    # One may have been shrunk and enlarged again: soften the other until they are most alike.
    one, other = _detail(first), _detail(second)
    for _ in range(3):
        options = [(one, other), (_soften(one), other), (one, _soften(other))]
        best = np.argmax(
            [_correlation(a.ravel()[near], b.ravel()[near]) - 0.003 * bool(n) for n, (a, b) in enumerate(options)]
        )
        if not best:
            break
        one, other = options[best]
    gain = (np.abs(one.ravel()[near]).sum() + 1) / (np.abs(other.ravel()[near]).sum() + 1)
    one, other = (one, other * gain) if gain < 1 else (one / gain, other)
    own, others, joint = (cv2.blur(product, _WINDOW) for product in (one * one, other * other, one * other))
    likeness = joint / np.sqrt(np.maximum(own * others, 0) + 0.01)
    contrast = np.sqrt(np.maximum(np.maximum(own, others), 0))
    inside = cv2.erode(aligned.inside.view(np.uint8), np.ones((11, 11), np.uint8), borderValue=0).view(bool)
    same = inside & (likeness > 0.8) & (np.minimum(own, others) > (0.5 * _NOISE) ** 2)
    different = inside & (likeness < 0.55) & (contrast > 2 * _NOISE)
    residual = cv2.blur((one - other) ** 2, (5, 5))
    usual = np.percentile(residual[same][::7], 80) if same.any() else 0
    mismatch = inside & (residual > 9 * _NOISE**2 + 6 * usual + 0.25 * contrast**2)
    return Comparison(same, different, likeness, mismatch, inside)


def is_busy(grey: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8)) > 12


def inkiness(grey: np.ndarray, where: np.ndarray) -> float:
    """The share of those pixels that are a light or a dark ground: about 0.15 in a photo, and 0.7 in print."""
    square = np.ones((11, 11), np.uint8)
    most, least, values = (one[where].astype(int) for one in (cv2.dilate(grey, square), cv2.erode(grey, square), grey))
    near = 0.12 * (most - least)
    light, dark = (np.count_nonzero(gap <= near) / max(len(values), 1) for gap in (most - values, values - least))
    return max(light, dark, 0.75 * (light + dark))  # dense print has as much ink as ground


def _detail(grey: np.ndarray) -> np.ndarray:
    soft = cv2.GaussianBlur(grey, (5, 5), 0.9)
    return soft - cv2.blur(soft, (7, 7))


def _soften(detail: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(detail, (5, 5), 0.9)


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))
