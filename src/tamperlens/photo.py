"""The only decoder: a file, bytes, a PIL image or an array in, a `Photo` out."""

import hashlib
import io
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from tamperlens.errors import TamperlensError
from tamperlens.orientation import upright

Source = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


@dataclass(frozen=True, eq=False)
class Jpeg:
    """What a JPEG file knows beyond its RGB pixels, on the file's own 8×8 grid."""

    luma: np.ndarray
    """uint8 (H, W): the decoded Y plane, before colour conversion rounds and clips it."""
    table: np.ndarray
    """float32 (8, 8): the luma quantisation steps, by row and column frequency."""


@dataclass(frozen=True, eq=False)
class Photo:
    """One decoded picture. Analysis runs on `stored`, so an orientation tag only turns the result."""

    stored: np.ndarray
    """uint8 (H, W, 3) RGB, contiguous, before the orientation tag is applied."""
    orientation: int = 1
    jpeg: Jpeg | None = None
    path: str | None = None
    page: int | None = None
    """Counted from 1; None for a file that holds a single photo."""
    sha256: str | None = None
    data: bytes | None = None
    """The encoded file, for its metadata; None when the caller passed pixels."""
    notes: tuple[str, ...] = ()

    @property
    def pixels(self) -> np.ndarray:
        """uint8 (height, width, 3) RGB, upright; a view of `stored`."""
        return upright(self.stored, self.orientation)

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])


def load_photo(source: Source, page: int | None = None) -> Photo:
    """Decode one photo, or raise a `TamperlensError` that names the cause."""
    if isinstance(source, np.ndarray):
        return Photo(np.ascontiguousarray(source))
    if isinstance(source, Image.Image):
        return Photo(np.asarray(source.convert("RGB")))
    path = None if isinstance(source, bytes) else os.fspath(source)
    try:
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        image = Image.open(io.BytesIO(data))
        stored, jpeg = np.asarray(image.convert("RGB")), None
        if image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L"):
            grey = Image.open(io.BytesIO(data))
            grey.draft("L", grey.size)
            jpeg = Jpeg(np.asarray(grey), np.array(image.quantization[0], np.float32).reshape(8, 8))
    except OSError as error:
        raise TamperlensError(str(error)) from error
    orientation = image.getexif().get(0x0112, 1)
    orientation = orientation if orientation in range(1, 9) else 1
    return Photo(stored, orientation, jpeg, path, None, hashlib.sha256(data).hexdigest(), data)
