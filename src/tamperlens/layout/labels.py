"""What was drawn over a picture to explain it: panel letters, scale bars, arrows, an app's badges."""

import cv2
import numpy as np

_LARGEST = 0.2  # of the picture's shorter side: the thickness of a mark
_MOST = 0.04
"""Of the picture. More of it in pure colours is the picture's own highlights, shadows or stain."""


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
        if cv2.countNonZero(marks) < _MOST * marks.size:
            labels |= marks
    return labels
