"""What the decoder returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tamperlens.orientation import upright, upright_copy


@dataclass(frozen=True, eq=False)
class Jpeg:
    """What a JPEG file knows beyond its RGB pixels, on the file's own 8×8 grid."""

    luma: np.ndarray
    """uint8 (H, W): the decoded Y plane, before colour conversion rounds and clips it."""
    table: np.ndarray
    """float32 (8, 8): the luma quantisation steps, by row and column frequency."""
    orientation: int = 1
    """The turn that takes `luma` to the photo's `stored` pixels."""


@dataclass(frozen=True, eq=False)
class Photo:
    """One decoded picture. Detectors see it upright, so how a file stores its pixels changes no result."""

    stored: np.ndarray
    """uint8 (H, W, 3) RGB, contiguous, before the orientation tag is applied."""
    orientation: int = 1
    jpeg: Jpeg | None = None
    path: str | None = None
    page: int | None = None
    """Counted from 1; None for a file that holds a single photo."""
    sha256: str | None = None
    data: bytes | None = None
    """The encoded file (in a PDF, the embedded one), for its metadata; None where there are only pixels."""
    notes: tuple[str, ...] = ()
    part: int | None = None
    """Counted from 1 on a PDF page that holds several photos; otherwise None."""

    @property
    def pixels(self) -> np.ndarray:
        """uint8 (height, width, 3) RGB, upright; a view of `stored`."""
        return upright(self.stored, self.orientation)

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    def turned_upright(self) -> Photo:
        """The same photo with its orientation tag applied to `stored`. JPEG history stays on the file's grid."""
        if self.orientation == 1:
            return self
        jpeg = self.jpeg and replace(self.jpeg, orientation=self.orientation)
        return replace(self, stored=upright_copy(self.stored, self.orientation), orientation=1, jpeg=jpeg)


class Place(NamedTuple):
    """Where in a file a photo lies, and how many pixels decoding it will give."""

    page: int | None
    part: int | None
    pixels: int


Contents = dict[Place, Callable[[], Photo]]
"""What each format's reader makes of a file's headers: its photos in order, each with the call that decodes it."""
