"""Goes through a PDF's pages once, for their pictures, overlays and revisions."""

from dataclasses import dataclass

import pypdfium2 as pdfium

from tamperlens.errors import TamperlensError
from tamperlens.photo.pdf.changes import Spot
from tamperlens.photo.pdf.document import Document
from tamperlens.photo.pdf.overlays import MAX_COVERS, find_overlays
from tamperlens.photo.pdf.page import Grid
from tamperlens.photo.pdf.pictures import Picture, find_pictures
from tamperlens.photo.pdf.revisions import MAX_REVISIONS, earlier_ends, find_revisions
from tamperlens.photo.types import Change

_PAGE_SCALE = 2
_PAGE_SIDE = 2400


@dataclass
class Survey:
    """Of one page."""

    number: int
    whole: Picture
    """The page itself, to be rendered."""
    pictures: list[Picture]
    spots: list[Spot]
    covers: list[int]
    notes: list[str]


def survey(data: bytes, document: Document, only: int | None) -> list[Survey]:
    """Of every page, or of the one numbered `only`."""
    ends = earlier_ends(data)
    notes = []
    if len(ends) > MAX_REVISIONS:
        notes.append(f"Of {len(ends)} earlier saves, only the first and the last {MAX_REVISIONS - 1} were compared.")
        del ends[1 : 1 - MAX_REVISIONS]
    numbers = [number for number in range(1, len(document.page_ids) + 1) if only in (None, number)]
    with document.held():
        surveys = [_survey_page(document, number) for number in numbers]
    for end in ends:
        try:
            _compare(Document(data[:end]), document, surveys)
        except pdfium.PdfiumError, TamperlensError:
            notes.append("An earlier save of the PDF could not be read, so it was not compared.")
    for one in surveys:
        one.notes += dict.fromkeys(notes)
    return surveys


def _survey_page(document: Document, number: int) -> Survey:
    with document.page(number) as page:
        pictures = find_pictures(document, page)
        spots, covers, complete = find_overlays(page, pictures)
    notes = [] if complete else [f"Only the {MAX_COVERS} largest shapes on the page were checked for hidden text."]
    return Survey(number, Picture((), Grid.over(page.bounds, _PAGE_SCALE, _PAGE_SIDE)), pictures, spots, covers, notes)


def _compare(earlier: Document, document: Document, surveys: list[Survey]) -> None:
    """A page keeps its object number when others are put before it. Some editors give a changed page a new one."""
    old, new = earlier.page_ids, document.page_ids
    dropped = iter([number for number, one in enumerate(old, 1) if one not in new])
    partners = [old.index(one) + 1 if one in old else next(dropped, None) for one in new]
    with earlier.held(), document.held():
        for one in surveys:
            if (number := partners[one.number - 1]) is None:
                _of_page(one, "A later save of the PDF added this page.")
                continue
            with document.page(one.number) as page, earlier.page(number, like=page) as before:
                known = [spot for spot in one.spots if spot.change.kind == "revision"]
                one.spots += [_placed(spot, one.pictures) for spot in find_revisions(before, page, known)]
    for number in dropped:
        for one in surveys:
            if one.number == min(number, len(new)):
                _of_page(one, f"A later save of the PDF removed what was page {number}.")


def _placed(spot: Spot, pictures: list[Picture]) -> Spot:
    """With the topmost picture that holds it."""
    holding = (one for one in reversed(pictures) if (one.grid.bounds.grown(2) & spot.area).area > 0.9 * spot.area.area)
    return spot._replace(picture=next(holding, None))


def _of_page(page: Survey, summary: str) -> None:
    if all(spot.change.summary != summary for spot in page.spots):
        page.spots.append(Spot(page.whole.grid.bounds, Change("revision", summary)))
