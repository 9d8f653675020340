"""Drawn receipts and screens: hard authentic cases, since their glyphs repeat and their panels have hard edges."""

import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tamperlens.datasets.synthesis.history import to_uint8
from tamperlens.datasets.synthesis.sources import Scene, cut


def draw_receipt(shape: tuple[int, int], rng: np.random.Generator) -> Scene:
    page = Image.new("RGB", shape[::-1], _grey(rng, 215, 256))
    _write(page, int(rng.integers(9, 30)), _grey(rng, 0, 110), rng)
    return Scene(_scan(_handled(np.array(page), rng), rng), [])


def draw_screen(shape: tuple[int, int], photo: Scene, rng: np.random.Generator) -> Scene:
    """Panels, text, buttons and pictures, perhaps shrunk. A picture that a page shows is no edit of the screenshot."""
    zoom = rng.choice([1, rng.uniform(1, 2.5)])
    height, width = round(shape[0] * zoom), round(shape[1] * zoom)
    paper, ink = ((10, 60), (170, 256)) if rng.random() < 0.35 else ((225, 270), (0, 110))
    page = Image.new("RGB", (width, height), _grey(rng, *paper))
    if rng.random() < 0.15:  # a desktop's wallpaper
        page = Image.fromarray(cut(photo, (height, width), rng, 0).pixels)
    for _ in range(rng.integers(2, 6)):
        size = (rng.uniform(0.15, 1.1, 2) * (width, height)).astype(int).tolist()
        panel = Image.new("RGB", size, _grey(rng, *paper) if rng.random() < 0.8 else _colour(rng))
        _write(panel, int(rng.integers(10, 26)), _grey(rng, *ink) if rng.random() < 0.8 else _colour(rng), rng)
        page.paste(panel, _corner(page, size, rng))
    pen = ImageDraw.Draw(page)
    for _ in range(rng.integers(8)):
        size = rng.integers(12, (160, 50)).tolist()
        x, y = _corner(page, size, rng)
        pen.rounded_rectangle((x, y, x + size[0], y + size[1]), int(rng.integers(12)), _colour(rng), _grey(rng, *ink))
    for _ in range(rng.integers(4)):
        size = (8 + np.exp(rng.uniform(-2.8, -0.5) + rng.normal(0, 0.15, 2)) * (width, height)).astype(int).tolist()
        outline = Image.new("L", size)
        ImageDraw.Draw(outline).rounded_rectangle((0, 0, *size), int(rng.choice([0, 0, 8, min(size) // 3])), 255)
        page.paste(Image.fromarray(cut(photo, (size[1], size[0]), rng, 0).pixels), _corner(page, size, rng), outline)
    return Scene(cv2.resize(np.asarray(page), shape[::-1], interpolation=cv2.INTER_AREA), [])


def _write(page: Image.Image, size: int, ink: tuple[int, ...], rng: np.random.Generator) -> None:
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(size)
    alphabets = [list(string.ascii_uppercase), list(string.ascii_lowercase), list("0000.123456789"), list("-")]
    words = ["".join(rng.choice(alphabets[rng.integers(4)], rng.integers(2, 10))) for _ in range(12)]
    columns = np.sort(rng.integers(0, page.width, 3))
    for top in range(int(rng.integers(page.height // 4 + 1)), page.height, int(size * rng.uniform(1.2, 2.2))):
        for left in columns[rng.random(3) < 0.6].tolist():
            pen.text((left, top), " ".join(rng.choice(words, rng.integers(1, 3))), fill=ink, font=font)


def _corner(page: Image.Image, size: list[int], rng: np.random.Generator) -> tuple[int, int]:
    x, y = rng.integers(np.maximum(1, np.subtract(page.size, size))).tolist()
    return x, y


def _colour(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(rng.integers(30, 256, 3).tolist())


def _grey(rng: np.random.Generator, low: int, high: int) -> tuple[int, ...]:
    return tuple(np.clip(rng.integers(low, high) + rng.integers(-5, 6, 3), 0, 255).tolist())


def _handled(page: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What paper meets before it is scanned: faded print, stains, pen marks, punched holes and folded corners."""
    size = np.array(page.shape[1::-1])
    for tone, strength in ((int(page.max()), 0.9), (120, 0.3)):
        if rng.random() < 0.5:
            blots = cv2.resize(rng.normal(-0.6, 1, rng.integers(3, 9, 2).tolist()), size, interpolation=cv2.INTER_CUBIC)
            page = to_uint8(page + strength * np.clip(rng.uniform(1, 8) * blots, 0, 1)[..., None] * (tone - 1.0 * page))
    for _ in range(rng.integers(4)):
        turns, reach = int(rng.integers(3, 24)), rng.uniform(4, 14) if rng.random() < 0.7 else rng.uniform(14, 40)
        points = rng.random(2) * size + reach * (rng.normal(0, 1, (turns, 2)) + np.outer(range(turns), (0.5, 0)))
        stroke = cv2.resize(points, (2, 8 * turns), interpolation=cv2.INTER_CUBIC).astype(np.int32)
        ink = _colour(rng) if rng.random() < 0.6 else _grey(rng, 0, 170)
        cv2.polylines(page, [stroke], False, ink, int(rng.integers(1, 4)), cv2.LINE_AA)
    if rng.random() < 0.2:
        cv2.circle(page, (rng.random(2) * size).astype(int), int(rng.integers(6, 30)), _grey(rng, 0, 60), -1)
    for _ in range(rng.integers(3)):
        corner = rng.integers(2, size=2)
        legs = np.diag(np.exp(rng.uniform(-4, 0, 2)) * (1 - 2 * corner))
        wedge = ((corner + np.vstack([(0, 0), legs])) * size).astype(np.int32)
        cv2.fillPoly(page, [wedge], _grey(rng, 0, 240) if rng.random() < 0.7 else _colour(rng), cv2.LINE_AA)
    return page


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
