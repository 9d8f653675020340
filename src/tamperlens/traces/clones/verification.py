"""Tests each transform on every pixel near its matches, and keeps the best one for each cell."""

import cv2
import numpy as np

from tamperlens.matching.geometry import Transform
from tamperlens.traces.cells import CELL, pool

QUARTERS = ("top_left", "top_right", "bottom_left", "bottom_right")
"""The likeness of each quarter of a cell to its partner's."""
SUMMARY = ("support", "match_fine", "match_sharper", "log_scale")
"""Of the match as a whole, and so the same all over one side of it."""
CHANNELS = ("near", "match", "fine", "coarse", *QUARTERS, "sharper", *SUMMARY, "whole_pixels", "mirrored")
OFFSETS = ("offset_x", "offset_y")
"""The way to each cell's partner, in cells."""
_MOST_COMPARED = 6_000_000  # pixels; on a repeating pattern every transform spans the photo


def verify(grey: np.ndarray, transforms: list[Transform]) -> dict[str, np.ndarray]:
    """The maps of `CHANNELS` and `OFFSETS`, 0 away from any match.

    `near` is 1 in or beside a match, and `match` in it. `fine` and `coarse` are the correlation of the finest and of
    coarser detail. `sharper` is a cell's noise against its partner's, since a resampled copy is the smoother side.
    """
    shape = (grey.shape[0] // CELL, grey.shape[1] // CELL)
    maps = {name: np.zeros(shape, np.float32) for name in (*CHANNELS, *OFFSETS)}
    standing = np.zeros(shape, np.float32)
    compared = 0
    for transform in transforms:
        if compared > _MOST_COMPARED:
            break
        for direction in (transform, transform.inverse()):
            window = _window(direction, shape)
            compared += standing[window].size * CELL**2
            if (found := _compare(grey, direction, window)) is None:
                continue
            likeness = cv2.blur(found["fine"] + found["coarse"], (3, 3)) + found["match_fine"]
            rank = found["near"] * (1 + found["match"]) * (1 + likeness) * (1 + 0.3 * found["support"])
            better = rank > standing[window]
            np.copyto(standing[window], rank, where=better)
            for name, values in found.items():
                np.copyto(maps[name][window], values, where=better)
    return maps


def _window(transform: Transform, shape: tuple[int, int]) -> tuple[slice, slice]:
    """The cells around the matched points, with room for the smooth parts of the copy that have none."""
    low, high = transform.points.min(0)[::-1] / CELL, transform.points.max(0)[::-1] / CELL
    margin = 6 + 0.4 * (high - low).max()
    first = np.clip(low - margin, 0, np.subtract(shape, 1)).astype(int)
    end = np.clip(high + margin, first + 1, shape).astype(int)
    return slice(first[0], end[0]), slice(first[1], end[1])


def _compare(grey: np.ndarray, transform: Transform, window: tuple[slice, slice]) -> dict[str, np.ndarray] | None:
    rows, columns = window
    own = grey[rows.start * CELL : rows.stop * CELL, columns.start * CELL : columns.stop * CELL].astype(np.float32)
    corner = np.array([columns.start, rows.start]) * CELL
    counterpart = _counterpart(grey, transform, corner, own.shape[::-1])
    centres = np.moveaxis(np.mgrid[window][::-1], 0, -1) * CELL + (CELL - 1) / 2
    partners = transform.apply(centres)
    ways = partners - centres
    possible = (partners > 0).all(-1) & (partners < grey.shape[::-1]).all(-1) & (np.hypot(*ways.T).T > 10)

    soft = [cv2.GaussianBlur(side, (3, 3), 0) for side in (own, counterpart)]
    fine, noise, counterpart_noise = _correlate(own - soft[0], counterpart - soft[1], floor=0.05)
    detail = [side - cv2.blur(side, (7, 7)) for side in soft]
    coarse = _correlate(detail[0], detail[1], floor=0.15)[0]
    gap = pool(cv2.absdiff(own, counterpart), CELL // 2)
    agrees = possible & ((coarse > 0.72) | (pool(gap, 2) < 1.2))
    match = _connected(agrees, ((transform.points - corner) // CELL).astype(int))
    if np.count_nonzero(match & (coarse > 0.8)) < 3:
        return None

    near = cv2.dilate(match.astype(np.uint8), np.ones((5, 5), np.uint8)) * possible
    sharper = np.log((noise + 0.1) / (counterpart_noise + 0.1))
    quarters = [1 - np.log1p(gap[row::2, column::2]) / 2 for row in range(2) for column in range(2)]
    area = np.linalg.det(transform.affine[:, :2])
    summary = [np.log(len(transform.points)) / 3, fine[match].mean(), 3 * sharper[match].mean()]
    summary += [np.arcsinh(5 * np.log(abs(area))) / 2, transform.whole, area < 0]
    layers = np.broadcast_arrays(1, match, fine, coarse, *quarters, sharper, *summary, *np.moveaxis(ways / CELL, -1, 0))
    return dict(zip((*CHANNELS, *OFFSETS), np.array(layers, np.float32) * near, strict=True))


def _counterpart(grey: np.ndarray, transform: Transform, corner: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """float32: what the transform finds for the window at `corner`. OpenCV limits sides, so it gets only that part."""
    reached = transform.apply(corner + np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * size)
    first = np.clip(reached.min(0) - 2, 0, np.subtract(grey.shape[::-1], 1)).astype(int)
    end = np.clip(reached.max(0) + 4, first + 1, grey.shape[::-1]).astype(int)
    part = grey[first[1] : end[1], first[0] : end[0]].astype(np.float32)
    local = np.column_stack([transform.affine[:, :2], transform.apply(corner) - first])
    flags = (cv2.INTER_NEAREST if transform.whole else cv2.INTER_CUBIC) | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(part, local, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _correlate(own: np.ndarray, counterpart: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per cell: the correlation, which `floor` pulls to 0 where there is nothing to compare, and both energies."""
    energy, counterpart_energy = pool(own * own), pool(counterpart * counterpart)
    return pool(own * counterpart) / (np.sqrt(energy * counterpart_energy) + floor), energy, counterpart_energy


def _connected(agrees: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The agreeing cells that join up with a matched point."""
    _, labels = cv2.connectedComponents(agrees.astype(np.uint8), connectivity=4)
    x, y = np.clip(seeds, 0, np.subtract(agrees.shape[::-1], 1)).T
    return agrees & np.isin(labels, labels[y, x])
