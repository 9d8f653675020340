"""Takes a PNG's metadata apart from its pixels, since Pillow refuses a whole file for one long or damaged text."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tamperlens.photo.limits import cut_off

_FOR_PIXELS = (b"tRNS", b"acTL", b"fcTL", b"fdAT")
_TEXT_BUDGET = 16_000_000


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each one's type, and the whole of it."""
    position, kind = 8, b""
    while kind != b"IEND":
        end = position + 12 + int.from_bytes(data[position : position + 4])
        if end > len(data):
            raise cut_off("PNG")
        yield (kind := data[position + 4 : position + 8]), memoryview(data)[position:end]
        position = end


def pixels_only(data: bytes) -> bytes:
    """A lower-case first letter marks a chunk that a decoder may do without."""
    return b"".join([data[:8], *(one for kind, one in _chunks(data) if not kind[:1].islower() or kind in _FOR_PIXELS)])


def read_info(data: bytes) -> dict[str, Any]:
    """As Pillow's `info`: each text by its keyword, and `exif` and `xmp` as bytes, in whichever chunk they stand."""
    info: dict[str, Any] = {}
    budget = _TEXT_BUDGET
    for kind, chunk in _chunks(data):
        if kind == b"eXIf":
            info["exif"] = bytes(chunk[8:-4])
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            keyword, _, text = bytes(chunk[8:-4]).partition(b"\0")
            packed = kind == b"zTXt" or (kind == b"iTXt" and text[:1] == b"\1")
            text = text[2:].split(b"\0", 2)[-1] if kind == b"iTXt" else text[packed:]
            with suppress(zlib.error, ValueError):
                if packed:
                    text = zlib.decompressobj().decompress(text, max(budget // 2, 1))
                    budget -= len(text)
                info.update([_entry(keyword.decode("latin-1"), text)])
    return info


def _entry(keyword: str, text: bytes) -> tuple[str, bytes | str]:
    if keyword.startswith("Raw profile type "):  # ImageMagick's: a name, a length, then hex digits
        text = bytes.fromhex(text.split(maxsplit=2)[-1].decode())
        is_exif = keyword.endswith("exif") or text.startswith(b"Exif")
        return ("exif" if is_exif else "xmp" if keyword.endswith(("xmp", "APP1")) else keyword), text
    if keyword in ("XML:com.adobe.xmp", "xmp", "exif"):
        return keyword.rpartition(".")[2], text
    try:
        return keyword, text.decode()
    except UnicodeError:
        return keyword, text.decode("latin-1")
