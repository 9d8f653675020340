"""In a scan or a photo, print and noise make every glyph differ, so a pair that does not was copied.

A render, or a scan with symbol compression, is full of such pairs. So a pair is held against the page's next closest
pairs, and proves something only where those differ plainly. Distances are in pixels: how far, in the mean, the outline
of one glyph lies from the other's.
"""

import cv2
import numpy as np

from tamperlens.detectors.text.glyphs import find_glyphs, ink_of, window_of

_MOST_GLYPHS, _COMPARED = 12_000, 400
_LEAST_HEIGHT, _MOST_FILLED = 9, 0.75  # smaller glyphs, and plain bars, can be equal by chance
_LEAST_OUTLINE = 1000  # the sum of squared slopes, in any direction: blank areas and straight edges are all alike
_SAME, _ALIKE = 0.06, 0.8
"""The distance that a JPEG save leaves between copies, and the most between two prints of one letter."""
_MOST_COPIES, _LEAST_ALIKE = 5, 12
_LEAST_VARIED, _LEAST_RATIO = 0.12, 4
_MARGIN = 0.1  # of the height: a scanning app types its name there


def find_twins(grey: np.ndarray) -> np.ndarray:
    """int (n, 2, 4): the boxes of both glyphs of each pair that a copy explains."""
    ink = ink_of(grey)
    glyphs = find_glyphs(ink)
    smooth = cv2.GaussianBlur(grey, (3, 3), 0)
    pairs = _closest_pairs(glyphs[(glyphs[:, 3] >= _LEAST_HEIGHT) & (glyphs[:, 2] >= 0.3 * glyphs[:, 3])], ink, smooth)
    if len(pairs) < _LEAST_ALIKE:
        return pairs[:0]
    plain, aligned = np.array([_distances(smooth, pair) for pair in pairs]).T
    order = np.argsort(aligned)
    # The glyphs of a copied word share one shift, and count once.
    firsts = np.unique(np.diff(pairs[order, :, :2], axis=1), axis=0, return_index=True)[1]
    closest = np.sort(aligned[order[firsts]])
    if (closest < _ALIKE).sum() < _LEAST_ALIKE or closest[_MOST_COPIES] < _LEAST_VARIED:
        return pairs[:0]
    heights = pairs[..., 1] / len(grey)
    typed_in_margin = (heights < _MARGIN).all(1) | (heights > 1 - _MARGIN).all(1)
    return pairs[(plain < min(_SAME, closest[_MOST_COPIES] / _LEAST_RATIO)) & ~typed_in_margin]


def _closest_pairs(glyphs: np.ndarray, ink: np.ndarray, smooth: np.ndarray) -> np.ndarray:
    """Pairs of equal boxes, by a glimpse of each glyph that is centred and scaled by its moments."""
    from scipy.ndimage import map_coordinates  # slow to import, and most photos never come here

    moments = [cv2.moments(ink[y : y + height, x : x + width]) for x, y, width, height in glyphs[:_MOST_GLYPHS]]
    table = np.float32([[m[name] for name in ("m00", "m10", "m01", "mu20", "mu02")] for m in moments]).reshape(-1, 5)
    shaped = np.flatnonzero(table[:, 0] < _MOST_FILLED * glyphs[:_MOST_GLYPHS, 2:].prod(1))
    if len(shaped) < 2:
        return np.zeros((0, 2, 4), int)
    glyphs, table = glyphs[shaped], table[shaped, 1:] / table[shaped, :1]
    centres, spreads = glyphs[:, :2] + table[:, :2], np.sqrt(table[:, 2:] + 0.25)
    grid = np.mgrid[-1.6:1.6:8j, -1.6:1.6:8j].reshape(2, -1).T
    columns, rows = np.moveaxis(centres[:, None] + spreads[:, None] * grid, 2, 0)
    looks = map_coordinates(smooth, (rows, columns), np.float32, order=1, mode="nearest")
    nearest, gaps = _nearest(np.hstack([looks - 128, 2000 * np.log(spreads / 5)]))
    best = np.argsort(gaps / (looks.std(1) + 1) ** 2)[:_COMPARED]
    one, other = np.unique(np.sort(np.column_stack([best, nearest[best]])), axis=0).T
    pairs = np.stack([glyphs[one], glyphs[one]], 1)
    pairs[:, 1, :2] += np.rint(centres[other] - centres[one]).astype(int)
    return pairs[((pairs[..., :2] > 0) & (pairs[..., :2] + pairs[..., 2:] < smooth.shape[::-1])).all((1, 2))]


def _nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest other, and the square of its distance."""
    norms, nearest = (points**2).sum(1), []
    for first in range(0, len(points), 512):
        squares = norms - 2 * points[first : first + 512] @ points.T
        np.fill_diagonal(squares[:, first:], np.inf)
        nearest += squares.argmin(1).tolist()
    return np.array(nearest), ((points - points[nearest]) ** 2).sum(1)


def _distances(smooth: np.ndarray, pair: np.ndarray) -> tuple[float, float]:
    """As the two lie, and after the best shift by part of a pixel, which is all that parts two glyphs of a render."""
    one, other = (smooth[window_of(box[None], 1)].astype(np.float64) for box in pair)
    slopes, change = np.reshape(np.gradient((one + other) / 2), (2, -1)), (one - other).ravel()
    gram = slopes @ slopes.T
    if np.linalg.eigvalsh(gram)[0] < _LEAST_OUTLINE:
        return np.inf, np.inf
    rest = change - np.linalg.solve(gram, slopes @ change) @ slopes
    return np.sqrt(change @ change / gram.trace()), np.sqrt(rest @ rest / gram.trace())
