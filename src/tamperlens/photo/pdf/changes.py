"""What a page hides, or showed earlier, at one place."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from tamperlens.photo.pdf.page import Grid, Page, Rect
from tamperlens.photo.pdf.pictures import Picture
from tamperlens.photo.types import Change

_LONGEST_QUOTE = 120


class Spot(NamedTuple):
    area: Rect
    change: Change
    """Without its box, which depends on the picture that reports it."""
    picture: Picture | None = None
    """The one that it concerns; None for the page itself."""


def quoted(text: str) -> str:
    text = "".join(letter if letter.isprintable() else "\ufffd" for letter in text)
    return f"“{text[:_LONGEST_QUOTE]}{'…' * (len(text) > _LONGEST_QUOTE)}”"


def illustrated(spot: Spot, earlier: Page, page: Page, before: int | None = None) -> Spot:
    """With pictures of the place: on `earlier`, perhaps only up to an item, and on the finished `page`."""
    grid = Grid.over(spot.area.grown(12) & page.bounds, 3, 480)
    pair = earlier.render(grid, earlier.touching(grid.bounds, before)), page.render(grid)
    return spot._replace(change=replace(spot.change, pictures=tuple(map(_as_jpeg, pair))))


def _as_jpeg(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes()
