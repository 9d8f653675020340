"""Whether a picture holds text, and where. It is cheap, since every photo pays for it."""

import cv2
import numpy as np

from tamperlens.detectors.text.glyphs import find_glyphs, ink_of

_PIXELS = 2_000_000  # about as many are looked at
_LEAST_GLYPHS = 12
_MOST_ROUGH = 0.25
"""How much the ground around a glyph may vary, as a share of the glyph's contrast."""


def find_text(pixels: np.ndarray) -> np.ndarray:
    """The boxes (n, 4) of the glyphs on plain ground; none unless they make several lines, as a credit does not."""
    step = max(1, round((pixels[..., 0].size / _PIXELS) ** 0.5))
    grey = np.ascontiguousarray(pixels[::step, ::step, 1])
    ink = ink_of(grey)
    glyphs = _on_plain_ground(find_glyphs(ink), grey, ink)
    if len(glyphs) >= _LEAST_GLYPHS:
        for boxes in (glyphs, glyphs[:, [1, 0, 3, 2]]):  # upright, or on its side
            lined = _in_line(boxes)
            if lined.sum() >= _LEAST_GLYPHS and np.ptp(boxes[lined, 1]) > 3 * np.median(boxes[lined, 3]):
                return step * glyphs
    return glyphs[:0]


def _on_plain_ground(glyphs: np.ndarray, grey: np.ndarray, ink: np.ndarray) -> np.ndarray:
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, None)
    ground = 1 - cv2.dilate(ink, None, iterations=2)
    first = np.maximum(glyphs[:, :2] - glyphs[:, 3:], 0)
    (left, top), (right, bottom) = (
        first.T,
        np.minimum(glyphs[:, :2] + glyphs[:, 2:] + glyphs[:, 3:], grey.shape[::-1]).T,
    )
    sums = (cv2.integral(plane) for plane in (edges * ground, ground, edges * ink, ink))
    rough, blank, contrast, inked = (s[bottom, right] - s[top, right] - s[bottom, left] + s[top, left] for s in sums)
    return glyphs[(blank > inked / 2) & (rough / (blank + 1) < _MOST_ROUGH * contrast / (inked + 1))]


def _in_line(boxes: np.ndarray) -> np.ndarray:
    """Which have a neighbour of about their height on each side, on their own baseline."""
    from scipy.spatial import KDTree  # slow to import, and most photos never come here

    x, y, width, height = boxes.T
    tree, sides = KDTree(np.column_stack([x + width / 2, 4 * (y + height)])), []
    for side in (-1, 1):
        other = tree.query(np.column_stack([x + width / 2 + side * (width + 0.2 * height), 4 * (y + height)]))[1]
        reach = side * (x[other] - x)
        level = np.abs(y[other] + height[other] - y - height) <= 0.12 * height
        sides.append(level & (reach > 0) & (reach < 1.5 * height) & (np.abs(np.log(height[other] / height)) < 0.4))
    return sides[0] & sides[1]
