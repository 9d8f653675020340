"""One area of a photo as a photo of its own: a picture that was found in it, or what a user picked."""

import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tamperlens.errors import TamperlensError, UsageError
from tamperlens.layout.rectangles import window
from tamperlens.orientation import Box, upright_box
from tamperlens.photo import Photo

_BLOCK = 8
_FORM = "A region is four whole numbers of pixels, X,Y,W,H, such as 40,300,1000,750, with a width and height above 0"


def parse_region(text: str | None) -> Box | None:
    """From `X,Y,W,H`, if it was given."""
    return None if text is None else _checked(text)


def _checked(region: str | Sequence[int]) -> Box:
    try:
        x, y, width, height = map(int, region.split(",")) if isinstance(region, str) else map(operator.index, region)
    except TypeError, ValueError:
        raise UsageError(f"{_FORM}; got {region!r:.80}.") from None
    if min(x, y) < 0 or min(width, height) < 1:
        raise UsageError(f"{_FORM}; got {region!r:.80}.")
    return x, y, width, height


def picked_area(photo: Photo, region: Sequence[int]) -> tuple[Photo, Box]:
    """`cut_out` for a user's region, which must lie within the photo."""
    x, y, width, height = box = _checked(region)
    if x + width > photo.width or y + height > photo.height:
        raise TamperlensError(
            f"The region {x},{y},{width},{height} reaches outside this photo, which is {photo.width}×{photo.height}."
        )
    return cut_out(photo.turned_upright(), box)


def cut_out(photo: Photo, box: Box) -> tuple[Photo, Box]:
    """A part of an upright photo, and its box. In a JPEG, that starts at the next block, to keep the file's grid."""
    jpeg = photo.jpeg if min(box[2:]) > _BLOCK else None
    if jpeg:
        x, y, width, height = upright_box(box, photo.stored.shape, {6: 8, 8: 6}.get(jpeg.orientation, jpeg.orientation))
        left, top = -x % _BLOCK, -y % _BLOCK
        in_file = x + left, y + top, width - left, height - top
        box = upright_box(in_file, jpeg.luma.shape, jpeg.orientation)
        jpeg = replace(jpeg, luma=np.ascontiguousarray(jpeg.luma[window(in_file)]))
    return Photo(np.ascontiguousarray(photo.stored[window(box)]), jpeg=jpeg), box
