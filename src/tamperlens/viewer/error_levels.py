"""Error level analysis. It is shown because people look for it; no model reads it."""

import cv2
import numpy as np

QUALITY = 90
GAIN = 20
_TILE = 2048  # a multiple of 8, which keeps the file's own block grid


def error_levels(stored: np.ndarray) -> np.ndarray:
    """uint8 (H, W, 3): how far one more JPEG save moves each value of uint8 (H, W, 3) RGB, times a fixed gain."""
    settings = [
        *(cv2.IMWRITE_JPEG_QUALITY, QUALITY),
        *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
    ]
    levels = np.empty_like(stored)
    for top in range(0, stored.shape[0], _TILE):
        for left in range(0, stored.shape[1], _TILE):
            window = np.s_[top : top + _TILE, left : left + _TILE]
            tile = cv2.cvtColor(stored[window], cv2.COLOR_RGB2BGR)
            saved = cv2.imdecode(cv2.imencode(".jpg", tile, settings)[1], cv2.IMREAD_COLOR)
            levels[window] = cv2.convertScaleAbs(cv2.absdiff(tile, saved), alpha=GAIN)[..., ::-1]
    return levels
