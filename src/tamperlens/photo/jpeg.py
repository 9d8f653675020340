"""Reads JPEG and MPO files, with the luma plane and its table, and never takes a cut-off one for whole."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from tamperlens.errors import TamperlensError
from tamperlens.photo.limits import check_pixels, cut_off, open_header
from tamperlens.photo.pixels import copy_out, from_image, noted, orientation_of
from tamperlens.photo.types import Contents, Jpeg, Photo, Place

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")  # steps over stuffed bytes and restart markers
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS = (0xC0, 0xC1), 0xC2, 0xC3
_APP0, _APP14 = 0xE0, 0xEE
_METADATA = {*range(0xE0, 0xF0), 0xFE}
_TABLES = (0xC4, 0xDB, 0xDD)  # Huffman, quantisation, restart interval
_READ_BY_BROWSERS = {*_SEQUENTIAL, _PROGRESSIVE, *_TABLES, _START_OF_SCAN, _END_OF_IMAGE}
_BARE_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_MAX_SCANS = 500  # each is a pass over the whole photo; real files have about ten


class JpegHeader(JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Pillow reads this as it opens a file, and a damaged resolution tag would then cost the photo."""


class Parsed(NamedTuple):
    """A JPEG whose markers have been read, but not its pixels."""

    data: bytes
    header: JpegImageFile
    frame: int
    scans: list[bytes]
    end: int


def read(data: bytes) -> Contents:
    parsed = parse(data)
    return {Place(None, None, parsed.header.width * parsed.header.height): partial(decode, parsed)}


def parse(data: bytes) -> Parsed:
    frame, scans, end = _layout(data)
    header = open_header(JpegHeader, data)
    check_pixels(header.width * header.height)
    return Parsed(data, header, frame, scans, end)


def _segments(data: bytes) -> Iterator[tuple[int, bytes, slice]]:
    """Up to the first end-of-image marker: each marker, its content, and its span with any coded data that follows."""
    found = _MARKER.search(data, 2)
    while found:
        marker, start = found[1][0], found.end()
        if marker == _END_OF_IMAGE:
            yield marker, b"", slice(*found.span())
            return
        end = start + int.from_bytes(data[start : start + 2])
        if following := _MARKER.search(data, end):
            yield (
                marker,
                data[start + 2 : end],
                slice(found.start(), following.start() if marker == _START_OF_SCAN else end),
            )
        found = following
    raise cut_off("JPEG")


def _layout(data: bytes) -> tuple[int, list[bytes], int]:
    """The frame's marker, the header of each scan, and where the end-of-image marker stands."""
    frame = end = 0
    scans: list[bytes] = []
    for marker, content, span in _segments(data):
        end = span.start
        if marker == _START_OF_SCAN:
            scans.append(content)
            if len(scans) > _MAX_SCANS:
                raise TamperlensError(f"The JPEG has too many scans: the limit is {_MAX_SCANS}.")
        elif marker in _FRAMES and not frame:
            frame = marker
            if content[0] != 8:
                raise TamperlensError(f"{content[0]}-bit JPEG is not supported: convert it to 16-bit TIFF.")
    return frame, scans, end


def bare_jpeg(data: bytes) -> bytes | None:
    """A whole JPEG's first picture, without EXIF, XMP, profiles, thumbnails or whatever follows its end.

    A page can show it exactly and give nothing else away. None unless it is of a kind that browsers decode.
    """
    if not data.startswith(b"\xff\xd8"):
        return None
    kept = [data[:2]]
    for marker, content, span in _segments(data):
        if marker == _APP0 and content.startswith(b"JFIF"):  # this segment and Adobe's name the colour space
            kept.append(_BARE_JFIF)
        elif marker in _READ_BY_BROWSERS or (marker == _APP14 and content.startswith(b"Adobe")):
            kept.append(data[span])
        elif marker not in _METADATA:
            return None
    return b"".join(kept)


def decode(parsed: Parsed) -> Photo:
    data, header, frame, scans, end = parsed
    # Repair tools close a cut-off file with an end marker, and libjpeg then invents the rest without an error.
    _check_scans(header, scans, progressive="progressive" in header.info)
    stream = data
    if frame in _SEQUENTIAL and len(scans) == 1:
        # Without the marker, it runs out of data instead. The filler is for the few bytes that it reads ahead.
        stream = data[:end] + b"\xff\x00" * 8
    photo = from_image(_run(stream, header, header.mode))
    if frame in (*_SEQUENTIAL, _PROGRESSIVE) and len(scans) > 1:
        # Here it needs the marker. Filler before it changes the pixels only if the last scan still wanted data.
        filled = data[:end] + bytes(range(255)) * 4 + b"\xff\xd9"
        if not np.array_equal(from_image(_run(filled, header, header.mode)).stored, photo.stored):
            raise cut_off("JPEG")
    jpeg = None
    if frame != _LOSSLESS and _has_luma(header):
        luma = photo.stored[..., :1].copy() if header.mode == "L" else copy_out(_run(data, header, "L"), "L")
        table = np.array(header.quantization[header.layer[0][3]], np.float32)  # Pillow has undone the zigzag
        jpeg = Jpeg(luma[..., 0], np.maximum(table, 1).reshape(8, 8))
    if "mp" in header.info:
        photo = noted(photo, "The file holds further pictures (MPO); only the first was analysed.")
    return replace(photo, jpeg=jpeg, orientation=orientation_of(header), data=data)


def _run(stream: bytes, header: JpegImageFile, mode: str) -> Image.Image:
    """Decode in one call: arithmetic coding cannot pause for more input, and `LOAD_TRUNCATED_IMAGES` has no say."""
    return Image.frombytes(mode, header.size, stream, "jpeg", "CMYK;I" if mode == "CMYK" else mode, "")


def _check_scans(header: JpegImageFile, scans: list[bytes], progressive: bool) -> None:
    """The scans must bring every coefficient of every component to its last bit."""
    missing = {(layer[0], index) for layer in header.layer for index in range(64)}
    for scan in scans:
        first, last, bits = scan[-3:] if progressive else (0, 63, 0)
        if bits & 15 == 0:
            missing -= {(component, index) for component in scan[1:-3:2] for index in range(first, last + 1)}
    if missing:
        raise cut_off("JPEG")


def _has_luma(header: JpegImageFile) -> bool:
    """Whether the first component is Y at full size; libjpeg's own rule tells YCbCr from RGB."""
    if header.mode != "RGB":
        return header.mode == "L"
    named_rgb = bytes(layer[0] for layer in header.layer) == b"RGB"
    is_ycbcr = "jfif" in header.info or header.info.get("adobe_transform", not named_rgb)
    return bool(is_ycbcr) and all(header.layer[0][axis] >= layer[axis] for layer in header.layer for axis in (1, 2))
