"""Pairs of points that look alike, in one photo or in two pictures, plain and mirrored."""

from dataclasses import dataclass

import cv2
import numpy as np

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


@dataclass(frozen=True)
class Features:
    points: np.ndarray
    frames: np.ndarray
    """Each point's size and direction, as a complex number."""
    descriptors: np.ndarray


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


def sift_features(grey: np.ndarray, enlarge: np.ndarray, most: int, mask: np.ndarray | None = None) -> Features:
    """RootSIFT at a low contrast threshold, where `mask` is not 0. Points are multiplied by `enlarge`."""
    sift = cv2.SIFT_create(most, 3, 0.008, 14, 1.4, enable_precise_upscale=True)
    keypoints, descriptors = sift.detectAndCompute(grey, mask)
    if not keypoints:
        return Features(np.zeros(0, complex), np.zeros(0, complex), np.zeros((0, 4, 4, 8), np.float32))
    places = (cv2.KeyPoint_convert(keypoints) + 0.5) * enlarge - 0.5
    frames = np.array([point.size for point in keypoints]) * np.exp(1j * np.radians([p.angle for p in keypoints]))
    return Features(places[:, 0] + 1j * places[:, 1], frames, np.sqrt(descriptors).reshape(-1, 4, 4, 8))


def sift_matches(grey: np.ndarray, enlarge: np.ndarray) -> list[Matches]:
    """For scaled and rotated copies within one photo."""
    features = sift_features(grey, enlarge, max(1200, grey.size // 150))
    return match_features(features, features)


def match_features(one: Features, other: Features) -> list[Matches]:
    """The plain and the mirrored pairs between two pictures whose points share one plane, or within one picture."""
    # Mirroring a patch about its own direction reverses the descriptor's rows and its angles.
    reflected, found = other.descriptors[:, ::-1, :, -np.arange(8)], []
    for mirrored in (False, True):
        targets = reflected if mirrored else other.descriptors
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
