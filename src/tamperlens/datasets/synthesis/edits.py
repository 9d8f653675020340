"""The edits. Each takes the host, a way to get a donor scene, and a generator.

Each returns new pixels for the whole frame and their float32 opacity; only where that is above 0 does the host change.
"""

from collections.abc import Callable

import cv2
import numpy as np

from tamperlens.datasets.synthesis.history import add_grain, regrade, sharpen, to_uint8
from tamperlens.datasets.synthesis.selections import feather, select, side_of_frame
from tamperlens.datasets.synthesis.sources import Scene

Layer = tuple[np.ndarray, np.ndarray]
Donors = Callable[[], Scene]


def splice(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    donor, style = donors(), rng.random()
    if style < 0.14:
        pixels, mask = donor.pixels, side_of_frame(host.shape, rng)
    elif style < 0.26:
        pixels, mask = donor.pixels, select(donor, rng.uniform(0.08, 0.4), rng, objects=0.2)
    else:
        mask = select(donor, _share(rng, 0.006, 0.3), rng, objects=0.85)
        pixels, mask = _move(donor.pixels, mask, rng, reshape=0.6, apart=False)
    if rng.random() < 0.4 and mask.any():
        pixels = match_colours(pixels, host.pixels, mask, rng.uniform(0.2, 0.8))
    return pixels, feather(mask, rng, soft=0.15)


def copy_move(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    mask = select(host, _share(rng, 0.006, 0.25), rng, objects=0.5)
    pixels, mask = _move(host.pixels, mask, rng, reshape=0.5, apart=True)
    if rng.random() < 0.18:
        pixels = regrade(pixels, 0.8, rng)
    return pixels, feather(mask, rng, soft=0.2)


def removal(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Fill a region by diffusion from its border, or with the nearby patch that best continues that border."""
    mask = cv2.dilate(select(host, _share(rng, 0.004, 0.1), rng, objects=0.5), None, iterations=2)
    if rng.random() < 0.35:
        return _diffuse(host.pixels, mask), feather(mask, rng, soft=0.4)
    ring = np.nonzero(cv2.dilate(mask, None, iterations=3) - mask)
    reach = 1.5 * np.sqrt(mask.sum()) + 12
    angles = rng.uniform(0, 2 * np.pi, 12)
    shifts = (np.column_stack([np.cos(angles), np.sin(angles)]) * reach * rng.uniform(0.7, 1.5, (12, 1))).astype(int)
    padded = int(2 * reach)
    canvas = cv2.copyMakeBorder(host.pixels, padded, padded, padded, padded, cv2.BORDER_REFLECT)
    patches = [canvas[padded + dy :, padded + dx :][: host.shape[0], : host.shape[1]] for dy, dx in shifts]
    pixels = min(patches, key=lambda patch: np.abs(patch[ring].astype(int) - host.pixels[ring]).sum())
    if rng.random() < 0.6:  # a healing brush keeps the patch's texture and the surroundings' tone
        gap = cv2.addWeighted(host.pixels, 0.5, pixels, -0.5, 128)
        pixels = to_uint8(pixels + 2 * (_diffuse(cv2.blur(gap, (3, 3)), mask) - np.float32(128)))
    return pixels, feather(mask, rng, soft=0.7)


def retouch(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    pixels = host.pixels
    match rng.integers(5):
        case 0:
            pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(1, 3))
        case 1:
            pixels = cv2.medianBlur(pixels, int(rng.choice([3, 5])))
        case 2:
            pixels = cv2.bilateralFilter(pixels, 7, rng.uniform(25, 70), 3)
        case 3:
            pixels = _warp(pixels, rng.uniform(3, 8), rng)
        case _:
            pixels = regrade(sharpen(pixels, 1, rng.uniform(0, 1.5)), 2.5, rng)
    return pixels, feather(select(host, _share(rng, 0.01, 0.2), rng, objects=0.5), rng, soft=0.5)


def regenerate(host: Scene, donors: Donors, rng: np.random.Generator) -> Layer:
    """Imitate generative fill: the right colours and rough shapes, drawn small and enlarged, without the grain."""
    mask = select(host, _share(rng, 0.015, 0.6), rng, objects=0.8)
    height, width = host.shape
    pixels = _warp(host.pixels, rng.uniform(1, 7), rng)
    if rng.random() < 0.35:  # other detail on the same tones
        other = donors().pixels
        detail = other.astype(np.float32) - cv2.blur(other, (25, 25))
        pixels = to_uint8(cv2.blur(pixels, (15, 15)) + rng.uniform(0.4, 1) * detail)
    shrink = rng.uniform(1.4, 4)
    small = cv2.resize(pixels, (int(width / shrink) + 1, int(height / shrink) + 1), interpolation=cv2.INTER_AREA)
    pixels = cv2.resize(small, (width, height), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.65:  # learned upsamplers restore crisp edges, though not texture
        pixels = cv2.addWeighted(pixels, 0.4, _steepen(pixels), 0.6, 0)
    pixels = regrade(sharpen(pixels, 0.5 * shrink, rng.uniform(0, 0.8)), 0.25, rng)
    if rng.random() < 0.6:
        pixels = add_grain(pixels, rng.uniform(0.3, 1.3), rng)
    return pixels, feather(mask, rng, soft=0.4)


EDITS: dict[str, Callable[[Scene, Donors, np.random.Generator], Layer]] = {
    "splice": splice,
    "copy-move": copy_move,
    "removal": removal,
    "retouch": retouch,
    "regenerate": regenerate,
}


def _share(rng: np.random.Generator, least: float, most: float) -> float:
    return least * (most / least) ** (rng.random() ** 0.75)


def _move(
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


def _diffuse(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    shrink = max(1.0, np.sqrt(mask.sum() / 1500))  # inpainting is slow, and its result is smooth anyway
    size = (int(mask.shape[1] / shrink) + 1, int(mask.shape[0] / shrink) + 1)
    hole = (cv2.resize(mask * 255, size, interpolation=cv2.INTER_AREA) > 0).astype(np.uint8)
    filled = cv2.inpaint(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), hole, 3, cv2.INPAINT_TELEA)
    return cv2.resize(filled, mask.shape[::-1], interpolation=cv2.INTER_CUBIC)


def _warp(pixels: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    height, width = pixels.shape[:2]
    coarse = rng.normal(0, reach, (height // 28 + 2, width // 28 + 2, 2)).astype(np.float32)
    field = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    y, x = np.indices((height, width), np.float32)
    return cv2.remap(pixels, x + field[..., 0], y + field[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _steepen(pixels: np.ndarray) -> np.ndarray:
    """A shock filter: each pixel moves to the nearer of its neighbourhood's extremes."""
    low, high = cv2.erode(pixels, None), cv2.dilate(pixels, None)
    return cv2.GaussianBlur(np.where(pixels - low < high - pixels, low, high), (3, 3), 0.55)
