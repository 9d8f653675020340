"""A PDF page as a list of what it draws, any part of which can be rendered.

Positions are in points on the page as shown: turned, with the origin at the top left.
"""

import ctypes
import math
from collections.abc import Iterable
from contextlib import closing
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import PdfMatrix, raw

from tamperlens.orientation import Box


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return max(0, self.right - self.left)

    @property
    def height(self) -> float:
        return max(0, self.bottom - self.top)

    @property
    def area(self) -> float:
        return self.width * self.height

    def __and__(self, other: Rect) -> Rect:
        return Rect(max(self[0], other[0]), max(self[1], other[1]), min(self[2], other[2]), min(self[3], other[3]))

    def __or__(self, other: Rect) -> Rect:
        return Rect(min(self[0], other[0]), min(self[1], other[1]), max(self[2], other[2]), max(self[3], other[3]))

    def grown(self, margin: float) -> Rect:
        return Rect(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def through(self, matrix: PdfMatrix) -> Rect:
        return Rect(*matrix.on_rect(*self))


class Grid(NamedTuple):
    """Pixels laid over a page."""

    matrix: PdfMatrix
    """From pixels to the page."""
    width: int
    height: int

    @classmethod
    def over(cls, area: Rect, scale: float, max_side: int) -> Grid:
        """Upright, at `scale` pixels a point, or fewer if a side would pass `max_side`."""
        scale = min(scale, max_side / max(area.width, area.height, 1))
        size = (max(1, math.ceil(side * scale)) for side in (area.width, area.height))
        return cls(PdfMatrix(1 / scale, 0, 0, 1 / scale, area.left, area.top), *size)

    @property
    def bounds(self) -> Rect:
        return self.rect((0, 0, self.width, self.height))

    def rect(self, box: Box) -> Rect:
        x, y, width, height = box
        return Rect(x, y, x + width, y + height).through(self.matrix)

    def box(self, area: Rect) -> Box:
        """The pixels that an area of the page touches."""
        inside = area.through(inverse(self.matrix)) & Rect(0, 0, self.width, self.height)
        x, y = math.floor(inside.left), math.floor(inside.top)
        return x, y, max(0, math.ceil(inside.right) - x), max(0, math.ceil(inside.bottom) - y)


def inverse(matrix: PdfMatrix) -> PdfMatrix:
    a, b, c, d, e, f = matrix.get()
    determinant = a * d - b * c or 1
    return PdfMatrix(*(value / determinant for value in (d, -b, -c, a, c * f - d * e, b * e - a * f)))


class Item(NamedTuple):
    """A run of text, a path, an image or a shading."""

    object: pdfium.PdfObject
    to_page: PdfMatrix
    """From the space of the form that holds it."""
    bounds: Rect
    source: str
    """Empty for the page's own content; else `Pattern`, `Signature`, or an annotation's subtype."""

    @property
    def is_text(self) -> bool:
        return self.object.type == raw.FPDF_PAGEOBJ_TEXT

    def is_solid(self) -> bool:
        """Whether it can hide a letter, unlike a thin outline."""
        if self.object.type != raw.FPDF_PAGEOBJ_PATH:
            return True
        filled, stroked, width = ctypes.c_int(), ctypes.c_int(), ctypes.c_float()
        raw.FPDFPath_GetDrawMode(self.object, filled, stroked)
        raw.FPDFPageObj_GetStrokeWidth(self.object, width)
        scale = math.hypot(*self.object.get_matrix().multiply(self.to_page).get()[:2])
        return bool(filled.value) or width.value * scale > 2


class Glyph(NamedTuple):
    text: str
    """Empty for a mark in a picture."""
    bounds: Rect
    item: int = -1
    starts_word: bool = False


class Page:
    """`items` are in drawing order, without invisible text such as an OCR layer."""

    def __init__(self, page: pdfium.PdfPage, tag: str) -> None:
        self.raw = page
        left, bottom, right, top = page.get_bbox()
        turned = PdfMatrix().rotate(page.get_rotation()).mirror(False, True)
        corner = Rect(left, bottom, right, top).through(turned)
        self.from_pdf = turned.translate(-corner.left, -corner.top)
        self.bounds = Rect(0, 0, corner.width, corner.height)
        self.items: list[Item] = []
        holders = [(self.from_pdf, "")]
        for one in page.get_objects(max_depth=64):
            to_page, source = holders[one.level]
            if one.type == raw.FPDF_PAGEOBJ_FORM:
                holders[one.level + 1 :] = [(one.get_matrix().multiply(to_page), source or _source(one, tag))]
            elif raw.FPDFTextObj_GetTextRenderMode(one) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
                raw.FPDFPageObj_SetIsActive(one, False)
            else:
                self.items.append(Item(one, to_page, Rect(*to_page.on_rect(*one.get_bounds())), source))
        self.boxes = np.array([item.bounds for item in self.items]).reshape(-1, 4)
        self._shown = set(range(len(self.items)))

    def touching(self, area: Rect, before: int | None = None) -> list[int]:
        """The items whose bounds meet an area; with `before`, only those drawn before that one."""
        return _meeting(self.boxes[:before], area)

    @cached_property
    def glyphs(self) -> list[Glyph]:
        """Without spaces. PDFium drops a letter that lies on its like, so text over a cover is read separately."""
        runs = groupby(range(len(self.items)), lambda index: self.items[index].is_text)
        return [glyph for is_text, run in runs if is_text for glyph in self._read(list(run))]

    def _read(self, run: list[int]) -> list[Glyph]:
        self._show(run)
        indices = {ctypes.addressof(self.items[index].object.raw.contents): index for index in run}
        glyphs, spaced = [], True
        with closing(self.raw.get_textpage()) as text:
            for at in range(text.count_chars()):
                letter = chr(min(raw.FPDFText_GetUnicode(text, at), 0x10FFFF))
                index = indices.get(ctypes.cast(raw.FPDFText_GetTextObject(text, at), ctypes.c_void_p).value or 0)
                if index is not None and not letter.isspace():
                    glyphs.append(Glyph(letter, Rect(*text.get_charbox(at)).through(self.from_pdf), index, spaced))
                spaced = letter.isspace()
        return glyphs

    @cached_property
    def _glyph_boxes(self) -> np.ndarray:
        return np.array([glyph.bounds for glyph in self.glyphs]).reshape(-1, 4)

    def glyphs_in(self, area: Rect) -> list[Glyph]:
        return [self.glyphs[index] for index in _meeting(self._glyph_boxes, area)]

    def render(self, grid: Grid, only: Iterable[int] | None = None, clear: bool = False) -> np.ndarray:
        """uint8 (height, width, 3) RGB on white, or RGBA if `clear`, of all items or of those at `only`."""
        self._show(only)
        kind = raw.FPDFBitmap_BGRA if clear else raw.FPDFBitmap_BGR
        bitmap = pdfium.PdfBitmap.new_native(grid.width, grid.height, kind, rev_byteorder=True)
        pixels = bitmap.to_numpy()
        pixels[:] = 0 if clear else 255
        clip = raw.FS_RECTF(0, 0, grid.width, grid.height)
        raw.FPDF_RenderPageBitmapWithMatrix(bitmap, self.raw, inverse(grid.matrix), clip, raw.FPDF_REVERSE_BYTE_ORDER)
        bitmap.close()
        return pixels

    def _show(self, only: Iterable[int] | None) -> None:
        wanted = set(range(len(self.items)) if only is None else only)
        for index in wanted ^ self._shown:
            raw.FPDFPageObj_SetIsActive(self.items[index].object, index in wanted)
        self._shown = wanted


def _meeting(boxes: np.ndarray, area: Rect) -> list[int]:
    return np.flatnonzero((boxes[:, :2] < area[2:]).all(axis=1) & (boxes[:, 2:] > area[:2]).all(axis=1)).tolist()


def _source(form: pdfium.PdfObject, tag: str) -> str:
    for index in range(raw.FPDFPageObj_CountMarks(form)):
        name, size = (raw.FPDF_WCHAR * 64)(), ctypes.c_ulong()
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(form, index), name, ctypes.sizeof(name), size)
        if (text := bytes(name).decode("utf-16-le", "replace").rstrip("\0")).startswith(tag):
            return text.removeprefix(tag)
    return ""
