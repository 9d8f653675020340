"""Reads JPEG XL. A file that was packed from a JPEG is unpacked to it, with its history."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tamperlens.photo import jpeg
from tamperlens.photo.limits import cut_off
from tamperlens.photo.pixels import from_array
from tamperlens.photo.types import Contents, Photo, Place

_RATIOS = (1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)
_MAX_METADATA = 16_000_000


def read(data: bytes) -> Contents:
    starts = (
        bytes(content[4 * (kind == b"jxlp") :][:16]) for kind, content in _boxes(data) if kind in (b"jxlc", b"jxlp")
    )
    return {Place(None, None, _pixels(b"".join(starts) or data[:16])): partial(_decode, data)}


def _boxes(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """A bare codestream has none."""
    position = 0 if data.startswith(b"\0") else len(data)
    while position + 8 <= len(data):
        size, start = int.from_bytes(data[position : position + 4]), position + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        end = position + size if size else len(data)
        if not start <= end <= len(data):
            raise cut_off("JPEG XL")
        yield data[position + 4 : position + 8], memoryview(data)[start:end]
        position = end


def _pixels(codestream: bytes) -> int:
    """From its size header, which the library reads only as it decodes."""
    bits = int.from_bytes(codestream[2:16], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if small else take((9, 13, 18, 30)[take(2)]) + 1

    small = take(1)
    height, ratio = side(), take(3)
    return height * (int(height * _RATIOS[ratio - 1]) if ratio else side())


def _decode(data: bytes) -> Photo:
    import imagecodecs

    if any(kind == b"jbrd" for kind, _ in _boxes(data)):
        return jpeg.decode(jpeg.parse(bytes(imagecodecs.jpegxl_decode_jpeg(data))))
    return replace(from_array(imagecodecs.jpegxl_decode(data, index=0)), data=data)  # the decoder turns it upright


def read_info(data: bytes) -> dict[str, Any]:
    """As Pillow's `info`: `exif` and `xmp`."""
    import imagecodecs

    info = {}
    for kind, view in _boxes(data):
        with suppress(imagecodecs.BrotliError):
            name = bytes(view[:4]) if kind == b"brob" else kind
            key = {b"Exif": "exif", b"xml ": "xmp"}.get(name)
            if key and key not in info:
                content = bytes(imagecodecs.brotli_decode(view[4:], out=_MAX_METADATA) if kind == b"brob" else view)
                info[key] = content[4 + int.from_bytes(content[:4]) :] if key == "exif" else content
    return info
