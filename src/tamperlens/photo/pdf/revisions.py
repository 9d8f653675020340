"""Compares a PDF with the earlier states that it still holds: an incremental save only appends to a file."""

import re
import zlib
from collections.abc import Hashable, Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

import cv2
import numpy as np
from pypdfium2 import raw

from tamperlens.photo.pdf.changes import Spot, illustrated, quoted
from tamperlens.photo.pdf.glyphs import difference, extent, spelt, visible
from tamperlens.photo.pdf.page import Glyph, Grid, Page, Rect
from tamperlens.photo.types import Change

MAX_REVISIONS = 20
_MOST_AREAS = 20
_CONTENT = ("", "Widget", "FreeText", "Stamp")
"""Signatures, highlights, links and the icons of notes change nothing that a page says."""


class _Piece(NamedTuple):
    """A word, an image or a shape."""

    bounds: Rect
    kind: int
    source: str
    glyphs: tuple[Glyph, ...] = ()


def earlier_ends(data: bytes) -> list[int]:
    """Where each earlier state ends, the oldest first.

    A later trailer must point back to it: a linearised file and an attached one have end markers too.
    """
    pointed_to = {int(found[1]): found.start() for found in re.finditer(rb"/Prev\s+(\d{1,12})", data)}
    ends = re.finditer(rb"startxref\s+(\d{1,12})\s+%%EOF", data)
    return [end.end() for end in ends if int(end[1]) and pointed_to.get(int(end[1]), 0) > end.end()]


def find_revisions(earlier: Page, page: Page, known: list[Spot]) -> Iterator[Spot]:
    """The places where the two show different text or pictures, apart from those `known`."""
    old, new = _pieces(earlier), _pieces(page)
    gone = [piece for key, piece in old.items() if key not in new]
    # Filling in an empty field is what a form is for, and a shape that hides text is an overlay.
    added = [piece for key, piece in new.items() if key not in old]
    telling = gone + [one for one in added if one.source != "Widget" and one.kind != raw.FPDF_PAGEOBJ_PATH]
    for area in _areas(telling, page.bounds)[:_MOST_AREAS]:
        grid = Grid.over(area, 2, 1000)
        if any((area & spot.area).area > area.area / 2 for spot in known):
            continue
        if difference(earlier.render(grid), page.render(grid)).max() < 60:
            continue
        before, after = ([one for one in pieces if (one.bounds & area).area] for pieces in (gone, added))
        was, now = (
            spelt(visible(state, [glyph for piece in pieces for glyph in piece.glyphs]))
            for state, pieces in ((earlier, before), (page, after))
        )
        if was and now:
            what = f"changed the text here to {quoted(now)}" if was != now else "moved the text here"
        elif was or now:
            what = f"added the text {quoted(now)}" if now else "removed text here"
        elif any(one.kind == raw.FPDF_PAGEOBJ_IMAGE for one in before + after):
            what = f"{'changed' if before and after else 'added' if after else 'removed'} a picture here"
        else:
            what = "changed what is drawn here"
        secret = f"Before, it read {quoted(was)}." if was else ""
        yield illustrated(Spot(area, Change("revision", f"A later save of the PDF {what}.", secret)), earlier, page)


def _pieces(page: Page) -> dict[Hashable, _Piece]:
    """By what each is and where, to the nearest point."""
    pieces: dict[Hashable, _Piece] = {}
    numbered = zip(accumulate(glyph.starts_word for glyph in page.glyphs), page.glyphs, strict=True)
    for _, group in groupby(numbered, lambda pair: (pair[0], page.items[pair[1].item].source)):
        word = tuple(glyph for _, glyph in group)
        piece = _Piece(extent(word), raw.FPDF_PAGEOBJ_TEXT, page.items[word[0].item].source, word)
        pieces[spelt(word), *map(round, piece.bounds)] = piece
    for item in page.items:
        kind = item.object.type
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            pieces[zlib.crc32(item.object.get_data()), *map(round, item.bounds)] = _Piece(
                item.bounds, kind, item.source
            )
        elif kind == raw.FPDF_PAGEOBJ_PATH and not item.source:  # text may be stored as outlines
            segments = raw.FPDFPath_CountSegments(item.object)
            pieces[segments, *map(round, item.bounds)] = _Piece(item.bounds, kind, item.source)
    return {key: piece for key, piece in pieces.items() if piece.source in _CONTENT}


def _areas(pieces: list[_Piece], page: Rect) -> list[Rect]:
    """Around the pieces that lie close together, from the top down."""
    if not pieces:
        return []
    grid = Grid.over(page, 1, 1500)
    taken = np.zeros((grid.height, grid.width), np.uint8)
    for piece in pieces:
        x, y, width, height = grid.box(piece.bounds.grown(3))
        taken[y : y + height, x : x + width] = 1
    boxes = cv2.connectedComponentsWithStats(taken)[2][1:, :4].tolist()
    return [area for box in boxes if (area := grid.rect(box).grown(-2)).area]
