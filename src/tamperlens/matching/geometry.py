"""Groups matched points into the few affine transforms that could each be one copy."""

from dataclasses import dataclass

import cv2
import numpy as np

from tamperlens.matching.keypoints import Matches

_MOST = 3  # transforms from each set of matches


@dataclass(frozen=True)
class Transform:
    affine: np.ndarray
    """(2, 3)."""
    points: np.ndarray
    """(n, 2): where its matches start, as x and y."""

    @property
    def whole(self) -> bool:
        """Whether it carries pixels onto pixels, as a shift by whole pixels does."""
        return bool(np.abs(self.affine - np.rint(self.affine)).max() < 1e-4)

    def apply(self, points: np.ndarray) -> np.ndarray:
        return points @ self.affine[:, :2].T + self.affine[:, 2]

    def inverse(self) -> Transform:
        return Transform(cv2.invertAffineTransform(self.affine), self.apply(self.points))


def find_shifts(matches: Matches) -> list[Transform]:
    """Plain or mirrored translations on which at least three nearby pairs agree."""
    here, there = _both_ways(matches)[:2]
    flip = -1 if matches.mirrored else 1
    shifts = there - (flip * here.real + 1j * here.imag)
    reach = 40 + 0.15 * np.abs(here).max(initial=0)
    near = np.abs(here[:, None].astype(np.complex64) - here.astype(np.complex64)) < reach
    same = np.abs(shifts[:, None].astype(np.complex64) - shifts.astype(np.complex64)) < 1.5
    free = np.ones(len(here), bool)
    transforms: list[Transform] = []
    while len(transforms) < _MOST and free.any():
        votes = np.count_nonzero(same & near & free, axis=1) * free
        if votes.max() < 3:
            break
        members = same[votes.argmax()] & free
        # A copy moved by whole pixels gives one exact shift; after a resize the mean finds the fraction.
        middle = complex(np.median(shifts[members].real), np.median(shifts[members].imag))
        shift = middle if np.mean(shifts[members] == middle) > 0.65 else shifts[members].mean()
        transforms.append(Transform(np.array([[flip, 0, shift.real], [0, 1, shift.imag]]), _xy(here[members])))
        free &= ~members & ~_explains(transforms[-1].inverse(), here, there, 2)
    return transforms


def find_warps(matches: Matches, pixel: float) -> list[Transform]:
    """Let each pair's scale and rotation predict the others, and fit a transform to the best-supported one's followers.

    `pixel` is the size of a pixel of the image in which the points were found.
    """
    here, there, turn = (values.astype(np.complex64) for values in _both_ways(matches))
    away = here - here[:, None]
    predicted = there[:, None] + turn[:, None] * (away.conj() if matches.mirrored else away)
    follows = np.abs(predicted - there) < 3 * pixel + 0.2 * np.abs(away)
    follows &= (np.abs(turn - turn[:, None]) < 0.4 * np.abs(turn)) & (np.abs(away) < 120 * pixel)
    free, transforms = np.ones(len(here), bool), []
    for _ in range(_MOST if len(here) else 0):
        votes = np.count_nonzero(follows & free, axis=1) * free
        if votes.max() < 4:
            break
        members = follows[votes.argmax()] & free
        free &= ~members
        if transform := _fit(here[members], there[members], matches.mirrored, pixel):
            inliers = _explains(transform, here, there, 2 * pixel)
            transforms.append(_fit(here[inliers], there[inliers], matches.mirrored, pixel) or transform)
            for direction in (transforms[-1], transforms[-1].inverse()):
                free &= ~_explains(direction, here, there, 4 * pixel)
    return transforms


def _both_ways(matches: Matches) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair once in each direction. SIFT may report one point several times, which must not count as support."""
    back = 1 / (matches.turn.conj() if matches.mirrored else matches.turn)
    here, there = np.concatenate([matches.here, matches.there]), np.concatenate([matches.there, matches.here])
    _, distinct = np.unique(np.rint(np.column_stack([_xy(here), _xy(there)])), axis=0, return_index=True)
    return here[distinct], there[distinct], np.concatenate([matches.turn, back])[distinct]


def _fit(here: np.ndarray, there: np.ndarray, mirrored: bool, pixel: float) -> Transform | None:
    if len(here) < 4:
        return None
    flip = np.array([-1 if mirrored else 1, 1, 1])
    estimate = cv2.estimateAffine2D if len(here) >= 7 else cv2.estimateAffinePartial2D
    affine, inliers = estimate(_xy(here) * flip[:2], _xy(there), ransacReprojThreshold=1.2 * pixel, maxIters=200)
    if affine is None or inliers.sum() < 4 or not np.isfinite(affine).all():
        return None
    most, least = np.linalg.svd(affine[:, :2], compute_uv=False)
    plausible = least > 0.25 and most < 4 and most < 2.2 * least
    return Transform(affine * flip, _xy(here[inliers.ravel() > 0])) if plausible else None


def _explains(transform: Transform, here: np.ndarray, there: np.ndarray, tolerance: float) -> np.ndarray:
    return np.linalg.norm(transform.apply(_xy(here)) - _xy(there), axis=1) < tolerance


def _xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag]).astype(np.float64)
