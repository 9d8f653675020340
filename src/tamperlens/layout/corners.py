"""Fills the corners that an app rounded off. The network would spend its attention on them, and miss edits."""

import cv2
import numpy as np

_LONGEST = 24  # pixels of ground along a corner's diagonal
_SAME = 12  # grey levels


def fill_corners(pixels: np.ndarray) -> None:
    """In place, if all four corners of an (H, W, 3) picture show one colour, about equally far in."""
    views = pixels, pixels[::-1], pixels[:, ::-1], pixels[::-1, ::-1]
    steps = np.arange(min(_LONGEST, 1 + min(pixels.shape[:2]) // 16))
    diagonals = np.array([view[steps, steps].mean(1) for view in views])
    is_ground = np.abs(diagonals - np.median(diagonals[:, 0])) < _SAME
    _, short, long, _ = sorted(is_ground.cumprod(1).sum(1).tolist())  # a photo may itself have the ground's colour
    if not is_ground[:, 0].all() or short == len(steps) or (long - short > 2 and long < len(steps)):
        return
    radius = round((short + 1.5) / (1 - 0.5**0.5))
    side = radius + 4
    outside = np.hypot(*np.maximum(0, radius - np.indices((side, side)))) > radius - 1
    for view in views:
        view[:side, :side] = cv2.inpaint(
            np.ascontiguousarray(view[:side, :side]), np.uint8(outside), 3, cv2.INPAINT_TELEA
        )
