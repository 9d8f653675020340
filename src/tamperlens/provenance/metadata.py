"""Reads a file's EXIF, XMP and text chunks, without decoding its pixels."""

import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from PIL import Image, ImageSequence, PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import IFD, Base

from tamperlens.photo import Photo
from tamperlens.photo.jpeg import JpegHeader
from tamperlens.photo.limits import open_header
from tamperlens.photo.signatures import identify
from tamperlens.photo.tiff import THUMBNAIL_OR_MASK

_MAX_TEXT = 200
_READERS: dict[str, Callable[[io.BytesIO], Image.Image]] = {
    "JPEG": JpegHeader,
    "PNG": PngImagePlugin.PngImageFile,
    "TIFF": TiffImagePlugin.TiffImageFile,
}
_PNG_METADATA = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")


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
    with suppress(Exception), _open(photo.data) as image:
        if image.format == "TIFF":
            _seek_page(image, photo.page or 1)
        if image.format == "PNG":
            with suppress(Exception):
                _read_png_chunks(photo.data, image.info)
        found.info = image.info
        with suppress(Exception):
            found.xmp = _read_xmp(image.info.get("xmp") or b"")
        exif = Image.Image.getexif(image)  # the PNG plugin's own method decodes the whole picture first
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
    """`Image.open` knows no HEIC, and refuses the largest photos that are analysed."""
    kind = identify(data)
    if kind == "HEIC":
        from pillow_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(data))
    return open_header(_READERS.get(kind, Image.open), data)


def _seek_page(image: Image.Image, page: int) -> None:
    """A TIFF's thumbnails and masks are frames to Pillow, but not pages."""
    for frame in ImageSequence.Iterator(image):
        page -= not frame.getexif().get(Base.NewSubfileType, 0) & THUMBNAIL_OR_MASK
        if not page:
            return


def _read_png_chunks(data: bytes, info: dict[Any, Any]) -> None:
    """Adds the chunks that follow the pixels, where `Image.open` stops."""
    file = io.BytesIO(data)
    file.seek(8)
    stream = PngImagePlugin.PngStream(file)
    stream.im_info = info
    while (chunk := stream.read())[0] != b"IEND":
        kind, start, length = chunk
        if kind in _PNG_METADATA:
            stream.call(kind, start, length)
        file.seek(start + length + 4)


def _read_xmp(packet: bytes | str) -> dict[str, list[str]]:
    text = packet.decode(errors="replace") if isinstance(packet, bytes) else packet
    text = text[text.find("<") : text.rfind(">") + 1]
    if not text or "<!DOCTYPE" in text:  # XMP has no DTD, and entities can expand without bound
        return {}
    properties = defaultdict(list)
    for element in ElementTree.fromstring(text).iter():
        attributes = {_local_name(name): value for name, value in element.attrib.items()}
        for name, value in attributes.items():
            properties[name].append(value)
        if value := attributes.get("resource") or (element.text or "").strip():
            properties[_local_name(element.tag)].append(value)
    return dict(properties)


def _local_name(name: str) -> str:
    return re.sub(r"^\{.*\}", "", name)
