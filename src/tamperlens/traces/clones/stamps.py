"""Small copies in a large photo, which shrinking would hide. Hashing finds them at native size, even in bare noise."""

import cv2
import numpy as np

from tamperlens.matching.geometry import Transform

_REACH = np.arange(-14, 15, 4)  # of a patch's 8×8 samples
_SPACING = 13
_KEY_BITS, _KEYS = 18, 10
_LEAST_LIKENESS, _LEAST_VOTES = 0.6, 4
_WIDEST = 640  # pixels; the shrunken search finds larger copies
_MOST = 4
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it folds all bits into the highest


def find_stamps(grey: np.ndarray) -> list[Transform]:
    """Whole-pixel shifts on which several nearby patches of a uint8 picture agree, the closest likeness first."""
    points, patches = _patches(grey)
    pairs = _collisions(patches > 0)
    pairs = pairs[:, np.abs(points[pairs[1]] - points[pairs[0]]).max(1) > 2 * _REACH[-1]]
    groups, votes = _vote(points, pairs)
    pairs = pairs[:, votes[groups] >= _LEAST_VOTES]
    pairs = pairs[:, :: 1 + pairs.shape[1] // (1 + len(points))]  # a pattern pairs without end
    own, counterpart = np.sign(patches[pairs]) * np.sqrt(np.abs(patches[pairs]), dtype=np.float32)
    likeness = (own * counterpart).sum(1) / (np.linalg.norm(own, axis=1) * np.linalg.norm(counterpart, axis=1) + 1e-6)
    pairs, likeness = pairs[:, likeness > _LEAST_LIKENESS], likeness[likeness > _LEAST_LIKENESS]

    groups, votes = _vote(points, pairs)
    merit = np.bincount(groups, likeness**6) / votes**0.7 * (votes >= _LEAST_VOTES)
    transforms = []
    for group in np.argsort(-merit, kind="stable")[: min(10 * _MOST, np.count_nonzero(merit))]:
        members, partners = points[pairs[:, groups == group]]
        near = np.abs(members - np.median(members, axis=0)).max(1) < _WIDEST / 2
        if near.sum() >= max(_LEAST_VOTES, 0.7 * len(members)):  # a pattern repeats all over the photo
            affine = np.column_stack([np.eye(2), partners[0] - members[0]])
            transforms.append(Transform(affine, members[near].astype(np.float64)))
    return transforms[:_MOST]


def _vote(points: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's group, by its shift, and each group's size."""
    shifts = (points[pairs[1]] - points[pairs[0]]) @ (1, 2**32)
    return np.unique(shifts, return_inverse=True, return_counts=True)[1:]


def _patches(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every peak of the band-passed picture, as x and y in reading order, and the int16 samples around it."""
    bell = np.array([1, 3, 4, 3, 1], np.float32) / 2
    detail = cv2.sepFilter2D(grey, cv2.CV_16S, bell, bell)
    detail -= cv2.blur(detail, (11, 11))
    margin = _REACH[-1]
    peaks = (detail == cv2.dilate(detail, np.ones((_SPACING, _SPACING), np.uint8))) & (detail > 4)
    peaks[1:] &= ~peaks[:-1]  # or every pixel of a drawn line would be one
    peaks[:, 1:] &= ~peaks[:, :-1]
    places = np.flatnonzero(peaks)
    points = np.column_stack(np.divmod(places, grey.shape[1])[::-1])
    inside = ((points >= margin) & (points < np.subtract(grey.shape[::-1], margin))).all(1)
    kept = np.flatnonzero(inside)[:: 1 + len(places) * _SPACING**2 // (2 * grey.size)]
    return points[kept], detail.take(places[kept, None] + (_REACH[:, None] * grey.shape[1] + _REACH).ravel())


def _collisions(signs: np.ndarray) -> np.ndarray:
    """(2, n): the distinct pairs of rows, the earlier first, that meet when sorted by some few of their bits."""
    bits, rng, count = np.packbits(signs, axis=1).view("<u8")[:, 0], np.random.default_rng(0), len(signs)
    pairs, numbers = [], np.arange(count, dtype=np.uint64)
    for _ in range(_KEYS):
        chosen = rng.choice(64, _KEY_BITS + max(0, count.bit_length() - 16), replace=False).astype(np.uint64)
        keys = (bits & (np.uint64(1) << chosen).sum()) * _SCRAMBLE >> 24
        ranked = np.sort(keys << 24 | numbers)  # many times faster than a stable argsort
        keys, order = ranked >> 24, (ranked & 2**24 - 1).astype(np.intp)
        for step in (1, 2):
            met = np.flatnonzero(keys[:-step] == keys[step:])
            first, second = order[met], order[met + step]
            close = np.bitwise_count(bits[first] ^ bits[second]) <= 18
            pairs.append(first[close] * count + second[close])
    found = np.sort(np.concatenate(pairs))
    return np.array(np.divmod(found[np.diff(found, prepend=-1) > 0], max(1, count)))
