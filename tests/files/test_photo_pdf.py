import io

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image

from tamperlens import TamperlensError
from tamperlens.photo import MAX_PAGES, PhotoFile, load_photo

FILLING = (96, 0, 0, 72, 0, 0)


def build(pages, matrix=FILLING, rotation=0, size=(96, 72)):
    """A PDF from a list of pages, each a list of JPEG bytes and arrays."""
    document = pdfium.PdfDocument.new()
    for pictures in pages:
        page = document.new_page(*size)
        for picture in pictures:
            image = pdfium.PdfImage.new(document)
            if isinstance(picture, bytes):
                image.load_jpeg(io.BytesIO(picture), inline=True)
            else:
                image.set_bitmap(pdfium.PdfBitmap.from_pil(Image.fromarray(picture)))
            image.set_matrix(pdfium.PdfMatrix(*matrix))
            page.insert_obj(image)
        page.set_rotation(rotation)
        page.gen_content()
    return saved(document)


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def test_each_photo_comes_from_its_original_stream(pixels, encode):
    jpeg = encode(pixels, "JPEG", quality=70)
    data = build([[], [jpeg, pixels[:8, :8]], [pixels, jpeg]])
    assert [place[:2] for place in PhotoFile(data).places()] == [(2, None), (3, 1), (3, 2)]
    first = load_photo(data)
    assert first.page == 2 and first.data == jpeg and "only the first" in first.notes[0]
    assert np.array_equal(first.jpeg.luma, load_photo(jpeg).jpeg.luma)
    assert np.array_equal(load_photo(data, 3).stored, pixels) and "2 photos" in load_photo(data, 3).notes[0]
    assert load_photo(data, 3, 2).data == jpeg


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(
    ("matrix", "size"), [(FILLING, (96, 72)), ((-96, 0, 0, 72, 96, 0), (96, 72)), ((0, 96, -72, 0, 72, 0), (72, 96))]
)
def test_a_photo_is_upright_as_the_page_shows_it(pixels, matrix, size, rotation):
    data = build([[pixels]], matrix, rotation, size)
    shown = np.asarray(pdfium.PdfDocument(data)[0].render().to_pil().convert("RGB"), int)
    photo = load_photo(data)
    assert np.array_equal(photo.stored, pixels) and np.abs(photo.pixels - shown).mean() < 2


@pytest.mark.parametrize("inverted", [True, False])
def test_a_cmyk_jpeg_looks_as_the_page_shows_it(pixels, encode, inverted):
    data = encode(Image.fromarray(pixels).convert("CMYK"), "PDF", quality=95)
    data = data if inverted else data.replace(b"/Decode ", b"/Unused ")
    shown = np.asarray(pdfium.PdfDocument(data)[0].render().to_pil().convert("RGB"), int)
    assert np.abs(load_photo(data).pixels - shown).mean() < 2


def test_a_photo_inside_a_turned_form(pixels):
    inner, outer = pdfium.PdfDocument(build([[pixels]])), pdfium.PdfDocument.new()
    form = inner.page_as_xobject(0, outer).as_pageobject()
    form.transform(pdfium.PdfMatrix().rotate(90).translate(0, 96))
    page = outer.new_page(72, 96)
    page.insert_obj(form)
    page.gen_content()
    assert np.array_equal(load_photo(saved(outer)).pixels, np.rot90(pixels, -1))


def test_pdfs_that_are_refused(pixels, encode):
    jpeg = encode(pixels, "JPEG")
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(" + b"o" * 32 + b")/U(" + b"u" * 32 + b")>>/Root"
    for data, cause in [
        (build([[]]), "no photo"),
        (build([[]] * (MAX_PAGES + 1)), "too many pages"),
        (build([[jpeg], [jpeg]])[:-300], "PDF file is cut off"),
        (build([[jpeg[:-500]]]), "JPEG file is cut off"),
        (build([[jpeg]]).replace(b"/Root", lock), "password"),
    ]:
        with pytest.raises(TamperlensError, match=cause):
            load_photo(data)
