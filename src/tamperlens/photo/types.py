"""What the decoder returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from tamperlens.orientation import Box, upright, upright_copy


@dataclass(frozen=True, eq=False)
class Jpeg:
    """What a JPEG file knows beyond its RGB pixels, on the file's own 8×8 grid."""

    luma: np.ndarray
    """uint8 (H, W): the decoded Y plane, before colour conversion rounds and clips it."""
    table: np.ndarray
    """float32 (8, 8): the luma quantisation steps, by row and column frequency."""
    orientation: int = 1
    """The turn that takes `luma` to the photo's `stored` pixels."""


@dataclass(frozen=True)
class Change:
    """A place where a PDF hides text, or where a later save changed it."""

    kind: Literal["overlay", "revision"]
    summary: str
    secret: str = ""
    """A sentence that quotes the hidden or earlier text."""
    replaced: bool = False
    """Whether like-looking text stands in its place."""
    box: Box = (0, 0, 0, 0)
    pictures: tuple[bytes, ...] = ()
    """Two JPEGs, before and after. The first is as secret as the text."""


class Covered(NamedTuple):
    mask: np.ndarray
    """bool (H, W), as stored: where a PDF page draws over a picture."""
    original: Photo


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
    rendered: bool = False
    """Whether this is a whole PDF page, drawn by us: its pixels have no history to judge."""
    changes: tuple[Change, ...] = ()
    covered: Covered | None = None
    document: bytes | None = None
    """The PDF that holds it, if that may have Content Credentials of its own."""

    @property
    def uncovered(self) -> Photo:
        """The picture as embedded, to analyse and never to show: what a page covers may have been redacted."""
        return self.covered.original if self.covered else self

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
