"""Reads a PDF as its reader sees it: its pictures, what it covers, and what later saves changed."""

import re
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from tamperlens.orientation import upright_box
from tamperlens.photo.limits import check_pages, cut_off
from tamperlens.photo.pdf.document import Document
from tamperlens.photo.pdf.pictures import Picture, decode
from tamperlens.photo.pdf.survey import Survey, survey
from tamperlens.photo.pixels import noted
from tamperlens.photo.types import Contents, Covered, Photo, Place

_COVERED = "The page draws over part of this picture. It is shown so, and was analysed without that."


def read(data: bytes, only: int | None = None) -> Contents:
    """Each picture, after its page if that has a finding outside them. With `only`, just those of that page."""
    data = _without_trailing_bytes(data)
    document = Document(data)
    pages = survey(data, document, only)
    check_pages(sum(len(page.pictures) for page in pages), "photos")
    contents: Contents = {}
    nothing = only is None and not any(page.pictures or page.spots for page in pages)
    for page in pages[:1] if nothing else pages:
        rows = [page.whole] * (nothing or any(not spot.picture for spot in page.spots)) + page.pictures
        for part, picture in enumerate(rows, 1):
            place = Place(page.number, part if len(rows) > 1 else None, picture.grid.width * picture.grid.height)
            contents[place] = partial(_load, document, page, picture)
    return contents


def _without_trailing_bytes(data: bytes) -> bytes:
    """Objects after the last end marker mean a cut-off file: PDFium would rebuild it, and pages would go missing."""
    body, marker, rest = data.rpartition(b"%%EOF")
    if len(rest.rstrip(b"\0")) < 1024 and marker:
        return data.rstrip(b"\0")
    if not marker or re.search(rb"\d\s\d{1,5}\sobj\b", rest):
        raise cut_off("PDF")
    return body + marker


def _load(document: Document, found: Survey, picture: Picture) -> Photo:
    grid = picture.grid
    with document.page(found.number) as page:
        if picture is found.whole:
            photo = Photo(page.render(grid), rendered=True)
        else:
            covers = {index for index in found.covers if index > max(picture.images)} & {*page.touching(grid.bounds)}
            drawn = (page.render(grid, covers, clear=True)[..., 3], page.render(grid)) if covers else None
            photo = decode(document, page, picture)  # last, since it may spoil the page
            photo = _covered(photo, *drawn) if drawn else photo
    changes = tuple(
        replace(spot.change, box=upright_box(grid.box(spot.area), photo.stored.shape, photo.orientation))
        for spot in found.spots
        if (spot.picture or found.whole) is picture
    )
    return replace(
        photo, changes=changes, document=document.signed, notes=(*photo.notes, *document.notes, *found.notes)
    )


def _covered(photo: Photo, alpha: np.ndarray, shown: np.ndarray) -> Photo:
    """What lies under a cover may be a redacted secret, so only `Photo.uncovered` has it."""
    size = photo.stored.shape[1::-1]  # a JPEG's own size may differ from the one that the PDF gives
    mask = cv2.resize(alpha, size) > 0
    if not mask.any():
        return photo
    stored = np.where(mask[..., None], cv2.resize(shown, size), photo.stored)
    return noted(replace(photo, stored=stored, jpeg=None, data=None, covered=Covered(mask, photo)), _COVERED)
