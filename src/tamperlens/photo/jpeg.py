"""Reads JPEG and MPO files, with the luma plane and its table, and never takes a cut-off one for whole."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from tamperlens.errors import TamperlensError
from tamperlens.photo.limits import check_pixels, cut_off, named_faults, open_header
from tamperlens.photo.pixels import copy_out, from_image, holding, orientation_of
from tamperlens.photo.types import Contents, Jpeg, Photo, Place

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")  # steps over stuffed bytes and restart markers
_START_OF_SCAN, _END_OF_IMAGE, _HEIGHT = 0xDA, 0xD9, 0xDC
_END = b"\xff\xd9"
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS = (0xC0, 0xC1), 0xC2, 0xC3
_APP0, _APP1, _APP2, _APP14, _COMMENT = 0xE0, 0xE1, 0xE2, 0xEE, 0xFE
_METADATA = {*range(0xE0, 0xF0), _COMMENT}
_TABLES = (0xC4, 0xDB, 0xDD)  # Huffman, quantisation, restart interval
_READ_BY_BROWSERS = {*_SEQUENTIAL, _PROGRESSIVE, *_TABLES, _START_OF_SCAN, _END_OF_IMAGE}
_BARE_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_MAX_SCANS = 500  # each is a pass over the whole photo; real files have about ten
_NO_END = "The JPEG lacks its end marker, but every row is there."
_FURTHER = "The file holds further pictures (MPO); only the first was analysed."


class Parsed(NamedTuple):
    """A JPEG whose markers have been read, but not its pixels."""

    data: bytes
    stream: bytes
    """What a decoder needs of it: no metadata, its true height, and no end marker."""
    header: JpegImageFile
    frame: int
    scans: list[bytes]
    notes: list[str]


def read(data: bytes) -> Contents:
    parsed = parse(data)
    return {Place(None, None, parsed.header.width * parsed.header.height): partial(decode, parsed)}


def parse(data: bytes) -> Parsed:
    kept, notes = [data[:2]], [_NO_END]
    frame = frame_at = 0
    scans: list[bytes] = []
    for marker, content, span in _segments(data):
        if marker == _END_OF_IMAGE:
            notes.remove(_NO_END)
        elif marker == _HEIGHT and scans and len(content) == 2:
            kept[frame_at] = kept[frame_at][:5] + content + kept[frame_at][7:]
            notes.append("The JPEG gives its height only after its rows (DNL), as some scanners do.")
        elif frame in _SEQUENTIAL and len(scans) == 1 and scans[0][0] == kept[frame_at][9]:
            continue  # that scan held the whole picture; in a trailer, any bytes may look like a marker
        elif marker in _METADATA:
            kept.append(_colour_space(marker, content))
            notes += [_FURTHER] * (marker == _APP2 and content.startswith(b"MPF\0") and _FURTHER not in notes)
        else:
            kept.append(data[span].rstrip(b"\0") if span.stop == len(data) else data[span])  # zeros are padding
            if marker == _START_OF_SCAN:
                scans.append(content)
                if len(scans) > _MAX_SCANS:
                    raise TamperlensError(f"The JPEG has too many scans: the limit is {_MAX_SCANS}.")
            elif marker in _FRAMES and not frame:
                frame, frame_at = marker, len(kept) - 1
                if content[0] != 8:
                    raise TamperlensError(f"{content[0]}-bit JPEG is not supported: convert it to 16-bit TIFF.")
    if _NO_END in notes and not (scans and frame in (*_SEQUENTIAL, _PROGRESSIVE)):  # other kinds hide missing rows
        raise cut_off("JPEG")
    header = open_header(JpegImageFile, stream := b"".join(kept))
    check_pixels(header.width * header.height)
    return Parsed(data, stream, header, frame, scans, notes)


def _segments(data: bytes) -> Iterator[tuple[int, bytes, slice]]:
    """Up to the first end-of-image marker: each marker, its content, and its span with any coded data that follows."""
    found = _MARKER.search(data, 2)
    while found:
        marker, start = found[1][0], found.end()
        if marker == _END_OF_IMAGE:
            yield marker, b"", slice(*found.span())
            return
        if (end := start + int.from_bytes(data[start : start + 2])) > len(data):
            return
        following = _MARKER.search(data, end)
        stop = end if marker != _START_OF_SCAN else following.start() if following else len(data)
        yield marker, data[start + 2 : end], slice(found.start(), stop)
        found = following


def _colour_space(marker: int, content: bytes) -> bytes:
    """What a metadata segment says of the colour space, as a segment with nothing else in it."""
    if marker == _APP0 and content.startswith(b"JFIF\0") and len(content) >= 14:
        return _BARE_JFIF
    if marker == _APP14 and content.startswith(b"Adobe") and len(content) >= 12:
        return b"\xff\xee\x00\x0e" + content[:12]
    return b""


def start_of_picture(data: bytes) -> int:
    """Where the metadata at the head of a JPEG ends."""
    return next((span.start for marker, _, span in _segments(data) if marker not in _METADATA), 0)


def read_info(data: bytes) -> dict[str, Any]:
    """As Pillow's `info`, which one damaged segment would cost: `exif`, `xmp`, `extended_xmp` and `comment`."""
    info: dict[str, Any] = {}
    pieces = {}
    for marker, content, _ in _segments(data):
        name, _, rest = content.partition(b"\0")
        if marker == _START_OF_SCAN:
            break
        if marker == _COMMENT:
            info["comment"] = info.get("comment", b"") + content
        elif marker == _APP1 and name == b"Exif":
            info["exif"] = info.get("exif", b"Exif\0\0") + rest[1:]
        elif marker == _APP1 and name == b"http://ns.adobe.com/xap/1.0/":
            info.setdefault("xmp", rest)
        elif marker == _APP1 and name == b"http://ns.adobe.com/xmp/extension/":
            pieces[rest[:40]] = rest[40:]  # by a digest, the whole length and an offset
    return info | {"extended_xmp": b"".join(pieces[key] for key in sorted(pieces))}


def bare_jpeg(data: bytes) -> bytes | None:
    """A whole JPEG's first picture, without EXIF, XMP, profiles, thumbnails or whatever follows its end.

    A page can show it exactly and give nothing else away. None unless it is of a kind that browsers decode.
    """
    if not data.startswith(b"\xff\xd8"):
        return None
    kept = [data[:2]]
    for marker, content, span in _segments(data):
        if marker in _METADATA:
            kept.append(_colour_space(marker, content))
        elif marker in _READ_BY_BROWSERS:
            kept.append(data[span])
        else:
            return None
    return b"".join(kept) if kept[-1] == _END else None


def decode(parsed: Parsed) -> Photo:
    data, body, header, frame, scans, notes = parsed
    # Repair tools close a cut-off file with an end marker, and libjpeg then invents the rest without an error.
    _check_scans(header, scans, progressive="progressive" in header.info)
    stream = body + _END
    if frame in _SEQUENTIAL and len(scans) == 1:
        # Without the marker, it runs out of data instead. The filler is for the few bytes that it reads ahead.
        stream = body + b"\xff\x00" * 8
    photo = from_image(_run(stream, header, header.mode))
    if frame in (*_SEQUENTIAL, _PROGRESSIVE) and len(scans) > 1:
        # Here it needs the marker. Filler before it changes the pixels only if the last scan still wanted data.
        filled = body + bytes(range(255)) * 4 + _END
        if not np.array_equal(from_image(_run(filled, header, header.mode)).stored, photo.stored):
            raise cut_off("JPEG")
    jpeg = None
    if frame != _LOSSLESS and _has_luma(header):
        luma = photo.stored[..., :1].copy() if header.mode == "L" else copy_out(_run(body + _END, header, "L"), "L")
        table = np.array(header.quantization[header.layer[0][3]], np.float32)  # Pillow has undone the zigzag
        jpeg = Jpeg(luma[..., 0], np.maximum(table, 1).reshape(8, 8))
    return replace(
        photo, jpeg=jpeg, orientation=orientation_of(holding(read_info(data))), data=data, notes=tuple(notes)
    )


def _run(stream: bytes, header: JpegImageFile, mode: str) -> Image.Image:
    """Decode in one call: arithmetic coding cannot pause for more input, and `LOAD_TRUNCATED_IMAGES` has no say."""
    with named_faults("JPEG"):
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
