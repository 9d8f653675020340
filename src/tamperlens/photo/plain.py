"""Reads the formats that give one photo a file: PNG, WebP, GIF, BMP, AVIF, HEIC, JPEG 2000 and PNM."""

import io
import os
import re
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
from PIL.ImageFile import ImageFile

from tamperlens.photo import png
from tamperlens.photo.limits import cut_off, open_header, our_pixel_limit
from tamperlens.photo.pixels import (
    decode_deep,
    from_array,
    from_image,
    holding,
    known_orientation,
    noted,
    orientation_of,
    turned_back,
)
from tamperlens.photo.types import Contents, Photo, Place

# Pillow's readers are called directly: `Image.open` would hide why one failed.
_PLUGINS = {
    "PNG": "Png",
    "WebP": "WebP",
    "GIF": "Gif",
    "BMP": "Bmp",
    "AVIF": "Avif",
    "JPEG 2000": "Jpeg2K",
    "PNM": "Ppm",
}

ANIMATED = "The file is an animation; only its first frame was analysed."


def read(data: bytes, kind: str) -> Contents:
    if not _is_whole(data, kind):
        raise cut_off(kind)
    if kind == "HEIC":
        return _read_heic(data)
    plugin = import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")
    if kind == "AVIF" and _thread_limit():
        plugin.DEFAULT_MAX_THREADS = _thread_limit()  # type: ignore[attr-defined]
    reader = getattr(plugin, f"{_PLUGINS[kind]}ImageFile")
    bare = png.pixels_only(data) if kind == "PNG" else _without_exif(data) if kind == "AVIF" else data
    width, height = open_header(reader, bare).size

    def decode() -> Photo:
        with our_pixel_limit(width * height):
            return _decode(reader(io.BytesIO(bare)), bare, data)

    return {Place(None, None, width * height): decode}


def _without_exif(avif: bytes) -> bytes:
    """libavif refuses a file for damaged EXIF, but skips an item of an unknown type. The turn is stored apart."""
    return re.sub(rb"(?s)(infe\x02.{7}|infe\x03.{9})Exif", rb"\1skip", avif, count=1)


def _decode(image: ImageFile, bare: bytes, data: bytes) -> Photo:
    deep_png = image.format == "PNG" and data[24] == 16 and image.mode in ("RGB", "RGBA")
    deep_ppm = image.format == "PPM" and image.tile[0].args == ("RGB", 65535)
    photo = decode_deep(bare) if deep_png or deep_ppm else from_image(image)
    described = holding(png.read_info(data)) if image.format == "PNG" else image
    photo = replace(photo, orientation=orientation_of(described), data=data)
    return noted(photo, ANIMATED) if getattr(image, "is_animated", False) else photo


def _read_heic(data: bytes) -> Contents:
    import pillow_heif

    if _thread_limit():
        pillow_heif.options.DECODE_THREADS = _thread_limit()
    width, height = pillow_heif.open_heif(data).size
    return {Place(None, None, width * height): partial(_decode_heic, data)}


def _decode_heic(data: bytes) -> Photo:
    import pillow_heif

    file = pillow_heif.open_heif(data)
    # libheif has turned the pixels as the container says, and the EXIF tag repeats what that turn was.
    tag = pillow_heif.set_orientation(file.info)
    photo = turned_back(from_array(np.array(file)), known_orientation(tag))
    if len(file) > 1:
        photo = noted(photo, f"The file holds {len(file)} frames; only the first, its primary one, was analysed.")
    return replace(photo, data=data)


def _thread_limit() -> int:
    """The AVIF and HEIC decoders start threads of their own; in a worker, they keep to the worker's share."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdecimal() else 0


def _is_whole(data: bytes, kind: str) -> bool:
    """Whether the container ends where it says. A decoder that needs only the first frame would not notice."""
    position = 0
    if kind == "WebP":
        position = 8 + int.from_bytes(data[4:8], "little")
    elif kind == "GIF":
        position = _gif_end(data)
    elif kind in ("AVIF", "HEIC"):
        # Phones append data of their own, so only the boxes that a picture needs are followed.
        while data[position + 4 : position + 8] in (b"ftyp", b"meta", b"moov", b"mdat", b"free"):
            size = int.from_bytes(data[position : position + 4])
            size = int.from_bytes(data[position + 8 : position + 16]) if size == 1 else size
            position += size or len(data) - position
    return position <= len(data)


def _gif_end(data: bytes) -> int:
    """Where the last block ends; beyond the data if it is cut off."""

    def palette(flags: int) -> int:
        return 3 << (flags & 7) + 1 if flags & 0x80 else 0

    try:
        position = 13 + palette(data[10])
        while data[position] in b"!,":  # an extension or a frame; then come runs of bytes, each after its length
            position += 2 if data[position] == ord("!") else 11 + palette(data[position + 9])
            while data[position]:
                position += data[position] + 1
            position += 1
    except IndexError:
        return len(data) + 1
    return position
