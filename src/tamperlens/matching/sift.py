"""SIFT (Lowe 2004), with every patch read from one fixed grid of samples, at a third of the cost of OpenCV's.

OpenCV doubles the picture and visits each pixel of each patch. Here the caller chooses the picture's size.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

_SIGMA = 1.1  # of the pyramid's first level; the picture is taken to have half of that
_LEVELS = 3  # in an octave
_BORDER = 5
_FAINTEST = 0.5  # in grey levels
_MOST_OBLONG = 14
_DIRECTIONS = 36
_NEAR = (np.arange(10, dtype=np.float32) - 4.5) * 0.9
_WIDE = (np.arange(13, dtype=np.float32) - 6) * 1.15
"""Where the samples of a direction and of a descriptor lie, in units of a point's scale."""


@dataclass(frozen=True)
class Features:
    """The strongest first."""

    points: np.ndarray
    """Complex numbers, x + iy."""
    frames: np.ndarray
    """Each point's size and direction, as a complex number."""
    descriptors: np.ndarray
    """float32 (n, 4, 4, 8), RootSIFT of length 1."""


def sift_features(grey: np.ndarray, area: float, most: int, mask: np.ndarray | None = None) -> Features:
    """Found at about `area` pixels, where `mask` is not 0, and given in the pixels of the uint8 picture `grey`."""
    scale = np.sqrt(area / grey.size)
    size = [min(max(2 * _BORDER + 3, round(side * scale)), 16_000) for side in grey.shape[::-1]]
    picture = cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    enlarge = np.divide(grey.shape[::-1], size)

    def placed(points: np.ndarray) -> np.ndarray:
        return (points.real + 0.5) * enlarge[0] - 0.5 + 1j * ((points.imag + 0.5) * enlarge[1] - 0.5)

    levels, blobs = _scale_space(picture)
    points, scales, strengths, homes = map(np.concatenate, zip(*blobs, strict=True))
    order = np.argsort(-strengths, kind="stable")
    if mask is not None:
        spots = np.rint(placed(points[order]))
        order = order[mask[spots.imag.astype(int), spots.real.astype(int)] > 0]
    points, scales, homes = (values[order[:most]] for values in (points, scales, homes))
    which, angles = _directions(*_gradients(levels, homes, points, scales, _NEAR))
    which, angles = which[:most], angles[:most]
    frames = scales[which] * np.exp(1j * angles)
    descriptors = _describe(*_gradients(levels, homes[which], points[which], frames, _WIDE))
    return Features(placed(points[which]), 2 * frames * enlarge.mean(), descriptors)


def reflected(descriptors: np.ndarray) -> np.ndarray:
    """Those of the mirror image: a patch's rows and its angles are reversed."""
    return descriptors[:, ::-1, :, -np.arange(8)]


def _scale_space(picture: np.ndarray) -> tuple[list[np.ndarray], list[tuple[np.ndarray, ...]]]:
    """The blurred levels that hold blobs, and each one's blobs: point, scale, strength and the level's number."""
    sigmas = _SIGMA * 2 ** (np.arange(_LEVELS + 3) / _LEVELS)
    levels: list[np.ndarray] = []
    blobs = []
    base = _blur(picture, np.sqrt(_SIGMA**2 - 0.5**2))
    while min(base.shape) > 2 * _BORDER + 2:
        blurred = [base]
        for step in np.sqrt(np.diff(sigmas**2)):
            blurred.append(_blur(blurred[-1], step))
        sizes = [cv2.absdiff(*pair) for pair in pairwise(blurred)]
        for level in range(1, _LEVELS + 1):
            points, offsets, strengths = _peaks(*sizes[level - 1 : level + 2])
            octave = 2 ** (len(levels) // _LEVELS)
            scales = sigmas[level] * 2 ** (offsets / _LEVELS)
            blobs.append((points * octave, scales * octave, strengths, np.full(len(points), len(levels))))
            levels.append(blurred[level])
        base = np.ascontiguousarray(blurred[_LEVELS][::2, ::2])
    return levels, blobs


def _blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * round(3 * sigma) + 1
    return cv2.GaussianBlur(picture, (side, side), sigma)


def _peaks(below: np.ndarray, level: np.ndarray, above: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The round peaks of a difference of Gaussians, refined: point, offset toward `above`, and height."""
    around = cv2.dilate(cv2.max(cv2.max(below, above), level), None)
    peaks = level >= np.maximum(around, _FAINTEST, out=around)
    peaks[:_BORDER] = peaks[-_BORDER:] = peaks[:, :_BORDER] = peaks[:, -_BORDER:] = False
    at, width = np.flatnonzero(peaks), level.shape[1]
    patch = level.take(at + (np.arange(-1, 2)[:, None] * width + np.arange(-1, 2))[..., None])
    height, lower, higher = patch[1, 1], below.take(at), above.take(at)
    dx, dy = (patch[1, 2] - patch[1, 0]) / 2, (patch[2, 1] - patch[0, 1]) / 2
    xx, yy = patch[1, 2] + patch[1, 0] - 2 * height, patch[2, 1] + patch[0, 1] - 2 * height
    xy = (patch[0, 0] + patch[2, 2] - patch[0, 2] - patch[2, 0]) / 4
    determinant = xx * yy - xy * xy
    kept = (xx + yy) ** 2 * _MOST_OBLONG < (_MOST_OBLONG + 1) ** 2 * determinant
    x, y = (np.clip(move[kept] / determinant[kept], -1, 1) for move in (xy * dy - yy * dx, xy * dx - xx * dy))
    rows, columns = np.divmod(at[kept], width)
    return columns + x + 1j * (rows + y), _vertex(lower, height, higher)[kept], height[kept]


def _vertex(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where the parabola through three values is highest, from the middle one."""
    return (after - before) / (2 * (2 * peak - before - after) + 1e-6)


def _gradients(
    levels: list[np.ndarray], homes: np.ndarray, points: np.ndarray, frames: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(n, samples): x and y of the gradients between the samples of each point's own grid."""
    grid = (reach + 1j * reach[:, None]).ravel()
    patches = np.empty((len(points), len(reach), len(reach)), np.float32)
    for home in np.unique(homes):
        own, octave = homes == home, 2 ** int(home // _LEVELS)
        places = (frames[own, None] / octave).astype(np.complex64) * grid
        places += (points[own, None] / octave).astype(np.complex64)
        pairs = places.view(np.float32).reshape(len(places), -1, 2)
        samples = cv2.remap(levels[home], pairs, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        patches[own] = samples.reshape(-1, *patches.shape[1:])
    falling, rising = patches[:, 1:, 1:] - patches[:, :-1, :-1], patches[:, :-1, 1:] - patches[:, 1:, :-1]
    dx, dy = (values.reshape(len(points), (len(reach) - 1) ** 2) for values in (falling + rising, falling - rising))
    return dx, dy


def _between(reach: np.ndarray) -> np.ndarray:
    return (reach[1:] + reach[:-1]) / 2


def _directions(dx: np.ndarray, dy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each strong direction, as its point's number and an angle."""
    lengths, angles = cv2.cartToPolar(dx, dy) if len(dx) else (dx, dy)
    bell = np.exp(-(_between(_NEAR) ** 2) / (2 * 1.5**2))
    bins = (angles * np.float32(_DIRECTIONS / 2 / np.pi)).astype(np.int32).clip(max=_DIRECTIONS - 1)
    bins += np.arange(len(bins), dtype=np.int32)[:, None] * _DIRECTIONS
    votes = np.bincount(bins.ravel(), (lengths * np.outer(bell, bell).ravel()).ravel(), len(bins) * _DIRECTIONS)
    turns = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
    votes = votes.reshape(-1, _DIRECTIONS) @ np.exp(12 * (np.cos(turns - turns[:, None]) - 1))
    before, after = np.roll(votes, 1, 1), np.roll(votes, -1, 1)
    strong = (votes > before) & (votes >= after) & (votes > 0.8 * votes.max(1, keepdims=True))
    which, best = np.nonzero(strong)
    return which, (best + 0.5 + _vertex(before[strong], votes[strong], after[strong])) * 2 * np.pi / _DIRECTIONS


def _describe(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """A gradient votes for each of eight angles by how far the cosine between them exceeds that of one step."""
    angles = np.arange(8) * np.pi / 4
    weights = np.column_stack([np.cos(angles), np.sin(angles), np.full(8, -np.cos(angles[1]))]).astype(np.float32)
    along = _between(_WIDE)
    shares = np.maximum(0, 1 - np.abs(along / 3 - np.arange(-1.5, 2)[:, None])) * np.exp(-(along**2) / (2 * 6**2))
    votes = weights @ np.stack([dx, dy, np.sqrt(dx * dx + dy * dy)]).reshape(3, -1)
    sums = np.maximum(votes, 0, out=votes).reshape(-1, dx.shape[1]) @ np.kron(shares, shares).astype(np.float32).T
    sums = sums.reshape(8, -1, 16).transpose(1, 2, 0).reshape(-1, 128)
    sums = np.minimum(sums, 0.2 * np.linalg.norm(sums, axis=1, keepdims=True))
    return np.sqrt(sums / (sums.sum(1, keepdims=True) + 1e-9)).reshape(-1, 4, 4, 8)
