"""Cuts a JPEG file down to its pixels, so that a page can show them exactly and give nothing else away."""

import re

_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_END = 0xD9
# Baseline, extended and progressive frames, Huffman and quantisation tables, restart interval: all browsers read these.
_CODING = {0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD}
_SCAN = 0xDA
_METADATA = {*range(0xE0, 0xF0), 0xFE}
_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"


def bare_jpeg(data: bytes) -> bytes | None:
    """The first picture's coded data, without EXIF, XMP, profiles, thumbnails or whatever follows its end.

    None unless it is a JPEG of a kind that browsers decode.
    """
    if not data.startswith(b"\xff\xd8"):
        return None
    kept, marker = [data[:2]], _MARKER.search(data, 2)
    while marker and (kind := marker[1][0]) != _END:
        end = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segment, following = data[marker.start() : end], _MARKER.search(data, end)
        if kind == _SCAN and following:
            kept.append(data[marker.start() : following.start()])
        elif kind in _CODING or (kind == 0xEE and segment[4:9] == b"Adobe"):  # Adobe's and JFIF's name the colour space
            kept.append(segment)
        elif kind == 0xE0 and segment[4:8] == b"JFIF":
            kept.append(_JFIF)
        elif kind not in _METADATA:
            return None
        marker = following
    return b"".join([*kept, b"\xff\xd9"]) if marker else None
