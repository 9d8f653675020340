"""Drawn receipts and screens: hard authentic cases, since their glyphs repeat and their panels have hard edges."""

import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tamperlens.datasets.synthesis.sources import Scene


def draw_page(shape: tuple[int, int], rng: np.random.Generator) -> Scene:
    height, width = shape
    screen = rng.random() < 0.35
    page = Image.new("RGB", (width, height), _grey(rng, 215, 256))
    pen = ImageDraw.Draw(page)
    for _ in range(rng.integers(2, 7) if screen else 0):
        x, y = int(rng.integers(width)), int(rng.integers(height))
        corner = (x + int(rng.integers(20, width + 20)), y + int(rng.integers(10, height // 2 + 11)))
        pen.rectangle((x, y, *corner), fill=tuple(rng.integers(120, 256, 3).tolist()))
    size = int(rng.integers(9, 30))
    font, ink = ImageFont.load_default(size), _grey(rng, 0, 110)
    alphabets = [list(string.ascii_uppercase), list(string.ascii_lowercase), list("0000.123456789"), list("-")]
    words = ["".join(rng.choice(alphabets[rng.integers(4)], rng.integers(2, 10))) for _ in range(12)]
    columns = np.sort(rng.integers(0, width, 3))
    for top in range(int(rng.integers(height // 4 + 1)), height, int(size * rng.uniform(1.2, 2.2))):
        for left in columns[rng.random(3) < 0.6].tolist():
            pen.text((left, top), " ".join(rng.choice(words, rng.integers(1, 3))), fill=ink, font=font)
    pixels = np.asarray(page)
    return Scene(pixels if screen else _scan(pixels, rng), [])


def _grey(rng: np.random.Generator, low: int, high: int) -> tuple[int, ...]:
    return tuple(np.clip(rng.integers(low, high) + rng.integers(-5, 6, 3), 0, 255).tolist())


def _scan(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Skew, uneven ink and light, and grain that a scanner's white point may clip away."""
    height, width = pixels.shape[:2]
    skew = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 0.7), 1)
    page = cv2.warpAffine(pixels, skew, (width, height), borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    ink = cv2.resize(rng.uniform(0.6, 1, (height // 3 + 1, width // 3 + 1)).astype(np.float32), (width, height))
    light = cv2.resize(rng.normal(rng.uniform(0, 25), 6, (3, 3)).astype(np.float32), (width, height))
    grain = rng.standard_normal((height, width), np.float32) * rng.uniform(0.5, 4)
    page = cv2.GaussianBlur(255 - (255 - page) * ink[..., None], (0, 0), rng.uniform(0.4, 1.1))
    return np.clip(page + (light + grain)[..., None], 0, 255).astype(np.uint8)
