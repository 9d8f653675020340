"""Finds the pictures among a page's images, and decodes each from its original streams where it can."""

import ctypes
import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import PdfMatrix, raw

from tamperlens.photo import jpeg
from tamperlens.photo.pdf.document import Document, Extras
from tamperlens.photo.pdf.page import Grid, Item, Page, Rect, inverse
from tamperlens.photo.pixels import from_image
from tamperlens.photo.types import Jpeg, Photo

MIN_SIDE = 32
"""Smaller pictures are rules, bullets and icons."""

_LAYERED = "The page is stored as a scanner’s layers, and was analysed as they show together."

# By the ways that the stored columns and rows run on screen: each is (right, down).
_ORIENTATIONS = {
    (1, 0, 0, 1): 1,
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


@dataclass(frozen=True)
class Picture:
    """What a reader takes for one picture."""

    images: tuple[int, ...]
    """Indices of the page's items. Strips are in the order of their pixels."""
    grid: Grid
    """Its stored pixels."""
    joined: Literal["rows", "columns", "layers"] | None = None

    @property
    def orientation(self) -> int:
        """As the page shows it, to the nearest quarter turn. Viewers ignore an image's EXIF tag."""
        a, b, c, d, _, _ = self.grid.matrix.get()
        runs = np.array([a, b, c, d]) * ([1, 0, 0, 1] if abs(a * d) >= abs(b * c) else [0, 1, 1, 0])
        return _ORIENTATIONS.get(tuple(np.sign(runs)), 1)

    def fills(self, page: Page) -> bool:
        """Whether it takes up most of the page, as a scan does."""
        return (self.grid.bounds & page.bounds).area > page.bounds.area / 2


def find_pictures(document: Document, page: Page) -> list[Picture]:
    """In drawing order."""
    pictures: list[Picture] = []
    for index, item in enumerate(page.items):
        if item.object.type != raw.FPDF_PAGEOBJ_IMAGE or item.source == "Signature":
            continue
        extras = document.extras(item.object)
        image = Picture((index,), _grid(item, extras))
        if pictures and page.items[pictures[-1].images[0]].source == item.source:
            last = pictures[-1]
            if whole := (last.fills(page) and _with_layer(last, image, extras)) or _with_strip(last, image):
                pictures[-1] = whole
                continue
        pictures.append(image)
    return [picture for picture in pictures if min(picture.grid[1:]) >= MIN_SIDE]


def _grid(item: Item, extras: Extras) -> Grid:
    width, height = (max(*sides, 1) for sides in zip(item.object.get_px_size(), extras.mask or (0, 0), strict=True))
    to_unit_square = PdfMatrix(1 / width, 0, 0, -1 / height, 0, 1)
    return Grid(to_unit_square.multiply(item.object.get_matrix()).multiply(item.to_page), width, height)


def _with_strip(picture: Picture, strip: Picture) -> Picture | None:
    """Panels of a figure may touch too, and joining those would make a splice: strips are long and thin."""
    (matrix, width, height), (_, across, down) = picture.grid, strip.grid
    relative = strip.grid.matrix.multiply(inverse(matrix))
    corners = (*relative.on_point(0, 0), *relative.on_point(across, down))
    count = len(picture.images)
    places: list[tuple[Literal["rows", "columns"], int, int]] = []
    if across == width >= 2 * max(down, height / count):
        places += [("rows", 0, height), ("rows", 0, -down)]
    if down == height >= 2 * max(across, width / count):
        places += [("columns", width, 0), ("columns", -across, 0)]
    for joined, x, y in places:
        if picture.joined in (None, joined) and math.dist(corners, (x, y, x + across, y + down)) < 2.5:
            whole = Rect(0, 0, width, height) | Rect(*corners)
            size = width + across * (joined == "columns"), height + down * (joined == "rows")
            stretch = PdfMatrix(whole.width / size[0], 0, 0, whole.height / size[1], whole.left, whole.top)
            images = picture.images + strip.images if x + y > 0 else strip.images + picture.images
            return Picture(images, Grid(stretch.multiply(matrix), *size), joined)
    return None


def _with_layer(scan: Picture, layer: Picture, extras: Extras) -> Picture | None:
    """Mixed raster content: ink goes over a coarse background through masks, which are at least as fine."""
    area, whole = layer.grid.bounds, scan.grid.bounds
    if not extras.mask or not area.area or (area & whole).area < 0.95 * area.area:
        return None
    finer = math.sqrt(math.prod(layer.grid[1:]) / area.area * whole.area / math.prod(scan.grid[1:]))
    if extras.one_bit_mask:
        is_layer = finer > 0.95 or scan.joined == "layers"
    else:
        is_layer = finer > 0.95 and area.area > 0.95 * whole.area
    if not is_layer:
        return None
    grid = scan.grid
    if finer > 1.05 and area.area > 0.95 * whole.area and (area & whole.grown(1)) == area:
        grid = layer.grid
    elif finer > 1.05:
        scale = min(finer, 4)
        grid = Grid(
            PdfMatrix().scale(1 / scale, 1 / scale).multiply(grid.matrix), *(round(scale * n) for n in grid[1:])
        )
    return Picture(scan.images + layer.images, grid, "layers")


def decode(document: Document, page: Page, picture: Picture) -> Photo:
    if picture.joined == "layers":
        photo = Photo(page.render(picture.grid, picture.images), notes=(_LAYERED,))
    else:
        parts = [_decode_image(document, page.items[index]) for index in picture.images]
        photo = _join(parts, axis=int(picture.joined == "columns")) if picture.joined else parts[0]
    return replace(photo, orientation=picture.orientation)


def _join(strips: list[Photo], axis: int) -> Photo:
    """JPEG strips keep their history where their blocks and tables line up."""
    history, jpegs = None, [strip.jpeg for strip in strips if strip.jpeg]
    in_step = len(jpegs) == len(strips) and not any(one.luma.shape[axis] % 8 for one in jpegs[:-1])
    if in_step and all(np.array_equal(one.table, jpegs[0].table) for one in jpegs):
        history = Jpeg(np.concatenate([one.luma for one in jpegs], axis), jpegs[0].table)
    notes = tuple(dict.fromkeys(note for strip in strips for note in strip.notes))
    return Photo(np.concatenate([strip.stored for strip in strips], axis), jpeg=history, notes=notes)


def _decode_image(document: Document, item: Item) -> Photo:
    image, extras = item.object, document.extras(item.object)
    if extras.mask:
        grid = _grid(item, extras)
        masked = _with_mask(image, grid)
        if masked.notes or grid[1:] != image.get_px_size():  # many masks hide nothing
            return masked
    if image.get_filters(skip_simple=True) not in (["DCTDecode"], ["DCT"]):
        return from_image(image.get_bitmap().to_pil())
    stream = jpeg.parse(bytes(image.get_data(decode_simple=True)))
    photo = jpeg.decode(stream)
    if extras.remapped or stream.header.mode == "CMYK":  # whether CMYK is inverted is for the PDF to say
        return replace(photo, stored=from_image(image.get_bitmap().to_pil()).stored, jpeg=None)
    return photo


def _with_mask(image: pdfium.PdfImage, grid: Grid) -> Photo:
    """PDFium applies a mask only as it draws. This draws the image unclipped at its own size, spoiling the page."""
    x, y = _middle_of_clip(image)
    raw.FPDFPageObj_TransformClipPath(image, *PdfMatrix().translate(-x, -y).scale(10_000, 10_000).get())
    image.set_matrix(PdfMatrix(grid.width, 0, 0, grid.height))
    return from_image(image.get_bitmap(render=True, scale_to_original=False).to_pil())


def _middle_of_clip(image: pdfium.PdfImage) -> tuple[float, float]:
    clip, inside = raw.FPDFPageObj_GetClipPath(image), Rect(*image.get_bounds())
    for path in range(raw.FPDFClipPath_CountPaths(clip)):
        points, x, y = [], ctypes.c_float(), ctypes.c_float()
        for segment in range(raw.FPDFClipPath_CountPathSegments(clip, path)):
            raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(clip, path, segment), x, y)
            points.append((x.value, y.value))
        inside &= Rect(*np.min(points, 0), *np.max(points, 0))
    return (inside.left + inside.right) / 2, (inside.top + inside.bottom) / 2
