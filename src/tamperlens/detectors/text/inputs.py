"""What the text network reads."""

import cv2
import numpy as np

GRAPH_FILE = "text.onnx"
STRIDE = 32
"""The network's height and width are multiples of this."""
_OFFSETS = np.arange(256) - 128
_COMPAND = np.uint8(128 + np.rint(25 * np.sign(_OFFSETS) * np.log1p(np.abs(_OFFSETS))))


def planes_of(pixels: np.ndarray) -> np.ndarray:
    """uint8 (H, W, 4): luma, its fine detail and the two chromas. Faint detail and colour are stretched."""
    luma, red, blue = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
    detail = cv2.Laplacian(luma, cv2.CV_8U, delta=128)
    return cv2.merge([luma, *(cv2.LUT(plane, _COMPAND) for plane in (detail, red, blue))])
