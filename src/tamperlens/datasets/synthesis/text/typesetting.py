"""Figures and words in a font, as an editor's text tool draws them."""

import string
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_font = lru_cache(256)(ImageFont.truetype)


def random_text(length: int, rng: np.random.Generator) -> str:
    letters = rng.choice([string.digits, string.ascii_uppercase, string.ascii_lowercase], p=[0.7, 0.18, 0.12])
    text = "".join(rng.choice(list(letters), length))
    return (
        f"{text[:-2]}{rng.choice(['.', ','])}{text[-2:]}"
        if length > 2 and text.isdigit() and rng.random() < 0.7
        else text
    )


def typeset(text: str, font: Path, height: float, smooth: bool = True) -> np.ndarray:
    """The float32 opacity of `text`, cut to its ink. `height` is that of a digit."""
    _, top, _, bottom = _font(font, 100).getbbox("0")
    face = _font(font, max(6, round(100 * height / (bottom - top))))
    left, top, right, bottom = face.getbbox(text)
    page = Image.new("L", (int(right - left) + 8, int(bottom - top) + 8))
    pen = ImageDraw.Draw(page)
    pen.fontmode = "L" if smooth else "1"
    pen.text((4 - left, 4 - top), text, 255, face)
    return np.asarray(page.crop(page.getbbox())) / np.float32(255)
