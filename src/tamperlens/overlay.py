"""Draws a heat map on one fixed colour scale, so that a faint map looks faint."""

import cv2
import numpy as np

MAP_SIDE = 1536
"""Maps are stored and shown at no more than this."""
FAINT = 0.3
"""The share of the usual tint that a photo gets if it is not accused."""
_FULL_OPACITY = 0.6


def to_levels(heatmap: np.ndarray) -> np.ndarray:
    """Probabilities, 0..1, as uint8 indices into `palette`."""
    return np.rint(np.clip(heatmap, 0, 1) * 255).astype(np.uint8)


def palette() -> np.ndarray:
    """uint8 (256, 4) RGBA: blue through magenta to yellow, clear at the low end.

    The colours (plasma) grow steadily lighter, so their order survives colour blindness and a grey printer.
    """
    levels = np.arange(256, dtype=np.uint8)
    colours = cv2.applyColorMap(levels[:, None], cv2.COLORMAP_PLASMA)[:, 0, ::-1]
    opacity = np.interp(levels / 255, [0.05, 0.6], [0, _FULL_OPACITY])
    return np.column_stack([colours, to_levels(opacity)])


def colourise(heatmap: np.ndarray) -> np.ndarray:
    """(H, W) probabilities as uint8 (H, W, 3) RGB."""
    return palette()[:, :3][to_levels(heatmap)]


def shrink(picture: np.ndarray, max_side: int | None) -> np.ndarray:
    """An (H, W, ...) array with neither side above `max_side`; never enlarged."""
    height, width = picture.shape[:2]
    if max_side is None or max(height, width) <= max_side:
        return picture
    scale = max_side / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    if abs(picture.strides[0]) < abs(picture.strides[1]):  # a turned view: shrink first, then copy
        return _shrink_to(picture.swapaxes(0, 1), size[::-1]).swapaxes(0, 1)
    return _shrink_to(picture, size)


def _shrink_to(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def outlines(mask: np.ndarray) -> list[np.ndarray]:
    """The borders of a bool (H, W) mask, holes included, each as int32 (n, 1, 2) x and y."""
    return list(cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])


def overlay(
    pixels: np.ndarray,
    heatmap: np.ndarray,
    mask: np.ndarray | None = None,
    max_side: int | None = None,
    strength: float = 1,
) -> np.ndarray:
    """uint8 (H, W, 3) RGB tinted by an (H, W) heat map, with a bool (H, W) mask outlined. A new array.

    `strength`, 0..1, fades both.
    """
    photo = np.ascontiguousarray(shrink(pixels, max_side))
    tint = palette()[to_levels(shrink(heatmap, max_side))]
    opacity = tint[..., 3].astype(np.float32) / 255
    picture = cv2.blendLinear(photo, np.ascontiguousarray(tint[..., :3]), 1 - opacity, opacity)
    if mask is not None and mask.any():
        borders = outlines(shrink(mask * np.uint8(255), max_side) > 0)
        width = max(1, round(max(picture.shape) / 700))
        cv2.drawContours(picture, borders, -1, (20, 20, 30), 2 * width, cv2.LINE_AA)
        cv2.drawContours(picture, borders, -1, (255, 255, 255), width, cv2.LINE_AA)
    return cv2.addWeighted(picture, strength, photo, 1 - strength, 0)
