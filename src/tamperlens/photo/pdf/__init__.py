"""Reads the pictures of a PDF."""

import re
from dataclasses import replace
from functools import partial

from tamperlens.errors import TamperlensError
from tamperlens.photo.limits import check_pages, cut_off
from tamperlens.photo.pdf.document import Document
from tamperlens.photo.pdf.pictures import Picture, decode, find_pictures
from tamperlens.photo.types import Contents, Photo, Place


def read(data: bytes) -> Contents:
    document = Document(_without_trailing_bytes(data))
    found = [find_pictures(document, page) for page in document.pages()]
    check_pages(sum(map(len, found)), "photos")
    contents: Contents = {}
    for number, pictures in enumerate(found, 1):
        for part, picture in enumerate(pictures, 1):
            place = Place(number, part if len(pictures) > 1 else None, picture.grid.width * picture.grid.height)
            contents[place] = partial(_picture, document, number, picture)
    if not contents:
        raise TamperlensError("The PDF holds no photo, only text, drawings or icons.")
    return contents


def _without_trailing_bytes(data: bytes) -> bytes:
    """Objects after the last end marker mean a cut-off file: PDFium would rebuild it, and pages would go missing."""
    body, marker, rest = data.rpartition(b"%%EOF")
    if len(rest.rstrip(b"\0")) < 1024 and marker:
        return data.rstrip(b"\0")
    if not marker or re.search(rb"\d\s\d{1,5}\sobj\b", rest):
        raise cut_off("PDF")
    return body + marker


def _picture(document: Document, number: int, picture: Picture) -> Photo:
    with document.page(number) as page:
        photo = decode(document, page, picture)
    return replace(photo, notes=photo.notes + document.notes)
