"""Lays one picture over another, to a fraction of a pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

_LEAST_POINTS = 6
_PATCH = 15
_TRACKED = 240
_FIRM = 4.0  # grey levels a pixel


@dataclass(frozen=True)
class Alignment:
    """Two pictures on one grid, which has the first one's directions and the coarser one's resolution."""

    first: np.ndarray
    second: np.ndarray
    """uint8 (h, w): grey."""
    inside: np.ndarray
    """bool (h, w): where both have pixels."""
    to_first: np.ndarray
    to_second: np.ndarray
    """(3, 3), from the grid to each picture. Whole numbers are the corners of pixels."""
    still: np.ndarray
    """(n, 2): the points of the grid that look the same in both."""
    shifted: float
    """The share of points that look the same only a little way off, as when the camera has moved."""
    error: float
    """How far, in pixels, the two bend away from each other."""
    sharpness: float
    """0..1. Blur adds to the error of a true copy, in proportion."""


def align(first: np.ndarray, second: np.ndarray, guess: np.ndarray, points: np.ndarray) -> Alignment | None:
    """`guess` (3, 3) takes the first grey picture to the second. `points` of the first are tracked, the first few."""
    scale = abs(np.linalg.det(guess[:2, :2])) ** 0.5
    if not 0.1 < scale < 10:
        return None
    x, y, width, height = bounds(np.linalg.inv(guess), (0, 0, second.shape[1], second.shape[0]), first.shape, margin=8)
    step = max(1.0, 1 / scale) if scale < 0.9 else 1.0
    size = int(width / step), int(height / step)
    if min(size) < 2 * _PATCH:
        return None
    to_first = np.array([[step, 0, x], [0, step, y], [0, 0, 1]])
    one, to_second = resample(first, to_first, size), guess @ to_first
    levelled = _level(one)
    points = (points - (x, y)) / step - 0.5
    points = points[((points > 4) & (points < np.subtract(size, 5))).all(1)]
    points = points[np.sort(np.unique(points // 5 @ [1, 4096], return_index=True)[1])][:_TRACKED].astype(np.float32)
    if len(points) < _LEAST_POINTS:
        return None
    patches = _patches(levelled, points)
    for attempt in range(3):
        other = resample(second, to_second, size)
        target = _level(other)
        moved = cv2.calcOpticalFlowPyrLK(
            levelled, target, points, None, winSize=(_PATCH, _PATCH), maxLevel=2, criteria=(3, 12, 0.02)
        )[0]
        there = (patches * _patches(target, moved)).sum(1)
        found = there > 0.8
        if found.sum() < _LEAST_POINTS:
            return None
        fix, inliers = cv2.estimateAffine2D(points[found] + 0.5, moved[found] + 0.5, ransacReprojThreshold=0.6)
        if fix is None or inliers.sum() < _LEAST_POINTS or np.abs(fix[:, :2] - np.eye(2)).max() > 0.3:
            return None
        fix = np.vstack([fix, (0, 0, 1)])
        agreed = points[found][inliers.ravel() > 0]
        if attempt == 2 or np.abs(apply(fix, agreed) - agreed).max() < 0.2:
            break
        to_second = to_second @ fix
    here = (patches * _patches(target, points)).sum(1)
    shifted = found & (1 - here > 2 * (1 - there) + 0.05)
    inside = resample(np.full(second.shape, 255, np.uint8), to_second, size, cv2.BORDER_CONSTANT) > 250
    # Compression moves faint points at random. A lens, a bent page or a step aside moves neighbours together.
    firmness = np.minimum(_firmness(one, points), _firmness(other, moved))
    firm = found & (firmness >= 0.5 * np.percentile(firmness[found], 60))
    offsets, places = (moved + 0.5 - apply(fix, points + 0.5))[firm], points[firm]
    neighbours = np.argsort(np.linalg.norm(places[:, None] - places, axis=2), kind="stable")[:, :5]
    error = float(np.percentile(np.linalg.norm(np.median(offsets[neighbours], axis=1), axis=1), 70))
    sharpness = min(1, float(np.median(firmness[firm])) / _FIRM)
    still = points[(here > 0.8) & ~shifted]
    return Alignment(one, other, inside, to_first, to_second, still, float(shifted[firm].mean()), error, sharpness)


def resample(
    picture: np.ndarray, to_picture: np.ndarray, size: tuple[int, int], border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """The picture on a grid of that width and height."""
    step = abs(np.linalg.det(to_picture[:2, :2])) ** 0.5
    if step > 1.1:
        picture = cv2.GaussianBlur(picture, (0, 0), 0.42 * (step**2 - 1) ** 0.5)
    centres = to_picture[:2].copy()
    centres[:, 2] += centres[:, :2].sum(1) / 2 - 0.5
    return cv2.warpAffine(picture, centres, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border)


def apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def bounds(
    matrix: np.ndarray, box: tuple[int, int, int, int], shape: tuple[int, ...], margin: int = 0
) -> tuple[int, int, int, int]:
    """The box around a transformed box, within a picture of that shape."""
    x, y, width, height = box
    corners = apply(matrix, np.array([(x, y), (x + width, y), (x, y + height), (x + width, y + height)]))
    start, end = np.rint(np.clip([corners.min(0) - margin, corners.max(0) + margin], 0, shape[1::-1])).astype(int)
    return int(start[0]), int(start[1]), int(end[0] - start[0]), int(end[1] - start[1])


def _level(grey: np.ndarray) -> np.ndarray:
    """With one brightness and contrast throughout, which tracking assumes."""
    soft = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 1.0)
    detail = soft - cv2.blur(soft, (13, 13))
    return cv2.convertScaleAbs(np.maximum(detail / (cv2.blur(np.abs(detail), (21, 21)) + 2.5), -3), alpha=42, beta=128)


def _around(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    offsets = (np.indices((_PATCH, _PATCH), np.float32).reshape(2, -1) - _PATCH // 2).T
    patches = cv2.remap(picture, points[:, None] + offsets, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return patches.astype(np.float32)


def _firmness(grey: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The slope around each point, in the direction where it is least."""
    across, down = np.gradient(_around(grey, points).reshape(-1, _PATCH, _PATCH), axis=(1, 2))
    xx, yy, xy = (product.mean((1, 2)) for product in (across * across, down * down, across * down))
    return np.sqrt(np.maximum(xx + yy - np.hypot(xx - yy, 2 * xy), 0))


def _patches(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """One row for each point, with a mean of 0 and a length of 1."""
    patches = _around(picture, points)
    patches -= patches.mean(1, keepdims=True)
    return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1)
