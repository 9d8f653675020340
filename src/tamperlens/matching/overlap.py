"""Tests whether a transform carries one picture onto another, by the fine detail that look-alikes do not share."""

import cv2
import numpy as np

_TILE = 12
_LEAST_CORRELATION = 0.8
_NOISE = 0.03  # in squared grey levels: what rounding leaves of a flat area


def shared_area(one: np.ndarray, other: np.ndarray, onto: np.ndarray, least: int) -> np.ndarray | None:
    """(n, 2): points, as x and y in `one`, around what both pictures show; None if under `least` tiles agree.

    Both are uint8 (H, W, 4), RGB and a mask of what to compare. `onto` is (3, 3), from `one` to `other`. The two
    channels that agree best decide, so tone and false colour do not matter.
    """
    shrink = np.sqrt(abs(np.linalg.det(onto)))
    if shrink < 1:  # compare at the coarser picture's scale
        outline = _compare(other, one, np.linalg.inv(onto), 1 / shrink, least)
        return None if outline is None else cv2.transform(outline[None], np.linalg.inv(onto)[:2])[0]
    return _compare(one, other, onto, shrink, least)


def _compare(one: np.ndarray, other: np.ndarray, onto: np.ndarray, shrink: float, least: int) -> np.ndarray | None:
    grid = one.shape[1] // _TILE, len(one) // _TILE
    if min(grid) < 1:
        return None

    def warp(plane: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(plane, onto[:2], one.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    def pool(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, grid, interpolation=cv2.INTER_AREA)

    weight = np.float32(cv2.min(one[..., 3], warp(np.ascontiguousarray(other[..., 3]))) == 255)
    own, counterpart = _detail(one, 1) * weight[..., None], warp(_detail(other, shrink)) * weight[..., None]
    columns = [side.reshape(-1, 3) for side in (own, counterpart)]
    likeness = columns[0].T @ columns[1] / np.outer(*(np.linalg.norm(side, axis=0) + 1 for side in columns))
    first, second = np.unravel_index(likeness.argmax(), likeness.shape)
    own, counterpart = own[..., first], counterpart[..., second]
    energy = np.sqrt(pool(own * own) * pool(counterpart * counterpart))
    telling = (pool(weight) > 0.5) & (energy > 5 * _NOISE)
    agrees = telling & (pool(own * counterpart) > _LEAST_CORRELATION * (energy + _NOISE))
    if agrees.sum() < least:
        return None
    if 2 * agrees.sum() > telling.sum():
        return np.float64(cv2.convexHull(cv2.findNonZero(warp(np.ones(other.shape[:2], np.uint8)))).reshape(-1, 2))
    core = np.argwhere(cv2.erode(agrees.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=0))[:, ::-1]
    if len(core) < 4:
        return None
    corners = core[:, None] + np.array([(-1, -1), (-1, 2), (2, -1), (2, 2)])
    return corners.reshape(-1, 2) * np.divide(one.shape[1::-1], grid)


def _detail(picture: np.ndarray, scale: float) -> np.ndarray:
    colours = picture[..., :3].astype(np.float32)
    return cv2.GaussianBlur(colours, (0, 0), scale) - cv2.GaussianBlur(colours, (0, 0), 2 * scale)
