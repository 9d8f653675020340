"""Turns arrays into the `data:` addresses that a page embeds. None of them carries the file's metadata."""

import base64
import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tamperlens.errors import TamperlensError
from tamperlens.orientation import upright
from tamperlens.overlay import MAP_SIDE, palette, shrink, to_levels
from tamperlens.photo import Photo, load_photo
from tamperlens.photo.jpeg import bare_jpeg
from tamperlens.provenance.metadata import read_metadata

PREVIEW_SIDE = 360
_LOSSLESS_PIXELS = 6_000_000
_BROWSER_SIDE = 12_000


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _encode(image: Image.Image, kind: str, **settings: Any) -> str:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return data_address(f"image/{kind}", file.getvalue())


def as_jpeg(pixels: np.ndarray, max_side: int, quality: int = 80) -> str:
    return _encode(Image.fromarray(shrink(pixels, max_side)), "jpeg", quality=quality, subsampling=0)


def read_own_picture(file: Path, mode: str = "RGB", side: int | None = None) -> np.ndarray | None:
    """A mask or an overlay that a scan wrote, within `side`; None if it was deleted or damaged."""
    with (
        suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(file, formats=("JPEG", "PNG")) as image,
    ):
        if side:
            image.thumbnail((side, side))  # which decodes a JPEG at a fraction of its size
        return np.asarray(image.convert(mode))
    return None


def small_jpeg(overlay: Path, side: int) -> bytes | None:
    if (pixels := read_own_picture(overlay, side=side)) is None:
        return None
    Image.fromarray(pixels).save(file := io.BytesIO(), "jpeg", quality=78)
    return file.getvalue()


def stored_picture(photo: Photo) -> tuple[str, bool]:
    """The photo before its orientation tag, and whether these are exactly the pixels that were analysed."""
    fits = max(photo.stored.shape) <= _BROWSER_SIDE
    if fits and photo.jpeg and (stream := bare_jpeg(photo.data or b"")):
        return data_address("image/jpeg", stream), True
    if fits and photo.width * photo.height <= _LOSSLESS_PIXELS:
        return _encode(Image.fromarray(photo.stored), "png", compress_level=1), True
    return as_jpeg(photo.stored, _BROWSER_SIDE, quality=92), False


def map_picture(values: np.ndarray, opacity: float | None = None) -> str:
    """An (h, w) map, 0..1, on the fixed colour scale. Without `opacity`, low values are clear."""
    colours = palette()
    if opacity is not None:
        colours[:, 3] = round(255 * opacity)
    image = Image.fromarray(to_levels(shrink(values, MAP_SIDE)))
    image.putpalette(colours.tobytes(), "RGBA")
    return _encode(image, "png")


def embedded_thumbnail(photo: Photo) -> str | None:
    """The preview in the file's EXIF, turned as the photo is; None if there is none that can be read."""
    if not (data := read_metadata(photo).thumbnail):
        return None
    try:
        return as_jpeg(upright(load_photo(data).stored, photo.orientation), PREVIEW_SIDE, quality=92)
    except TamperlensError:
        return None
