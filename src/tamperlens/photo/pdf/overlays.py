"""Finds what a page draws over its text and pictures, and tells a redaction or a stamp from retyped text.

Whether something is hidden is settled by rendering, so blend modes, clips and masks count as they do for a reader.
"""

import math
import re
import string
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tamperlens.photo.pdf.changes import Spot, illustrated, quoted
from tamperlens.photo.pdf.glyphs import Ink, cut, difference, extent, in_lines, size, spelt, visible
from tamperlens.photo.pdf.page import Glyph, Grid, Page, Rect
from tamperlens.photo.pdf.pictures import Picture
from tamperlens.photo.types import Change

MAX_COVERS = 300
"""Examined on one page, the largest first. A plot may have thousands of dots."""

_FIELDS = ("Widget", "Signature")
_PANEL_LETTERS = {form.format(letter) for letter in string.ascii_letters for form in ("{}", "{})", "({})")}
_REDACTION = re.compile(r"redact|remov|withh[eo]ld|omitted|confidential|geschwärzt|\(b\) ?\(|xxx|[*•█#]{2}", re.I)


class Overlays(NamedTuple):
    spots: list[Spot]
    covers: list[int]
    """The items that blot out part of a picture, whether or not that part holds text."""
    complete: bool


class _Cover(NamedTuple):
    """An item that may hide something, with its surroundings."""

    item: int
    grid: Grid
    beneath: np.ndarray
    """RGB, just before it is drawn."""
    alone: np.ndarray
    opaque: np.ndarray

    def hides(self, glyph: Glyph) -> bool:
        part = cut(self.opaque, self.grid, glyph.bounds)
        return bool(part.size) and (glyph.bounds & self.grid.bounds) == glyph.bounds and part.mean() > 0.75


def find_overlays(page: Page, pictures: Sequence[Picture]) -> Overlays:
    candidates = sorted(_candidates(page, pictures), key=lambda index: -page.items[index].bounds.area)
    spots: list[Spot] = []
    covers = candidates[MAX_COVERS:]
    for index in sorted(candidates[:MAX_COVERS]):
        if not (cover := _examine(page, index)):
            continue
        spot = _judge(page, cover, pictures)
        if spot and not any(_repeats(spot, other) for other in spots):
            spots.append(illustrated(spot, page, page, index))
        if spot or not _is_stacked(page, cover, pictures):
            covers.append(index)
    return Overlays(spots, covers, len(candidates) <= MAX_COVERS)


def _is_stacked(page: Page, cover: _Cover, pictures: Sequence[Picture]) -> bool:
    """Whether it is another picture in the very place of an earlier one, each to be shown by itself."""
    bounds = page.items[cover.item].bounds
    in_place = any(one.images[0] < cover.item and math.dist(one.grid.bounds, bounds) < 1 for one in pictures)
    return in_place and cover.alone[cover.opaque].std(axis=0).max() > 5


def _repeats(spot: Spot, other: Spot) -> bool:
    return (spot.area & other.area).area > spot.area.area / 2 and spot.change.replaced <= other.change.replaced


def _candidates(page: Page, pictures: Sequence[Picture]) -> Iterator[int]:
    """The shapes and images that reach well into earlier text or an earlier picture."""
    is_text = np.array([item.is_text for item in page.items], bool)
    sides = page.boxes[:, 2:] - page.boxes[:, :2]
    lower = {index: picture for picture in pictures for index in picture.images}
    under = np.union1d(np.flatnonzero(is_text), list(lower)).astype(int)
    needed = np.minimum(np.where(is_text, sides.min(axis=1) / 3, 2), 4)[under]
    boxes = page.boxes[under]
    for index in np.flatnonzero(~is_text & (sides.min(axis=1) > 2)).tolist():
        own, count = page.boxes[index], np.searchsorted(under, index)
        overlap = np.minimum(boxes[:count, 2:], own[2:]) - np.maximum(boxes[:count, :2], own[:2])
        reached = set(under[:count][overlap.min(axis=1) > needed[:count]].tolist())
        if picture := lower.get(index):
            reached -= set(picture.images)
            if picture.fills(page) or (is_text.sum() > 5 and not is_text[index:].any() and _over_all(page, picture)):
                reached = {one for one in reached if not is_text[one]}  # some scanners put their OCR text beneath
        if reached and page.items[index].source != "Pattern" and page.items[index].is_solid():
            yield index


def _over_all(page: Page, picture: Picture) -> bool:
    return all((glyph.bounds & picture.grid.bounds).area for glyph in page.glyphs)


def _examine(page: Page, index: int) -> _Cover | None:
    area = page.items[index].bounds & page.bounds
    if not area.area:
        return None
    margin = min(max(area.height, 8), 30)
    around = Rect(area.left - 3 * margin, area.top - margin / 2, area.right + 3 * margin, area.bottom + margin / 2)
    grid = Grid.over(around, 4, 1200)
    painted = page.render(grid, [index], clear=True)[..., 3] > 215
    if not painted.any():
        return None
    earlier = page.touching(grid.bounds, index)
    alone = page.render(grid, [index])
    beneath = page.render(grid, earlier)
    through = difference(page.render(grid, [*earlier, index]), alone)[painted] > 40
    if (
        through.sum() > 0.2 * (difference(beneath, np.full_like(beneath, 255))[painted] > 95).sum()
    ):  # as under a highlighter
        return None
    return _Cover(index, grid, beneath, alone, painted)


def _judge(page: Page, cover: _Cover, pictures: Sequence[Picture]) -> Spot | None:
    item, grid = page.items[cover.item], cover.grid
    near = page.glyphs_in(item.bounds)
    hidden = visible(page, [one for one in near if one.item < cover.item and cover.hides(one)], cover.item)
    hidden = hidden if any(glyph.text.isalnum() for glyph in hidden) else []  # dots and rules are there to be filled
    under = [one for one in pictures if one.images[0] < cover.item and (one.grid.bounds & item.bounds).area]
    under = [one for one in under if cover.item not in one.images]
    old, is_text = Ink.within(cover.beneath, cover.opaque), bool(hidden)
    on_scan = any(one.fills(page) for one in under)
    if old and under and not hidden and item.source not in _FIELDS:
        hidden, is_text = _hidden_marks(cover, old, on_scan)
    if not hidden:
        return None

    place = extent(hidden)
    shown = page.render(grid, page.touching(grid.bounds))
    new = Ink.within(shown, cover.opaque)
    typed = visible(page, [one for one in near if one.item > cover.item])
    written = typed or (list(filter(cover.hides, new.glyphs(grid))) if new else [])
    was, now = spelt(hidden), spelt(typed)
    if was and (f" {was} " in f" {now} " or was.replace(" ", "") == now.replace(" ", "")):
        return None
    if cut(difference(shown, cover.beneath), grid, place).max() < 60:
        return None
    replaced = False
    if old and new and written and _in_place(extent(written), place):
        if not (was and now) and _same_shapes(grid, old, new, cover):
            return None
        replaced = 0.6 < size(written) / size(hidden) < 1.5 and _same_colours(old, new) and _same_kind(was, now)
        replaced &= (bool(typed) or _is_writing(written, hidden)) and not _is_framed(new, cover, written)
    if not is_text and any(map(str.isalpha, now)):
        return None
    # A panel's letter, or a caption on a photo, hides a shop sign only by chance.
    if now and old and not (was or on_scan) and (now in _PANEL_LETTERS or not (replaced or old.is_on_paper)):
        return None
    if item.source in _FIELDS:  # a field may lie over its own hint
        is_text, replaced = False, replaced and any(map(str.isdigit, was))
    if not (is_text or replaced):
        return None
    if replaced:
        summary = "Text was covered, and other text that looks like it was put in its place"
        summary += f": {quoted(now)}." if now else "."
    else:
        summary = "Something drawn on the page hides text here, as a redaction or a stamp would."
    secret = f"The hidden text is {quoted(was)}." if was else ""
    area = (place | extent(written) if replaced else place).grown(1)
    return Spot(area, Change("overlay", summary, secret, replaced), None if was else under[-1])


def _hidden_marks(cover: _Cover, ink: Ink, on_scan: bool) -> tuple[list[Glyph], bool]:
    """The letters of a picture under a cover, and whether they are surely text.

    A figure that stands alone on a scan counts only once it is seen to be retyped.
    """
    on_paper = on_scan and ink.is_on_paper
    for strength in (0.5, 0.2) if on_paper else (0.5,):  # faded print falls apart at the first
        marks = ink.glyphs(cover.grid, strength)
        hidden, lined = (list(filter(cover.hides, some)) for some in (marks, in_lines(marks)))
        if lined and 2 * len(lined) >= len(hidden) and (on_scan or extent(lined).width > 1.5 * size(lined)):
            return lined, True
        if on_paper and 0 < len(hidden) < 7 and extent(hidden).height < 1.3 * size(hidden):
            return hidden, False
    return [], False


def _in_place(new: Rect, old: Rect) -> bool:
    common = new & old
    return common.height > min(new.height, old.height) / 2 and common.width > min(new.width, old.width) / 4


def _same_shapes(grid: Grid, old: Ink, new: Ink, cover: _Cover) -> bool:
    before, after = (list(filter(cover.hides, ink.glyphs(grid))) for ink in (old, new))
    if not before or len(before) != len(after):
        return False
    return all(old.shape(grid, one) @ new.shape(grid, other) > 0.88 for one, other in zip(before, after, strict=True))


def _same_colours(old: Ink, new: Ink) -> bool:
    """Print fades and paper greys in a scan, so lightness may differ far more than hue."""
    if (old.colour.mean() < old.ground.mean()) != (new.colour.mean() < new.ground.mean()):
        return False
    return np.ptp(old.ground - new.ground) < 60 and np.ptp(old.colour - new.colour) < 70


def _same_kind(was: str, now: str) -> bool:
    """A word in place of a figure is a label, and deceives nobody."""
    if _REDACTION.search(now):
        return False
    return not (was and now) or any(map(str.isdigit, was)) == any(map(str.isdigit, now))


def _is_writing(marks: Sequence[Glyph], hidden: Sequence[Glyph]) -> bool:
    """Whether the marks in a pasted image are text, and about as much as it hides."""
    return len(marks) <= 2 * len(hidden) + 2 and (len(marks) < 3 or 2 * len(in_lines(marks)) >= len(marks))


def _is_framed(ink: Ink, cover: _Cover, written: Sequence[Glyph]) -> bool:
    """Whether lines close the text in on all four sides, as on a stamp."""
    x, y, width, height = cover.grid.box(extent(written))
    fresh = (ink.strength > 0.5) & (difference(cover.beneath, np.full_like(cover.beneath, ink.ground)) < 40)
    rows, columns = fresh[:, x : x + width].mean(axis=1) > 0.6, fresh[y : y + height].mean(axis=0) > 0.6
    return all(side.any() for side in (rows[:y], rows[y + height :], columns[:x], columns[x + width :]))
