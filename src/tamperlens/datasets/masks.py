"""Reads mask files, as drawing tools and data sets save them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tamperlens.errors import TamperlensError
from tamperlens.orientation import upright
from tamperlens.photo import Photo

COLOURS = ("white", "black", "green")
_LAST_LABEL = 31
"""A mask that gets no brighter than this holds labels (0, 1, 2...), not shades."""


def read_channels(path: Path) -> np.ndarray:
    """A map's values at the file's own depth, upright: (H, W, 1) or (H, W, 3). Transparent pixels are 0."""
    try:
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode in ("I", "F") or image.mode.startswith("I;"):
                return np.asarray(image)[..., None]
            if not image.has_transparency_data:
                return np.atleast_3d(np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB")))
            rgba = np.asarray(image.convert("RGBA"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise TamperlensError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error
    colour, alpha = rgba[..., :3], rgba[..., 3:]
    if alpha.min() == alpha.max():
        return colour
    visible = np.minimum(colour, alpha)
    return visible if visible.any() else alpha  # black strokes on a clear layer


def brightest(channels: np.ndarray) -> np.ndarray:
    """(H, W): the largest channel. Reducing over the first axis is many times faster than over the last."""
    return np.ascontiguousarray(channels.transpose(2, 0, 1)).max(axis=0)


def read_mask(path: Path, colour: str, photo: Photo) -> np.ndarray:
    """bool (height, width), upright: the pixels of the given colour. A mask of another size is refused."""
    mask = _select(read_channels(path), colour, path)
    if mask.shape == (photo.height, photo.width):
        return mask
    if mask.shape == photo.stored.shape[:2]:  # drawn by a tool that ignores the photo's orientation tag
        return np.ascontiguousarray(upright(mask, photo.orientation))
    height, width = mask.shape
    raise TamperlensError(f"The mask {path.name} is {width}×{height}, but its image is {photo.width}×{photo.height}.")


def _select(channels: np.ndarray, colour: str, path: Path) -> np.ndarray:
    coloured = channels.shape[2] == 3
    if colour == "green":
        if not coloured:
            raise TamperlensError(f"The mask {path.name} is grey, but its edited region should be green.")
        red, green, blue = channels.transpose(2, 0, 1)
        return (green > red) & (green > blue) & (green > 63)
    if colour == "black":
        return brightest(channels) < 128
    values = brightest(channels)
    top = values.max()
    labels = values.dtype.kind != "f" and top <= _LAST_LABEL
    mask = values > (0 if labels else top / 2)
    # Columbia's red and green masks have a few dark pixels along the border.
    if coloured and np.mean(values > 63) > 0.95 and np.ptp(channels[::4, ::4], axis=2).max() > 63:
        raise TamperlensError(
            f"The mask {path.name} is in colour with no black background: name the edit's colour in the "
            "index's mask_colour column."
        )
    return mask
