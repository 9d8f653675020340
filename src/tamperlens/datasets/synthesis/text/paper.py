"""What happens to an honest page: pens, stamps, folds and fading, then a scanner or a phone."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from tamperlens.datasets.synthesis.history import add_grain, encode, reopen, sharpen, to_uint8
from tamperlens.datasets.synthesis.text.typesetting import random_text, typeset

_INKS = np.float32([(30, 50, 170), (20, 20, 30), (190, 40, 50), (90, 60, 160), (110, 110, 115)])


def clouds(shape: tuple[int, ...], cell: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth float32 (H, W) noise of about unit spread, whose blots are `cell` pixels wide."""
    coarse = rng.standard_normal((int(shape[0] / cell) + 2, int(shape[1] / cell) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def handle(pixels: np.ndarray, fonts: Sequence[Path], rng: np.random.Generator) -> np.ndarray:
    """Returns float32 pixels."""
    shape, page = pixels.shape[:2], pixels.astype(np.float32)
    if rng.random() < 0.6:  # uneven toner, and thermal print that fades in patches or in streaks
        fading = rng.uniform(0, 0.2) * clouds(shape, rng.uniform(1.2, 3), rng) + rng.uniform(0, 0.45)
        fading += rng.uniform(0, 0.2) * clouds(shape, rng.uniform(30, 200), rng)
        fading += rng.choice([0, 0, 0.2]) * clouds((1, shape[1]), rng.uniform(2, 12), rng)
        page += np.clip(fading, 0, 0.9)[..., None] * (255 - page)
    if rng.random() < 0.15:  # the back shows through
        page -= rng.uniform(0.03, 0.15) * (255 - cv2.GaussianBlur(page[::-1, ::-1], (0, 0), 1.5))
    for mark in (_pen, _pen, _stamp):
        if rng.random() < 0.2:
            opacity = mark(shape, fonts, rng) * np.clip(rng.uniform(0.6, 1.1) + 0.2 * clouds(shape, 3, rng), 0, 1)
            page *= 1 - opacity[..., None] * (1 - rng.choice(_INKS) / 255)
    if rng.random() < 0.25:  # a fold: a line, and a shadow on one side of it
        rows, columns = np.float32(np.indices(shape)) - np.float32(rng.random(2) * shape)[:, None, None]
        angle = float(rng.choice([0, np.pi / 2]) + rng.normal(0, 0.2))
        across = rows * np.float32(np.cos(angle)) + columns * np.float32(np.sin(angle)) + 2 * clouds(shape, 60, rng)
        page *= (1 - rng.uniform(0.05, 0.3) * np.exp(-np.abs(across) / np.where(across > 0, 1, 20)))[..., None]
    return page


def capture(page: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """float32 pixels as a scanner or a phone gives them, usually with a JPEG save."""
    shape, phone = page.shape[:2], rng.random() < 0.45
    turn = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), rng.normal(0, 1.5 if phone else 0.5), 1)
    page = cv2.warpAffine(page, turn, shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    level = rng.uniform(0.55, 0.95) if phone else rng.uniform(0.88, 1.04)
    light = level + (0.04 if phone else 0.008) * clouds(shape, rng.uniform(80, 400), rng)
    light += rng.uniform(0, 0.012) * clouds(shape, rng.uniform(2, 8), rng)
    black, tint = rng.uniform(0, 50), np.float32(1 + rng.normal(0, 0.03 if phone else 0.008, 3))
    page = cv2.GaussianBlur((black + page * (1 - black / 255)) * light[..., None] * tint, (0, 0), rng.uniform(0.3, 1.1))
    if rng.random() < 0.3:  # a scanner's three lines of sensors lie apart
        page[1:, :, 0] += rng.uniform(0.1, 0.5) * (page[:-1, :, 0] - page[1:, :, 0])
    pixels = add_grain(page, float(np.exp(rng.uniform(-0.5, 1.6))), rng)
    if phone and rng.random() < 0.4:
        pixels = cv2.bilateralFilter(pixels, 5, rng.uniform(6, 25), 2)
    if rng.random() < 0.45:
        pixels = sharpen(pixels, rng.uniform(0.7, 2), rng.uniform(0.3, 1.5))
    if rng.random() < 0.3:  # the paper is whitened, wholly or in patches
        low, high = rng.uniform(0, 70), np.median(pixels[::8, ::8]) * rng.uniform(0.85, 1.02)
        pixels = cv2.LUT(pixels, to_uint8((np.arange(256) - low) * 255 / max(high - low, 60)))
    if rng.random() < 0.3:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return saved(pixels, rng) if rng.random() < 0.75 else pixels


def saved(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return reopen(encode(pixels, "JPEG", quality=int(rng.integers(50, 97)), subsampling=int(rng.choice([0, 2, 2]))))


def _pen(shape: tuple[int, ...], _: Sequence[Path], rng: np.random.Generator) -> np.ndarray:
    """A scrawl, a tick or a ring."""
    turns, reach = int(rng.integers(3, 20)), rng.uniform(5, 30)
    points = rng.normal(0, 1, (turns, 2)) + np.outer(range(turns), (0.6, 0))
    if rng.random() < 0.3:
        points = np.column_stack([3 * np.cos(range(8)), 1.5 * np.sin(range(8))]) + rng.normal(0, 0.2, (8, 2))
    points = cv2.resize(rng.random(2) * shape[::-1] + reach * points, (2, 160), interpolation=cv2.INTER_CUBIC)
    line = np.zeros(shape, np.uint8)
    cv2.polylines(line, [(16 * points).astype(np.int32)], False, 255, int(rng.integers(1, 4)), cv2.LINE_AA, 4)
    return line / np.float32(255)


def _stamp(shape: tuple[int, ...], fonts: Sequence[Path], rng: np.random.Generator) -> np.ndarray:
    face = typeset(
        random_text(int(rng.integers(4, 11)), rng), fonts[int(rng.integers(len(fonts)))], int(rng.integers(14, 50))
    )
    if rng.random() < 0.5:
        face = np.pad(np.pad(face, 8), 3, constant_values=1)
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 12), 1)
    turn[:, 2] = 0.7 * rng.random(2) * shape[::-1]
    return cv2.warpAffine(face, turn, shape[::-1])
