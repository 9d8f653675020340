"""Reads the pages of a TIFF, and passes on the camera RAW files that pose as one.

The directories are read with Pillow. tifffile would shorten this, but of a cut-off file it only logs an error and
gives the pages that are left.
"""

import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

from tamperlens.errors import TamperlensError
from tamperlens.photo import raw
from tamperlens.photo.limits import MAX_PAGES, check_pages, cut_off, our_pixel_limit
from tamperlens.photo.pixels import (
    from_array,
    from_image,
    known_orientation,
    noted,
    orientation_of,
    strips,
    turned_back,
)
from tamperlens.photo.types import Contents, Photo, Place

THUMBNAIL_OR_MASK = 0b101
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_FLOAT = 3
_PREMULTIPLIED, _ALPHA = 1, 2
_SENSOR_DATA = (32803, 34892)  # the colour filter array and linear raw
_MAKERS_COMPRESSIONS = (32767, 32769, 32770, 34713, 65000, 65535)


class _Page(NamedTuple):
    index_in_file: int
    pixels: int
    deep: bool
    """Whether Pillow would refuse its samples, or keep only their high bytes."""
    orientation: int


class _Strict(io.BytesIO):
    """Pillow only warns of a directory that runs past the end, and would drop the later pages."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size is not None and len(data) < size:
            raise cut_off("TIFF")
        return data


def read(data: bytes) -> Contents:
    pages: list[_Page] = []
    for index, tags in enumerate(_directories(data)):
        children = np.ravel(tags.get(Tag.SubIFDs, ()))[:8] if index == 0 else ()
        if _is_raw(tags) or any(_is_raw(_directory(data, int(offset))) for offset in children):
            return raw.read(data)
        if not tags.get(Tag.NewSubfileType, 0) & THUMBNAIL_OR_MASK:
            pages.append(_describe(index, tags, len(data)))
        check_pages(max(len(pages), index - MAX_PAGES))  # each page may bring a thumbnail
    if not pages:
        raise TamperlensError("The TIFF holds no full-size picture, at most a thumbnail.")
    return {
        Place(number if len(pages) > 1 else None, None, page.pixels): partial(_decode, data, page)
        for number, page in enumerate(pages, 1)
    }


def _directory(data: bytes, offset: int | None = None) -> ImageFileDirectory_v2:
    file = _Strict(data)
    tags = ImageFileDirectory_v2(file.read(16 if b"+" in data[2:4] else 8))  # BigTIFF has the longer header
    if offset is not None:
        file.seek(offset)
        tags.load(file)
    return tags


def _directories(data: bytes) -> Iterator[ImageFileDirectory_v2]:
    seen, offset = set(), _directory(data).next
    while offset and offset not in seen:
        seen.add(offset)
        yield (tags := _directory(data, offset))
        offset = tags.next


def _is_raw(tags: ImageFileDirectory_v2) -> bool:
    return (
        Tag.DNGVersion in tags
        or tags.get(Tag.PhotometricInterpretation) in _SENSOR_DATA
        or tags.get(Tag.Compression) in _MAKERS_COMPRESSIONS
    )


def _describe(index: int, tags: ImageFileDirectory_v2, file_size: int) -> _Page:
    if tags.get(Tag.SamplesPerPixel, 1) > 6:
        raise TamperlensError("The TIFF has more channels than a photo: save the ones to check as grey or RGB.")
    for starts, lengths in ((Tag.StripOffsets, Tag.StripByteCounts), (Tag.TileOffsets, Tag.TileByteCounts)):
        if any(sum(span) > file_size for span in zip(tags.get(starts, ()), tags.get(lengths, ()), strict=False)):
            raise cut_off("TIFF")
    bits, is_float = max(tags.get(Tag.BitsPerSample, (1,))), _FLOAT in tags.get(Tag.SampleFormat, ())
    deep = bits > 8 and (tags.get(Tag.SamplesPerPixel, 1) > 1 or (is_float and bits != 32))
    deep &= tags.get(Tag.PhotometricInterpretation) in (_BLACK_IS_ZERO, _RGB)
    orientation = known_orientation(tags.get(Tag.Orientation))
    pixels = int(tags[Tag.ImageWidth]) * int(tags[Tag.ImageLength])
    return _Page(index, pixels, deep, orientation)


def _decode(data: bytes, page: _Page) -> Photo:
    if page.deep:
        return replace(_decode_deep(data, page.index_in_file), orientation=page.orientation, data=data)
    with our_pixel_limit(page.pixels):
        image = TiffImageFile(io.BytesIO(data))
        image.seek(page.index_in_file)
        orientation = orientation_of(image)  # loading applies the tag, and removes it
        shown = from_image(image)
    if image.mode.startswith("I;16") and image.tag_v2.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        shown = from_array(255 - shown.stored)  # Pillow inverts only depths up to 8 bits
    return replace(turned_back(shown, orientation), data=data)


def _decode_deep(data: bytes, index: int) -> Photo:
    """An extra channel is transparency only where the file says so: it may be infrared, a stain or a selection."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages[index].aspage()
        samples = page.asarray(maxworkers=1)
    samples = np.atleast_3d(np.moveaxis(samples, 0, -1) if page.axes[0] == "S" else samples)
    colours = 3 if page.photometric == _RGB else 1
    extra = page.extrasamples[0] if page.extrasamples else None
    if extra == _PREMULTIPLIED:
        full = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
        for rows in strips(samples.shape):
            share = samples[rows, :, colours, None] / full
            samples[rows, :, :colours] = np.minimum(samples[rows, :, :colours] / np.where(share, share, 1), full)
    kept = colours + (extra in (_PREMULTIPLIED, _ALPHA))
    photo = from_array(samples[..., :kept])
    return noted(photo, "The TIFF’s extra channels were left out.") if samples.shape[2] > kept else photo
