"""Tells a second exposure from a second save. From a tripod the two look alike, but each exposure has its own noise."""

import cv2
import numpy as np

_GRID = 8
_SIDE = 16
_PATCH = np.dtype([("strength", "<f2"), ("signs", "u1", _SIDE**2 // 8)])


def sample_grain(pixels: np.ndarray) -> bytes:
    """The finest detail of a grid of patches, at the photo's own resolution."""
    reach = np.arange(_SIDE + 2)
    rows, columns = (
        np.linspace(0, side - len(reach), _GRID + 2)[1:-1, None].astype(int) + reach for side in pixels.shape[:2]
    )
    mosaic = cv2.cvtColor(pixels[rows.ravel()][:, columns.ravel()].astype(np.float32), cv2.COLOR_RGB2GRAY)
    detail = (mosaic - cv2.blur(mosaic, (3, 3))).reshape(_GRID, len(reach), _GRID, len(reach))[:, 1:-1, :, 1:-1]
    detail = detail.swapaxes(1, 2).reshape(_GRID**2, -1)
    patches = np.empty(len(detail), _PATCH)
    patches["strength"], patches["signs"] = np.median(np.abs(detail), axis=1), np.packbits(detail > 0, axis=1)
    return patches.tobytes()


def has_grain(grain: bytes) -> bool:
    """A screenshot or a born-digital page is quite flat in most places."""
    return bool(grain) and bool(np.median(np.frombuffer(grain, _PATCH)["strength"]) > 0.1)


def is_second_exposure(first: bytes, second: bytes, moved: float) -> bool:
    """Of two photos of one size. `moved` is how far one lies off the other, as a share of the longer side."""
    if moved > 0.05 or not (has_grain(first) and has_grain(second)):
        return False
    return _other_grain(first, second) > (0.15 if moved > 0.0004 else 0.55)


def _other_grain(first: bytes, second: bytes) -> float:
    """The share of patches whose grain is as strong in both, and yet unrelated.

    Saving again weakens grain, or keeps it.
    """
    one, other = np.frombuffer(first, _PATCH), np.frombuffer(second, _PATCH)
    weaker, stronger = np.sort([one["strength"], other["strength"]], axis=0)
    agreement = 1 - np.unpackbits(one["signs"] ^ other["signs"], axis=1).mean(1)
    return float(np.mean((weaker > 0.15) & (stronger < 1.5 * weaker) & (agreement < 0.6)))
