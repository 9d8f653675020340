"""Typed words, and the marks that photographers and cameras put on an honest photo's edge."""

import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tamperlens.datasets.synthesis.history import to_uint8

_ALPHABETS = (string.ascii_uppercase, string.ascii_lowercase + " ", string.ascii_letters + " ", "0123456789.,/ ")


def lettering(
    shape: tuple[int, int], centre: np.ndarray, size: float, tilt: float, rng: np.random.Generator
) -> np.ndarray:
    """The float32 opacity of a few words. `centre` and `size` are shares of the frame; `tilt` spreads their angle."""
    words = "".join(rng.choice(list(_ALPHABETS[rng.integers(len(_ALPHABETS))]), rng.integers(3, 14)))
    height, middle = max(8, int(size * min(shape))), centre * shape[::-1]
    page, font = Image.new("L", shape[::-1]), ImageFont.load_default(height)
    bold = rng.choice([0, 0, height / 25])
    ImageDraw.Draw(page).text(tuple(middle), words, 255, font, "mm", stroke_width=bold, stroke_fill=255)
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, tilt), 1)[:, :2]
    linear = linear @ [[rng.uniform(0.75, 1.2), rng.choice([0, 0, -0.25])], [0, 1]]
    slanted = cv2.warpAffine(np.asarray(page), np.column_stack([linear, middle - linear @ middle]), shape[::-1])
    return slanted / np.float32(255)


def sign(pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Perhaps a credit or a date by the edge, and perhaps a frame or bars. Neither is an edit."""
    height, width = mask.shape
    if rng.random() < 0.07:
        centre = np.array([rng.choice([0.14, 0.5, 0.86], p=[0.3, 0.1, 0.6]), rng.choice([0.05, 0.94], p=[0.15, 0.85])])
        ink = lettering((height, width), centre + rng.normal(0, (0.03, 0.015)), rng.uniform(0.025, 0.07), 0, rng)
        colour = np.array([(255, 255, 255), (255, 255, 255), (10, 10, 10), (255, 150, 30)][rng.integers(4)])
        pixels = to_uint8(pixels + rng.uniform(0.4, 1) * ink[..., None] * (colour - pixels).astype(np.float32))
    if rng.random() < 0.05:
        rows, columns = (np.exp(rng.uniform(-5, -2.2)) * height * rng.choice([(1, 1), (1, 1), (1, 0), (0, 1)])).astype(
            int
        )
        inside = np.zeros_like(mask)
        inside[rows : height - rows, columns : width - columns] = True
        colour = np.array([(0, 0, 0), (255, 255, 255), rng.integers(256, size=3)][rng.choice(3, p=[0.45, 0.45, 0.1])])
        pixels, mask = np.where(inside[..., None], pixels, to_uint8(colour)), mask & inside
    return pixels, mask
