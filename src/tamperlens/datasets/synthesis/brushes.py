"""An editor's tools, from which the edits are composed. Pixels are uint8 (H, W, 3); masks are uint8 0 and 1."""

from collections.abc import Callable

import cv2
import numpy as np

from tamperlens.datasets.synthesis.history import to_uint8
from tamperlens.datasets.synthesis.sources import Scene

Layer = tuple[np.ndarray, np.ndarray]
"""Pixels for the whole frame, and their float32 opacity."""
Donors = Callable[[], Scene]


def move(
    pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator, reshape: float, apart: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Shift a selection, perhaps mirrored and, with probability `reshape`, scaled, turned or stretched."""
    height, width = mask.shape
    x, y, columns, rows = cv2.boundingRect(mask)
    linear = np.diag([-1.0 if rng.random() < 0.13 else 1.0, 1.0])
    if rng.random() < reshape:
        scale = np.exp(rng.normal(0 if apart else -0.2, rng.choice([0.06, 0.3]))) if rng.random() < 0.8 else 1
        angle = rng.normal(0, rng.choice([3, 15, 70], p=[0.45, 0.4, 0.15])) if rng.random() < 0.45 else 0
        linear = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2] @ linear
        if rng.random() < 0.25:
            linear = linear @ (np.eye(2) + rng.normal(0, [[0.1, 0.03], [0.03, 0.1]]))
    centre = np.array([x + columns / 2, y + rows / 2])
    for _ in range(8):
        target = rng.uniform(0.1, 0.9, 2) * (width, height)
        if rng.random() < 0.5:  # things stay on their ground
            target[1] = centre[1] + rng.normal(0, 0.06 * height)
        if not apart or (np.abs(target - centre) > (0.9 * columns, 0.9 * rows)).any():
            break
    affine = np.column_stack([linear, np.rint(target - linear @ centre)])
    resampling = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_CUBIC]))
    moved = cv2.warpAffine(pixels, affine, (width, height), flags=resampling, borderMode=cv2.BORDER_REFLECT)
    return moved, (cv2.warpAffine(mask * 255, affine, (width, height)) > 127).astype(np.uint8)


def match_colours(pixels: np.ndarray, host: np.ndarray, mask: np.ndarray, strength: float) -> np.ndarray:
    (mean, spread), (host_mean, host_spread) = cv2.meanStdDev(pixels, mask=mask), cv2.meanStdDev(host, mask=mask)
    gain = np.clip((host_spread.mean() + 10) / (spread.mean() + 10), 0.6, 1.4) ** strength
    curve = (np.arange(256)[:, None] - mean.T) * gain + mean.T + strength * (host_mean - mean).T
    return cv2.LUT(pixels, to_uint8(curve)[None])


def heal(pixels: np.ndarray, host: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A healing brush keeps the patch's texture and the surroundings' tone."""
    gap = cv2.addWeighted(host, 0.5, pixels, -0.5, 128)
    return to_uint8(pixels + 2 * (diffuse(cv2.blur(gap, (3, 3)), mask) - np.float32(128)))


def diffuse(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    shrink = max(1.0, np.sqrt(mask.sum() / 1500))  # inpainting is slow, and its result is smooth anyway
    size = (int(mask.shape[1] / shrink) + 1, int(mask.shape[0] / shrink) + 1)
    hole = (cv2.resize(mask * 255, size, interpolation=cv2.INTER_AREA) > 0).astype(np.uint8)
    filled = cv2.inpaint(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), hole, 3, cv2.INPAINT_TELEA)
    return cv2.resize(filled, mask.shape[::-1], interpolation=cv2.INTER_CUBIC)


def mosaic(pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each part of the hole takes the pixels, at one of a few offsets, that best fit a smooth guess at it."""
    x, y, width, height = cv2.boundingRect(cv2.dilate(mask, None, iterations=3))
    if not width:
        return pixels
    box, side = np.s_[y : y + height, x : x + width], int(rng.integers(7, 28))
    guess = np.where(mask[..., None], diffuse(pixels, mask), pixels)[box]
    reach = int(1.5 * np.sqrt(mask.sum())) + 16
    canvas, hole = (cv2.copyMakeBorder(layer, *[reach] * 4, cv2.BORDER_REFLECT) for layer in (pixels, mask))
    filled, least = pixels.copy(), np.full((height, width), np.inf, np.float32)
    for dy, dx in rng.integers(2 * reach, size=(24, 2)):
        patch = canvas[dy:, dx:][box]
        misfit = cv2.cvtColor(cv2.absdiff(patch, guess), cv2.COLOR_RGB2GRAY) + np.float32(300) * hole[dy:, dx:][box]
        misfit = cv2.blur(misfit, (side, side))
        np.copyto(filled[box], patch, where=(misfit < least)[..., None])
        np.minimum(least, misfit, out=least)
    return cv2.GaussianBlur(filled, (3, 3), rng.uniform(0.3, 0.7)) if rng.random() < 0.5 else filled


def warp(pixels: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    height, width = pixels.shape[:2]
    coarse = rng.normal(0, reach, (height // 28 + 2, width // 28 + 2, 2)).astype(np.float32)
    field = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    y, x = np.indices((height, width), np.float32)
    return cv2.remap(pixels, x + field[..., 0], y + field[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def steepen(pixels: np.ndarray) -> np.ndarray:
    """A shock filter: each pixel moves to the nearer of its neighbourhood's extremes."""
    low, high = cv2.erode(pixels, None), cv2.dilate(pixels, None)
    return cv2.GaussianBlur(np.where(pixels - low < high - pixels, low, high), (3, 3), 0.55)
