"""The letters of a page, from its text or from its pixels."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.photo.pdf.page import Glyph, Grid, Page, Rect

_LEAST_CONTRAST = 40
_SIZES = (2.5, 90)
"""The heights of print, in points."""


def extent(glyphs: Iterable[Glyph]) -> Rect:
    return reduce(or_, (glyph.bounds for glyph in glyphs))


def spelt(glyphs: Iterable[Glyph]) -> str:
    return "".join(" " * glyph.starts_word + glyph.text for glyph in glyphs).strip()


def size(glyphs: Sequence[Glyph]) -> float:
    """About the height of a capital."""
    return float(np.percentile([glyph.bounds.height for glyph in glyphs], 80))


def cut(pixels: np.ndarray, grid: Grid, area: Rect) -> np.ndarray:
    x, y, width, height = grid.box(area)
    return pixels[y : y + height, x : x + width]


def difference(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """uint8 (H, W): the largest over the colours."""
    return reduce(cv2.max, cv2.split(cv2.absdiff(one, other)))


def visible(page: Page, glyphs: Sequence[Glyph], before: int | None = None) -> list[Glyph]:
    """Those that show on the finished page, or just before an item is drawn."""
    # Text may lie over hidden text, so each run between two shapes is tried by itself.
    shapes = [index for index, item in enumerate(page.items) if not item.is_text]
    runs = defaultdict(list)
    for glyph in glyphs:
        runs[bisect(shapes, glyph.item)].append(glyph)
    seen = set()
    for run in runs.values():
        grid = Grid.over(extent(run), 4, 2000)
        drawn = set(page.touching(grid.bounds, before))
        shows = difference(page.render(grid, drawn), page.render(grid, drawn - {glyph.item for glyph in run}))
        parts = (cut(shows, grid, glyph.bounds) > _LEAST_CONTRAST for glyph in run)
        seen |= {glyph for glyph, part in zip(run, parts, strict=True) if part.sum() > 0.12 * part.size}
    return [glyph for glyph in glyphs if glyph in seen]


class Ink(NamedTuple):
    """What stands out from a plain ground."""

    strength: np.ndarray
    """float32 (H, W): 0 on the ground, about 1 in a stroke."""
    ground: np.ndarray
    colour: np.ndarray

    @classmethod
    def within(cls, pixels: np.ndarray, inside: np.ndarray) -> Ink | None:
        """The colours are those `inside` a mask. None if that part is blank, or has no plain ground."""
        ground = np.median(pixels[inside], axis=0)
        distance = difference(pixels, np.full_like(pixels, ground))
        values = distance[inside]
        threshold = cv2.threshold(values, 0, 255, cv2.THRESH_OTSU)[0]
        if values.max() < _LEAST_CONTRAST or values.min() == values.max():
            return None
        contrast = np.percentile(values[values > threshold], 75)
        if contrast < _LEAST_CONTRAST or np.mean(values < contrast / 4) < 0.5:
            return None
        return cls(distance / np.float32(contrast), ground, np.median(pixels[inside & (distance >= contrast)], axis=0))

    @property
    def is_on_paper(self) -> bool:
        return bool(self.ground.min() > 150)

    def glyphs(self, grid: Grid, strength: float = 0.5) -> list[Glyph]:
        """The marks that have thin strokes and the size of a letter, or of several that touch; from left to right."""
        inked = (self.strength > strength).view(np.uint8)
        _, labels, boxes, _ = cv2.connectedComponentsWithStats(inked)
        depth = cv2.distanceTransform(inked, cv2.DIST_L2, 3)
        found = []
        for label, (x, y, width, height, area) in enumerate(boxes.tolist()[1:], 1):
            bounds, window = grid.rect((x, y, width, height)), np.s_[y : y + height, x : x + width]
            whole = x > 0 and y > 0 and x + width < grid.width and y + height < grid.height
            if whole and height >= 5 and _SIZES[0] < bounds.height < _SIZES[1] and width < 8 * height:
                stroke = 2 * depth[window][labels[window] == label].max() - 1
                if stroke < 0.52 * height and area > 0.14 * width * height:
                    found.append(Glyph("", bounds))
        return sorted(found, key=lambda glyph: glyph.bounds.left)

    def shape(self, grid: Grid, glyph: Glyph) -> np.ndarray:
        """A unit vector: the product of two is their correlation."""
        small = cv2.resize(cut(self.strength, grid, glyph.bounds).clip(0, 1), (8, 12), interpolation=cv2.INTER_AREA)
        centred = small.ravel() - 0.5
        return centred / max(np.linalg.norm(centred), 1e-6)


def in_lines(glyphs: Sequence[Glyph]) -> list[Glyph]:
    """Those that stand in a row of three or more, close together and level at the top or the foot."""
    from scipy.sparse.csgraph import connected_components

    if len(glyphs) < 3:
        return []
    left, top, right, bottom = np.float32([glyph.bounds for glyph in glyphs]).T
    height = bottom - top
    tallest = np.maximum.outer(height, height)
    gap = np.maximum.outer(left, left) - np.minimum.outer(right, right)
    level = np.minimum(abs(np.subtract.outer(top, top)), abs(np.subtract.outer(bottom, bottom))) < 0.13 * tallest
    alike = np.minimum.outer(height, height) > 0.6 * tallest
    rows = connected_components(level & alike & (gap < 1.3 * tallest) & (gap > -0.2 * tallest))[1]
    letters = np.bincount(rows, np.maximum(1, (right - left) // height))
    return [glyph for glyph, row in zip(glyphs, rows, strict=True) if letters[row] >= 3 and sum(rows == row) > 1]
