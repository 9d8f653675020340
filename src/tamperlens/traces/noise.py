"""Noise: how much fine noise and detail each cell holds. A paste from another camera, or a smoothed patch, differs."""

import cv2
import numpy as np

from tamperlens.photo import Photo
from tamperlens.photo.pixels import strips
from tamperlens.traces.cells import CELL, cell_shape, pad_to, pool
from tamperlens.traces.trace import Maps, Trace, Wording

_RESIDUALS = ("fine", "coarse", "chroma")
_FINEST = np.array([1, -2, 1], np.float32)
_CHROMA = np.array([[0.5, -1, 0.5]], np.float32)


def noise_trace(photo: Photo) -> Maps:
    """The log size of the fine luma, coarse luma and chroma residuals, and the same less the photo's median.

    `clipped` is the share of clipped pixels, where no other trace can be trusted.
    """
    pixels = photo.stored
    maps = np.empty((len(_RESIDUALS) + 1, *cell_shape(pixels.shape)), np.float32)
    for strip in strips(pixels.shape, 2**20):  # tall, since each is measured with a margin
        top, end = strip.start, strip.stop
        above = min(top, CELL)
        band = _measure(pad_to(pixels[top - above : end + CELL]))
        first, rows = above // CELL, -(-(end - top) // CELL)
        maps[:, top // CELL : top // CELL + rows] = band[:, first : first + rows]
    *residuals, clipped = maps
    sizes = {name: np.log(residual + 0.5) - 1 for name, residual in zip(_RESIDUALS, residuals, strict=True)}
    return sizes | {f"relative_{name}": size - np.median(size) for name, size in sizes.items()} | {"clipped": clipped}


def noise_layer(maps: Maps) -> np.ndarray:
    """0..1: how far the noise, for the amount of detail around it, is from the photo's usual."""
    return np.clip(np.abs(cv2.blur(maps["relative_fine"] - 0.6 * maps["relative_coarse"], (3, 3))) / 1.2, 0, 1)


TRACE = Trace(
    "noise",
    (*_RESIDUALS, *(f"relative_{name}" for name in _RESIDUALS), "clipped"),
    noise_trace,
    lambda _, small: noise_trace(Photo(small)),
    noise_layer,
    Wording(
        "Noise",
        "Bright areas are grainier or smoother than is usual for this photo; look for one shaped like an object.",
        "fine texture, out-of-focus backgrounds, clear sky and a phone’s own smoothing.",
        ("Usual noise", "Unusual"),
    ),
    clue="its noise differs from the rest",
    margin=0.15,
)


def _measure(pixels: np.ndarray) -> np.ndarray:
    colour = pixels.astype(np.float32)
    luma = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    fine = cv2.sepFilter2D(luma, -1, _FINEST, _FINEST)
    coarse = cv2.Laplacian(pool(luma, 2), -1)
    chroma = cv2.Laplacian(cv2.transform(colour, _CHROMA), -1)
    clipped = 1 - pool(cv2.inRange(pixels, (1, 1, 1), (254, 254, 254))) / np.float32(255)
    return np.stack([pool(np.abs(fine)), pool(np.abs(coarse), CELL // 2), pool(np.abs(chroma)), clipped])
