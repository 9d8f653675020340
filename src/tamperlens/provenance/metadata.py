"""Reads a file's EXIF, XMP and text chunks, without decoding its pixels."""

import io
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from xml.parsers import expat

from PIL import Image, ImageSequence, TiffImagePlugin
from PIL.ExifTags import IFD, Base

from tamperlens.photo import Photo, jpeg, jxl, png, raw
from tamperlens.photo.limits import open_header
from tamperlens.photo.pixels import holding
from tamperlens.photo.signatures import identify
from tamperlens.photo.tiff import THUMBNAIL_OR_MASK

_MAX_TEXT = 200
_INFO: dict[str, Callable[[bytes], dict[str, Any]]] = {
    "JPEG": jpeg.read_info,
    "PNG": png.read_info,
    "JPEG XL": jxl.read_info,
    raw.KIND: lambda data: {"exif": data},
}
_RDF_LISTS = ("li", "Alt", "Bag", "Seq")
_FREE_TEXT = (Base.UserComment, Base.ImageDescription, Base.Make, Base.Model, Base.XPComment, Base.Software)


@dataclass
class Metadata:
    """Whatever could be read. Values come from the file: any type, any length, any content."""

    exif: dict[int, Any] = field(default_factory=dict)
    """The main and the Exif directories, by tag."""
    gps: dict[int, Any] = field(default_factory=dict)
    xmp: dict[str, list[str]] = field(default_factory=dict)
    """Every value of each property, by its name without the namespace."""
    info: dict[Any, Any] = field(default_factory=dict)
    """Pillow's `info`, which holds a PNG's text chunks."""
    thumbnail: bytes | None = None

    @cached_property
    def texts(self) -> list[str]:
        """All free text, where generators leave their settings, as `name=value`.

        EXIF comments come in either byte order of UTF-16. Without its zeros, each gives the same ASCII letters.
        """
        named = [(tag.name, self.exif.get(tag)) for tag in _FREE_TEXT]
        named += [(name, value) for name, value in self.info.items() if isinstance(value, str) or name == "comment"]
        named += [(name, values[0]) for name, values in self.xmp.items() if not name.startswith("Pantry/")]
        texts = ((name, value.decode("latin-1") if isinstance(value, bytes) else value) for name, value in named)
        return [f"{name}={text.replace('\0', '')}" for name, text in texts if isinstance(text, str)]

    def first(self, tag: int | None, *properties: str) -> str | None:
        """The EXIF tag as text, or else the first of these XMP properties that is present."""
        values = [self.exif.get(tag) if tag else None, *(v for name in properties for v in self.xmp.get(name, []))]
        return next(filter(None, map(clean_text, values)), None)


def clean_text(value: object) -> str | None:
    """One short line, free of control characters; None unless `value` is text with something in it."""
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if not isinstance(value, str):
        return None
    text = value.partition("\0")[0]
    with suppress(UnicodeError):  # Pillow reads EXIF as Latin-1, while cameras and editors write UTF-8
        text = text.encode("latin-1").decode()
    kept = (" " if unicodedata.category(letter) in ("Cc", "Cf", "Cs") else letter for letter in text[:_MAX_TEXT])
    return " ".join("".join(kept).split()) or None


def read_metadata(photo: Photo) -> Metadata:
    """Each part is read on its own, so a damaged one costs only itself."""
    found = Metadata()
    if photo.data is None:
        return found
    # Pillow's parsers raise errors of many kinds on damaged metadata, and none of them should fail an analysis.
    with suppress(Exception):
        image = _open(photo.data)
        if image.format == "TIFF":
            _seek_page(image, photo.page or 1)
        found.info = image.info
        found.xmp = _read_xmp(image.info.get("xmp"), image.info.get("extended_xmp"))
        exif = image.getexif()
        for tag in exif:
            with suppress(Exception):
                found.exif[tag] = exif[tag]
        with suppress(Exception):
            found.exif |= exif.get_ifd(IFD.Exif)
        with suppress(Exception):
            found.gps = exif.get_ifd(IFD.GPSInfo)
        directory = exif.get_ifd(IFD.IFD1)
        start, length = directory[Base.JpegIFOffset], directory[Base.JpegIFByteCount]
        thumbnail = image.info["exif"].removeprefix(b"Exif\0\0")[start : start + length]
        found.thumbnail = thumbnail if thumbnail.startswith(b"\xff\xd8") else None
    return found


def _open(data: bytes) -> Image.Image:
    """`Image.open` knows no HEIC, and refuses the largest photos and the longest texts."""
    kind = identify(data)
    if kind in _INFO:
        return holding(_INFO[kind](data))
    if kind == "HEIC":
        from pillow_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(data))
    image = open_header(TiffImagePlugin.TiffImageFile if kind == "TIFF" else Image.open, data)
    if kind in ("GIF", "JPEG 2000"):  # both hold their packet as plain text, which Pillow passes over
        image.info["xmp"] = data[data.find(b"<x:xmpmeta") :]
    return image


def _seek_page(image: Image.Image, page: int) -> None:
    """A TIFF's thumbnails and masks are frames to Pillow, but not pages."""
    for frame in ImageSequence.Iterator(image):
        page -= not frame.getexif().get(Base.NewSubfileType, 0) & THUMBNAIL_OR_MASK
        if not page:
            return


def _read_xmp(*packets: bytes | str | None) -> dict[str, list[str]]:
    """Up to the first fault in each. What a document records of the pictures placed in it is under `Pantry/`."""
    properties = defaultdict(list)
    path: list[str] = []

    def add(name: str, value: str) -> None:
        if value := value.strip():
            properties["Pantry/" * ("Pantry" in path[:8]) + name].append(value)

    def add_text(value: str) -> None:
        add(next((name for name in path[:-4:-1] if name not in _RDF_LISTS), ""), value)

    def start(tag: str, attributes: dict[str, str]) -> None:
        path.append(tag.rpartition(":")[2])
        for name, value in attributes.items():
            add_text(value) if name.endswith(":resource") else add(name.rpartition(":")[2], value)

    for packet in filter(None, packets):
        text = packet.decode(errors="replace") if isinstance(packet, bytes) else packet
        if "<!DOCTYPE" in text:  # XMP has no DTD, and entities can expand without bound
            continue
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = start, add_text
        parser.EndElementHandler = lambda _: path.pop()
        with suppress(expat.ExpatError):
            parser.Parse(text[text.find("<") :], True)
        path.clear()
    return dict(properties)
