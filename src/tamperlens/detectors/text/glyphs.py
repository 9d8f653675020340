"""Finds glyphs and words without reading them, dark on light or light on dark."""

import cv2
import numpy as np

_LEAST_CONTRAST = 20
_LOWEST, _HIGHEST = 6, 160  # of a glyph, in pixels

Window = tuple[slice, slice]


def ink_of(grey: np.ndarray, step: int = 8) -> np.ndarray:
    """uint8 0 or 1: what differs from the ground by 40% of the strongest stroke nearby.

    The ground is the median over 11 × 11 cells of `step` pixels.
    """
    size = grey.shape[::-1]
    ground = cv2.medianBlur(np.ascontiguousarray(grey[::step, ::step]), 11)
    contrast = cv2.absdiff(grey, cv2.resize(ground, size))
    strongest = cv2.dilate(np.ascontiguousarray(contrast[::2, ::2]), np.ones((2 * step + 1,) * 2, np.uint8))
    level = cv2.resize(np.maximum(strongest // 5 * 2, _LEAST_CONTRAST), size, interpolation=cv2.INTER_NEAREST)
    return (contrast > level).view(np.uint8)


def find_glyphs(ink: np.ndarray) -> np.ndarray:
    """int32 (n, 4): x, y, width and height of each blot that could be a glyph, or a few that touch."""
    whole = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((3, 1)))  # thermal print breaks its strokes
    stats = cv2.connectedComponentsWithStats(whole)[2][1:]
    width, height, area = stats[:, 2:].T
    return stats[(height >= _LOWEST) & (height <= _HIGHEST) & (width <= 4 * height) & (area >= 1.5 * height), :4]


def find_words(glyphs: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """The glyphs in groups, each from left to right. A gap of the glyphs' height parts two words; a comma does not."""
    bands = np.zeros((shape[0] // 2 + 1, shape[1] // 2 + 1), np.uint8)
    for x, y, width, height in (glyphs // 2).tolist():
        reach = round(0.45 * height)
        bands[y + height // 3 : y + 2 * height // 3 + 1, max(0, x - reach) : x + width + reach + 1] = 1
    glyphs = glyphs[np.argsort(glyphs[:, 0])]
    labels = cv2.connectedComponents(bands)[1][glyphs[:, 1] // 2 + glyphs[:, 3] // 4, glyphs[:, 0] // 2]
    order = np.argsort(labels, kind="stable")
    return np.split(glyphs[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(glyphs) else []


def window_of(boxes: np.ndarray, margin: int = 0) -> Window:
    """The rows and columns that hold all the boxes."""
    left, top = np.maximum(boxes[:, :2].min(0) - margin, 0).tolist()
    right, bottom = ((boxes[:, :2] + boxes[:, 2:]).max(0) + margin).tolist()
    return slice(top, bottom), slice(left, right)
