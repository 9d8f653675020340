"""Says how a picture was changed between its two uses."""

import cv2
import numpy as np

from tamperlens.archive.reuse.differences import COARSE


def changes(transform: np.ndarray, cropped: bool, colour: str | None, edited: bool) -> tuple[str, ...]:
    """`transform` (3, 3) takes the earlier photo's pixels to the new one's."""
    linear = transform[:2, :2]
    mirrored = np.linalg.det(linear) < 0
    across, down = np.linalg.norm(linear, axis=0)
    turn = round(abs(np.degrees(np.arctan2(-linear[0, 1], linear[1, 1]))))
    scale = (across * down) ** 0.5
    words = {
        "mirrored": mirrored,
        f"turned by {turn}°": turn > 0,
        "cropped": cropped,
        f"resized to {scale:.0%}": abs(scale - 1) > 0.015,
        "stretched": abs(across / down - 1) > 0.02,
        str(colour): colour,
        "with differences": edited,
    }
    return tuple(word for word, applies in words.items() if applies) or ("saved again",)


def recolouring(new: np.ndarray, earlier: np.ndarray, points: np.ndarray) -> str | None:
    """From the pictures of `colours`, at points of the alignment's grid that show the same."""
    x, y = np.minimum(points // COARSE, np.subtract(new.shape[1::-1], 1)).astype(int).T
    now, was = (cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb)[y, x].astype(int) for picture in (new, earlier))
    if np.abs(now[:, 1:] - 128).mean() < 0.6 and np.abs(was[:, 1:] - 128).mean() > 1.5:
        return "made grey"
    lightness, *colour = np.median(np.abs(now - was), axis=0)
    return "recoloured" if max(colour) > 3 else "changed in brightness" if lightness > 7 else None
