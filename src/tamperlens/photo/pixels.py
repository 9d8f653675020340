"""Brings pixels of any mode and depth to 8-bit RGB, the same way whichever container held them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image

from tamperlens.errors import TamperlensError
from tamperlens.orientation import as_stored
from tamperlens.photo.limits import check_pixels
from tamperlens.photo.types import Photo

_STUCK = 100


def strips(shape: tuple[int, ...], pixels: int = 2**18) -> Iterator[slice]:
    """Bands of about so many pixels, in whole JPEG blocks, so that a conversion never copies the whole photo."""
    step = 8 * max(1, pixels // shape[1] // 8)
    return (slice(top, min(top + step, shape[0])) for top in range(0, shape[0], step))


def shrunk(pixels: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Averaged down to a width and a height. OpenCV halves a picture many times faster than it scales it otherwise."""
    while pixels.shape[1] >= 2.5 * size[0] and len(pixels) >= 2.5 * size[1]:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def known_orientation(tag: object) -> int:
    """Viewers ignore a tag that is missing or out of range."""
    return next((orientation for orientation in range(1, 9) if tag == orientation), 1)


def orientation_of(image: Image.Image) -> int:
    with suppress(Exception):  # broken metadata must not cost the pixels
        return known_orientation(image.getexif().get(ExifTags.Base.Orientation))
    return 1


def holding(info: dict[str, Any]) -> Image.Image:
    """An empty image with this metadata, for Pillow to read its EXIF."""
    image = Image.Image()
    image.info.update(info)
    return image


def turned_back(shown: Photo, orientation: int) -> Photo:
    """Undo the turn of a decoder that applies the orientation itself."""
    return replace(shown, stored=np.ascontiguousarray(as_stored(shown.stored, orientation)), orientation=orientation)


def noted(photo: Photo, note: str) -> Photo:
    return replace(photo, notes=(*photo.notes, note))


def copy_out(image: Image.Image, mode: str) -> np.ndarray:
    """uint8 (H, W, bands of `mode`). `np.asarray` would hold two more copies at once."""
    image.load()
    pixels = np.empty((image.height, image.width, Image.getmodebands(mode)), np.uint8)
    for rows in strips(pixels.shape):
        strip = image.crop((0, rows.start, image.width, rows.stop))
        pixels[rows] = np.atleast_3d(np.asarray(strip if strip.mode == mode else strip.convert(mode)))
    return pixels


def from_image(image: Image.Image) -> Photo:
    """The pixels of a PIL image as they stand; its orientation tag is the caller's to apply."""
    check_pixels(image.width * image.height)
    image.load()
    if image.mode == "F" or image.mode.startswith("I"):
        return from_array(np.asarray(image))
    if image.mode == "La":  # Pillow converts this mode to no other
        image = image.convert("LA")
    return from_array(copy_out(image, "RGBA" if image.has_transparency_data else "RGB"))


def from_array(array: np.ndarray) -> Photo:
    """(H, W) or (H, W, C) numbers, C being 1 for grey, 2 for grey and alpha, 3 for RGB and 4 for RGBA."""
    array = np.asarray(array[..., None] if array.ndim == 2 else array)
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        raise TamperlensError(f"An array must be (height, width) or (height, width, 1 to 4), not {array.shape}.")
    if array.dtype.kind not in "buif":
        raise TamperlensError(f"An array must hold real numbers, not {array.dtype}.")
    check_pixels(array.shape[0] * array.shape[1])
    colours = 3 if array.shape[2] >= 3 else 1
    colour, notes = _eight_bit(array[..., :colours])
    stored = np.ascontiguousarray(colour) if colours == 3 else np.repeat(colour, 3, axis=2)
    if array.shape[2] > colours and (alpha := _eight_bit(array[..., colours:])[0]).min() < 255:
        if not alpha.any():
            return Photo(stored, notes=(*notes, "The alpha channel hides the whole photo, and was ignored."))
        stored, notes = _on_white(stored, alpha), (*notes, "Transparent parts were laid on white.")
    return Photo(stored, notes=notes)


def _on_white(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    flat = np.empty_like(colour)
    for rows in strips(colour.shape):
        flat[rows] = 255 - ((255 - colour[rows]).astype(np.uint16) * alpha[rows] + 127) // 255
    return flat


def _eight_bit(values: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Scale to uint8 without clipping, with a note where the range had to be taken from the data."""
    if values.dtype == np.uint8:
        return values, ()
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise TamperlensError("The photo holds values that are not finite numbers.")
    scaled = np.empty(values.shape, np.uint8)
    if values.dtype.kind in "ui" and low >= 0:
        bits = _depth(values, int(high))
        np.right_shift(values, bits - 8, out=scaled, casting="unsafe")
        return scaled, () if bits in (8, 16) else (f"The values fit {bits} bits, and were scaled from that range.",)
    # Resampling and highlights overshoot 1; reading that as 0..255 would turn the photo black.
    usual = low >= 0 and (high <= 1 or 32 < high <= 255)
    low, high = (0, 1 if high <= 1 else 255) if usual else (min(low, 0), max(high, 1))
    for rows in strips(values.shape):
        scaled[rows] = np.rint((values[rows].astype(np.float64) - low) * (255 / (high - low)))
    return scaled, () if usual else (f"The values were scaled from the range {low:g} to {high:g}.",)


def _depth(values: np.ndarray, highest: int) -> int:
    """How many bits the data uses: cameras and microscopes put 10, 12 or 14 into 16-bit files."""
    # A few stuck pixels are white at any depth, and must not darken the rest.
    if highest == 0xFFFF and sum(np.count_nonzero(values[rows] == highest) for rows in strips(values.shape)) <= _STUCK:
        highest = max(int(values[rows].max(initial=0, where=values[rows] < 0xFFFF)) for rows in strips(values.shape))
        highest = max(highest, 1 << 8)
    bits = max(8, (highest.bit_length() + 1) // 2 * 2)
    if 8 < bits < 16:  # but a dark 8-bit photo that was widened to 16 bits must keep its brightness
        for factor in (257, 256):
            if not any((values[rows] % factor).any() for rows in strips(values.shape)):
                return 16
    return bits


def decode_deep(data: bytes) -> Photo:
    """A PNG or PNM with more than 8 bits a colour, of which Pillow would keep only the high byte."""
    import cv2

    page = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if page is None:
        raise ValueError("its samples cannot be decoded")
    if page.ndim == 3 and page.shape[2] >= 3:
        for rows in strips(page.shape):
            page[rows, :, :3] = page[rows, :, 2::-1].copy()  # from BGR
    return from_array(page)
