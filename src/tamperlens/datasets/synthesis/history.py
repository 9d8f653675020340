"""What happens to a picture before and after the edit. None of it knows whether there was one."""

import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

_PHOTOSHOP_TABLES = ["low", "medium", "high", "maximum", "web_medium", "web_high", "web_very_high"]


def to_uint8(pixels: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(pixels), 0, 255).astype(np.uint8)


def sharpen(pixels: np.ndarray, sigma: float, amount: float) -> np.ndarray:
    return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), sigma), -amount, 0)


def add_grain(pixels: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    grain = rng.standard_normal((*pixels.shape[:2], rng.choice([1, 3])), np.float32)
    if rng.random() < 0.6:  # demosaicing spreads a sensor's noise over its neighbours
        grain = 1.8 * cv2.GaussianBlur(grain, (3, 3), 0.6).reshape(grain.shape)
    return to_uint8(pixels + sigma * grain)


def regrade(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """A random gamma, gain and white balance."""
    gains = np.exp(strength * (rng.normal(0, 0.15) + rng.normal(0, 0.05, 3)))
    curve = 255 * gains * np.linspace(0, 1, 256)[:, None] ** np.exp(strength * rng.normal(0, 0.2))
    return cv2.LUT(pixels, to_uint8(curve)[None])


def demosaic(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a sensor gives it: one noisy colour at each pixel, and the other two interpolated."""
    raw = pixels[..., 1].astype(np.float32)
    raw[::2, ::2], raw[1::2, 1::2] = pixels[::2, ::2, 0], pixels[1::2, 1::2, 2]
    raw += rng.standard_normal(raw.shape, np.float32) * rng.uniform(0.03, 0.3) * np.sqrt(raw + rng.uniform(10, 150))
    return cv2.cvtColor(to_uint8(raw), cv2.COLOR_BayerRGGB2RGB_EA)


def develop(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another camera's look, then perhaps its JPEG save."""
    if rng.random() < 0.4:
        pixels = regrade(pixels, 1, rng)
    if rng.random() < 0.1:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1))
    if (sensor := rng.random()) < 0.1:
        pixels = demosaic(pixels, rng)
    elif sensor < 0.4:
        pixels = add_grain(pixels, np.exp(rng.uniform(-0.8, 1.3)), rng)
    if rng.random() < 0.06:  # a phone's noise reduction
        pixels = cv2.bilateralFilter(pixels, 5, rng.uniform(6, 25), 2)
    if rng.random() < 0.04:
        pixels = _saturate(pixels, 0)
    if rng.random() < 0.2:
        pixels = sharpen(pixels, rng.uniform(0.6, 1.5), rng.uniform(0.3, 1.2))
    return reopen(_jpeg(pixels, rng, first=True)) if rng.random() < 0.58 else pixels


def working_shape(shape: tuple[int, int], rng: np.random.Generator) -> tuple[tuple[int, int], tuple[int, int]]:
    """The size at which a picture is edited, and the rows and columns that are then cropped from its top and left.

    Usually it is published as it is. A crop leaves its earlier JPEG grid off the new one.
    """
    scale = rng.uniform(0.8, 1.6) if rng.random() < 0.33 else 1
    top, left = rng.integers(8, size=2).tolist() if rng.random() < 0.25 else (0, 0)
    return (round(shape[0] * scale) + top, round(shape[1] * scale) + left), (top, left)


def publish(
    pixels: np.ndarray, mask: np.ndarray, shape: tuple[int, int], crop: tuple[int, int], rng: np.random.Generator
) -> tuple[bytes, str, np.ndarray]:
    """Crop, resize to `shape` and save. Returns the file, its suffix, and the mask at that size."""
    size = shape[::-1]
    if rng.random() < 0.15:  # shared once already
        pixels = reopen(_jpeg(pixels, rng, first=False))
    pixels, mask = (np.ascontiguousarray(layer[crop[0] :, crop[1] :]) for layer in (pixels, mask))
    if rng.random() < 0.12:
        pixels = _filtered(pixels, rng)
    if pixels.shape[:2] != shape:
        pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling(int(rng.integers(1, 4)))))
        mask = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.5
    container = rng.random()
    if container < 0.3:
        return encode(pixels, "PNG", compress_level=1), ".png", mask
    if container < 0.4:
        return encode(pixels, "WEBP", quality=int(rng.integers(65, 93)), method=1), ".webp", mask
    return _jpeg(pixels, rng, first=False), ".jpg", mask


def _filtered(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What an app does to the whole photo."""
    match rng.integers(6):
        case 0:
            return sharpen(pixels, rng.uniform(0.7, 2.5), rng.uniform(-1, 1.5))
        case 1:
            return add_grain(pixels, rng.uniform(1, 5), rng)
        case 2:
            return cv2.medianBlur(pixels, 3) if rng.random() < 0.4 else cv2.bilateralFilter(pixels, 5, 30, 2)
        case 3:
            return _saturate(pixels, rng.choice([0, rng.uniform(0.4, 1.8)]))
        case 4:
            return cv2.addWeighted(pixels, gain := rng.uniform(0.7, 1.5), pixels, 0, 128 * (1 - gain))
        case _:
            return regrade(pixels, 1.5, rng)


def _saturate(pixels: np.ndarray, amount: float) -> np.ndarray:
    grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(pixels, amount, grey, 1 - amount, 0)


def _jpeg(pixels: np.ndarray, rng: np.random.Generator, first: bool) -> bytes:
    subsampling = int(rng.choice([0, 1, 2], p=[0.3, 0.1, 0.6]))
    if rng.random() < (0.12 if first else 0.3):
        return encode(pixels, "JPEG", qtables=str(rng.choice(_PHOTOSHOP_TABLES)), subsampling=subsampling)
    usual = [70, 75, 80, 85, 90, 95] if first else [75, 75, 80, 85, 90, 92, 95, 96, 100]
    quality = rng.choice(usual) if rng.random() < 0.5 else rng.integers(60, 99)
    return encode(pixels, "JPEG", quality=int(quality), subsampling=subsampling)


def encode(pixels: np.ndarray, container: str, **settings: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, container, **settings)
    return file.getvalue()


def reopen(data: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(data)))
