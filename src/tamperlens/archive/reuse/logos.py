"""Tells logos, icons and blank sheets, which many files share in all innocence, from photos and pages."""

import cv2
import numpy as np

from tamperlens.archive.reuse.comparison import inkiness, is_busy

_LEAST_PIXELS = 80 * 80
_MOST_MARKS = 60


def is_logo(pixels: np.ndarray) -> bool:
    """A few shapes or words on flat colour. `pixels` is uint8 RGB, a third of a megapixel at most."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if grey.size < _LEAST_PIXELS or min(grey.shape) < 24:
        return True
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    if np.ptp(grey) > 30 and not _is_sharp(grey):
        return False
    edges = (spread > 0.25 * int(spread.max())).view(np.uint8)
    open_ground = cv2.dilate(edges, np.ones((9, 9), np.uint8)) == 0
    levels = np.sort(np.bincount(grey[open_ground & (spread <= 2)], minlength=256))
    if levels[-6:].sum() < 0.8 * open_ground.sum():
        return False
    darker = cv2.adaptiveThreshold(grey, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 15, 8)
    areas = cv2.connectedComponentsWithStats(darker)[2][1:, cv2.CC_STAT_AREA]
    return bool(np.count_nonzero(areas > 5) < _MOST_MARKS)


def is_ornament(pixels: np.ndarray) -> bool:
    """Of a small picture inside a document: a shaded emblem on a plain ground, a banner or a security pattern."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    busy = is_busy(grey)
    if not busy.any():
        return False
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    on_plain_ground = np.mean(np.abs(border - np.median(border)) <= 4) > 0.95 and np.median(border) > 40
    if on_plain_ground and _is_sharp(grey):
        return True
    soft = cv2.blur(grey.astype(np.float32), (7, 7))
    fine = np.abs(cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.9) - soft)[busy]
    coarse = np.abs(soft - cv2.blur(soft, (25, 25)))[busy]
    return bool(np.median(fine) > 0.6 * np.median(coarse) and (grey.mean() > 180 or inkiness(grey, busy) > 0.35))


def _is_sharp(grey: np.ndarray) -> bool:
    """A western blot is a few shapes on a plain ground too, but soft ones."""
    return bool(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max() >= 0.4 * np.ptp(grey))
