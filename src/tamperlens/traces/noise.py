"""Noise: how much fine grain and detail each cell holds. A paste from another camera, or a smoothed patch, differs."""

import cv2
import numpy as np

from tamperlens.photo.pixels import strips
from tamperlens.traces.cells import CELL, cell_shape, pad_to, pool

CHANNELS = 7
_FINEST = np.array([1, -2, 1], np.float32)
_CHROMA = np.array([[0.5, -1, 0.5]], np.float32)


def noise_trace(pixels: np.ndarray) -> np.ndarray:
    """float32 (7, rows, columns).

    Channels 0 to 2 are the log size of the fine luma, coarse luma and chroma residuals; 3 to 5 are the same less
    the photo's median; 6 is the share of clipped pixels, where no other trace can be trusted.
    """
    maps = np.empty((CHANNELS, *cell_shape(pixels.shape)), np.float32)
    for strip in strips(pixels.shape, 2**20):  # tall, since each is measured with a margin
        top, end = strip.start, strip.stop
        above = min(top, CELL)
        band = _measure(pad_to(pixels[top - above : end + CELL]))
        first, rows = above // CELL, -(-(end - top) // CELL)
        maps[[0, 1, 2, 6], top // CELL : top // CELL + rows] = band[:, first : first + rows]
    maps[:3] = np.log(maps[:3] + 0.5) - 1
    maps[3:6] = maps[:3] - np.median(maps[:3], axis=(1, 2), keepdims=True)
    return maps


def noise_layer(maps: np.ndarray) -> np.ndarray:
    """0..1: how far the grain, for the amount of detail around it, is from the photo's usual."""
    return np.clip(np.abs(cv2.blur(maps[3] - 0.6 * maps[4], (3, 3))) / 1.2, 0, 1)


def _measure(pixels: np.ndarray) -> np.ndarray:
    colour = pixels.astype(np.float32)
    luma = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    fine = cv2.sepFilter2D(luma, -1, _FINEST, _FINEST)
    coarse = cv2.Laplacian(pool(luma, 2), -1)
    chroma = cv2.Laplacian(cv2.transform(colour, _CHROMA), -1)
    clipped = 1 - pool(cv2.inRange(pixels, (1, 1, 1), (254, 254, 254))) / np.float32(255)
    return np.stack([pool(np.abs(fine)), pool(np.abs(coarse), CELL // 2), pool(np.abs(chroma)), clipped])
