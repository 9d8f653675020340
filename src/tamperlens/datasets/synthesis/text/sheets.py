"""Cuts training sheets from a page, gives each a history, and edits most of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from tamperlens.datasets.synthesis.history import sharpen
from tamperlens.datasets.synthesis.text.edits import Sheet, erase, paste, retype
from tamperlens.datasets.synthesis.text.paper import capture, handle, saved

SHAPE = (320, 512)
Origin = Literal["scan", "print", "screen", "photo"]
"""A scan is used as it is, or as paper to capture again. A print is a page that was never on paper."""
_CAPTURED = {"scan": 0.45, "print": 0.6, "screen": 0.0, "photo": 0.0}
_EDITS = {"retype": 0.4, "add": 0.08, "erase": 0.2, "copy": 0.2, "splice": 0.12}


def cut_sheet(page: np.ndarray, origin: Origin, fonts: Sequence[Path], rng: np.random.Generator) -> Sheet:
    captured = rng.random() < _CAPTURED[origin]
    scale = 1.0
    if captured or rng.random() < 0.2:
        scale = min(np.exp(rng.uniform(np.log(400), np.log(1300))) / min(page.shape[:2]), 1.3)
        scale = max(scale, rng.uniform(0.2, 0.5))
    pixels = _window(page, np.ceil(np.divide(SHAPE, scale)).astype(int), rng)
    if scale != 1:
        pixels = cv2.resize(pixels, SHAPE[::-1], interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    if captured:
        pixels = capture(handle(pixels, fonts, rng), rng)
    elif rng.random() < (0.4 if scale != 1 or origin in ("print", "screen") else 0.08):
        pixels = saved(pixels, rng)
    return Sheet(np.ascontiguousarray(pixels))


def edit_sheet(sheet: Sheet, donor: Sheet, fonts: Sequence[Path], rng: np.random.Generator) -> None:
    for _ in range(min((len(sheet.words) + 1) // 2, int(rng.integers(3, 9)))):
        glyphs = sheet.pick(rng)
        if sheet.mask[glyphs[:, 1] + glyphs[:, 3] // 2, glyphs[:, 0] + glyphs[:, 2] // 2].any():
            continue
        match kind := rng.choice(list(_EDITS), p=list(_EDITS.values())):
            case "retype" | "add":
                retype(sheet, glyphs, fonts, rng, kind == "add")
            case "erase":
                erase(sheet, glyphs, rng)
            case _:
                paste(sheet, glyphs, donor if kind == "splice" and donor.words else sheet, rng)


def pass_on(sheet: Sheet, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and the mask after what may befall any picture. The last JPEG save is left to training."""
    pixels, mask = sheet.pixels, sheet.mask
    if rng.random() < 0.15:
        scale = rng.uniform(0.65, 1.25)
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=int(rng.choice([1, 2, 3])))
        mask = cv2.resize(mask.astype(np.float32), pixels.shape[1::-1]) > 0.5
    if rng.random() < 0.05:
        pixels = sharpen(pixels, rng.uniform(0.7, 1.5), rng.uniform(-1, 1))
    return pixels, mask


def _window(page: np.ndarray, size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The busiest of a few windows, on the page's JPEG grid. A small page is mirrored to fill it."""
    if (short := np.maximum(size - page.shape[:2], 0)).any():
        page = cv2.copyMakeBorder(page, 0, short[0], 0, short[1], cv2.BORDER_REFLECT)
    corners = rng.integers(page.shape[:2] - size + 1, size=(rng.integers(3, 14), 2)) // 8 * 8
    windows = [page[top : top + size[0], left : left + size[1]] for top, left in corners]
    return max(windows, key=lambda window: (np.abs(np.diff(window[::6, ::6, 1].astype(int))) > 40).mean().clip(0, 0.1))
