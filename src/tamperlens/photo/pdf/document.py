"""One saved state of a PDF: PDFium draws its pages, and pikepdf tells what PDFium keeps to itself."""

import io
import logging
import secrets
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import NamedTuple

import pikepdf
import pypdfium2 as pdfium

from tamperlens.errors import TamperlensError
from tamperlens.photo.limits import check_pages
from tamperlens.photo.pdf.flatten import flatten
from tamperlens.photo.pdf.page import Page

# Both remark on what they repair, and Python prints a record that no handler takes.
for _library in ("pikepdf", "pypdfium2"):
    logging.getLogger(_library).addHandler(logging.NullHandler())

_pdfium_in_use = threading.RLock()  # PDFium allows one thread at a time, even on separate documents


class Extras(NamedTuple):
    """What an image's dictionary adds to its samples."""

    mask: tuple[int, int] | None = None
    """The width and height of whatever makes parts of it transparent."""
    one_bit_mask: bool = False
    remapped: bool = False
    """Whether a decode array changes its colours."""


@contextmanager
def opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    with _pdfium_in_use:
        try:
            document = pdfium.PdfDocument(data)
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise TamperlensError("The PDF is protected by a password.") from error
            raise
        with closing(document):
            yield document


class Document:
    def __init__(self, data: bytes) -> None:
        with opened(data) as document:
            check_pages(len(document))
            self.page_ids: list[object] = list(range(len(document)))
        self._held: pdfium.PdfDocument | None = None
        self._data = data
        self._tag = secrets.token_hex(8)  # so that a file cannot pass its own content off as an annotation
        self._extras: dict[tuple[int, int], dict[int, Extras]] = {}
        self.signed: bytes | None = None
        """The file, if it has associated files: Content Credentials are stored as one."""
        self.notes: tuple[str, ...] = ()
        try:
            with pikepdf.open(io.BytesIO(data)) as pdf:
                if len(pdf.pages) == len(self.page_ids):
                    self.page_ids = [page.obj.objgen for page in pdf.pages]
                self.signed = data if "/AF" in pdf.Root else None
                self._read_extras(pdf)
                self._data = flatten(pdf, self._tag) or data
        except pikepdf.PdfError, AttributeError, TypeError, ValueError:  # viewers show such a file all the same
            self.notes = ("The PDF is malformed: its annotations, form fields and masks may not have been read.",)

    @contextmanager
    def held(self) -> Iterator[pdfium.PdfDocument]:
        """Keeps the file open in PDFium, for reading several pages."""
        with _pdfium_in_use, nullcontext(self._held) if self._held else opened(self._data) as document:
            outer, self._held = self._held, document
            try:
                yield document
            finally:
                self._held = outer

    @contextmanager
    def page(self, number: int, like: Page | None = None) -> Iterator[Page]:
        """With `like`, turned and cropped as that page is."""
        with self.held() as document, closing(document[number - 1]) as page:
            if like:
                page.set_rotation(like.raw.get_rotation())
                page.set_mediabox(*like.raw.get_bbox())
                page.set_cropbox(*like.raw.get_bbox())
            yield Page(page, self._tag)

    def extras(self, image: pdfium.PdfImage) -> Extras:
        """PDFium gives no object numbers, so an image is known by its size and checksum."""
        same_size = self._extras.get(image.get_px_size())
        return same_size.get(zlib.crc32(image.get_data()), Extras()) if same_size else Extras()

    def _read_extras(self, pdf: pikepdf.Pdf) -> None:
        for image in pdf.objects:
            if not isinstance(image, pikepdf.Stream) or image.get("/Subtype") != pikepdf.Name.Image:
                continue
            mask = image.get("/SMask", image.get("/Mask"))
            if not isinstance(mask, pikepdf.Stream):  # it may be its own mask, or name the colours to leave out
                mask = image if mask is not None or image.get("/ImageMask") or image.get("/SMaskInData") else None
            decode = list(image.get("/Decode", ()))
            extras = Extras(remapped=decode != [0, 1] * (len(decode) // 2))
            if mask is not None:
                extras = extras._replace(mask=_size(mask), one_bit_mask=mask.get("/BitsPerComponent", 1) == 1)
            if any(extras):
                self._extras.setdefault(_size(image), {})[zlib.crc32(image.read_raw_bytes())] = extras


def _size(image: pikepdf.Object) -> tuple[int, int]:
    return int(image.Width), int(image.Height)
