"""What was drawn over a picture to explain it: panel letters, scale bars, arrows, an app's badges."""

import cv2
import numpy as np

_LARGEST = 0.2  # of the picture's shorter side: the thickness of a mark
_GRID, _MOST = 16, 0.18
"""Marks in more of a grid's squares are the picture's own highlights, shadows or stain."""
_LEAST_DENSITY = 14  # of 255; less is a speck
_CORNER = 0.25  # of each side


def find_labels(pixels: np.ndarray) -> np.ndarray:
    """uint8 (H, W), 255 on the sharp outlines of small marks in white, black or a pure colour."""
    channels = cv2.split(pixels)
    low, high = (join(join(*channels[:2]), channels[2]) for join in (cv2.min, cv2.max))
    side = int(_LARGEST * min(low.shape)) | 1
    labels = np.zeros_like(low)
    for purity, least, contrast in ((low, 230, 25), (~high, 215, 50), (high - low, 170, 70)):
        rise = cv2.morphologyEx(purity, cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8))
        step = purity - cv2.erode(purity, np.ones((5, 5), np.uint8))
        marks = cv2.inRange(purity, least, 255) & cv2.inRange(cv2.min(rise, step), contrast, 255)
        marks &= cv2.compare(step, cv2.convertScaleAbs(rise, alpha=0.7), cv2.CMP_GE)
        marks &= cv2.inRange(cv2.blur(marks, (15, 15)), _LEAST_DENSITY, 255)
        spread = cv2.resize(np.float32(marks), (_GRID, _GRID), interpolation=cv2.INTER_AREA) > 0
        labels |= marks if spread.mean() < _MOST else in_corners(marks)
    return labels


def in_corners(marks: np.ndarray) -> np.ndarray:
    kept, (top, left) = marks.copy(), (round(_CORNER * side) for side in marks.shape)
    kept[top : len(kept) - top] = kept[:, left : kept.shape[1] - left] = 0
    return kept
