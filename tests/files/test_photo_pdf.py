import io

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pikepdf import Name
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
        (build([[]] * (MAX_PAGES + 1)), "too many pages"),
        (build([[jpeg], [jpeg]])[:-300], "PDF file is cut off"),
        (build([[jpeg[:-500]]]), "JPEG file is cut off"),
        (build([[jpeg]]).replace(b"/Root", lock), "password"),
    ]:
        with pytest.raises(TamperlensError, match=cause):
            load_photo(data)


def drawn(content, size=(96, 72), **images):
    """A page that runs `content`. Each image is an array or a JPEG's bytes, or a pair of that and its entries."""
    pdf = pikepdf.new()
    page = pdf.add_blank_page(page_size=size)
    page.Resources = {"/XObject": {f"/{name}": image_stream(pdf, image) for name, image in images.items()}}
    page.Contents = pdf.make_stream(content.encode())
    return pdf


def image_stream(pdf, image):
    image, entries = image if isinstance(image, tuple) else (image, {})
    entries = {key: image_stream(pdf, one) if isinstance(one, np.ndarray) else one for key, one in entries.items()}
    if isinstance(image, bytes):
        data, image, entries = image, load_photo(image).stored, entries | {"Filter": Name.DCTDecode}
    else:
        data = (np.packbits(image, axis=1) if image.dtype == bool else image).tobytes()
    colours = {"ColorSpace": Name.DeviceRGB if image.ndim == 3 else Name.DeviceGray, "BitsPerComponent": 8}
    entries |= {"ImageMask": True} if image.dtype == bool else colours
    return pdf.make_stream(data, Subtype=Name.Image, Width=image.shape[1], Height=image.shape[0], **entries)


@given(st.integers(1, 40), st.booleans(), st.booleans())
def test_strips_are_one_picture(pixels, step, backwards, columns):
    step = min(step, 36) if columns else step
    starts = range(0, pixels.shape[columns], step)[:: -1 if backwards else 1]
    strips = {f"S{at}": pixels[:, at : at + step] if columns else pixels[at : at + step] for at in starts}
    content = ""
    for at, (name, strip) in zip(starts, strips.items(), strict=True):
        height, width = strip.shape[:2]
        content += f"q {width} 0 0 {height} {at * columns} {0 if columns else 72 - at - height} cm /{name} Do Q "
    photo = load_photo(saved(drawn(content, **strips)))
    assert np.array_equal(photo.pixels, pixels) and photo.part is None


def test_jpeg_strips_keep_their_history_and_touching_panels_stay_apart(pixels, encode):
    top, bottom = encode(pixels[:40], "JPEG"), encode(pixels[40:], "JPEG")
    photo = load_photo(saved(drawn("q 96 0 0 40 0 32 cm /A Do Q 96 0 0 32 0 0 cm /B Do", A=top, B=bottom)))
    assert np.array_equal(photo.jpeg.luma, load_photo(encode(pixels, "JPEG")).jpeg.luma)
    panels = drawn("96 0 0 72 0 0 cm /A Do 1 0 0 1 0 1 cm /A Do", (96, 144), A=pixels)
    assert len(PhotoFile(saved(panels)).places()) == 2


@pytest.mark.parametrize("stencil", [True, False])
def test_a_scanners_layers_are_one_picture_at_the_resolution_of_its_ink(stencil):
    paper, blank = np.full((36, 48, 3), 230, np.uint8), np.ones((144, 192), bool)
    blank[21:90:4, 33:150] = False
    ink = blank[16:96, 32:160] if stencil else (np.zeros((18, 24, 3), np.uint8), {"Mask": blank})
    place = "64 0 0 40 16 24" if stencil else "96 0 0 72 0 0"
    photo = load_photo(saved(drawn(f"q 96 0 0 72 0 0 cm /P Do Q {place} cm /I Do", P=paper, I=ink)))
    assert photo.part is None and np.array_equal(photo.pixels[..., 0] > 128, blank)


@pytest.mark.parametrize("clip", ["", "10 10 20 20 re W n"])
def test_soft_masks_and_decode_arrays_are_honoured(pixels, encode, clip):
    def read(image, **entries):
        return load_photo(saved(drawn(f"{clip} 48 0 0 36 5 5 cm /A Do", A=(image, entries))))

    jpeg, alpha = encode(pixels, "JPEG"), np.full((72, 96), 255, np.uint8)
    assert read(jpeg, SMask=alpha).data == read(jpeg, Decode=[0, 1] * 3).data == jpeg
    assert np.abs(read(jpeg, Decode=[1, 0] * 3).pixels.astype(int) + load_photo(jpeg).pixels - 255).mean() < 2
    alpha[:, 50:] = 0
    assert np.array_equal(read(pixels, SMask=alpha).pixels, np.where(alpha[..., None], pixels, 255))
    assert np.array_equal(read(alpha > 0).pixels[..., 0], alpha)


@pytest.mark.filterwarnings("ignore:This document has 1 form widget")
@pytest.mark.parametrize("holder", ["Widget", "Stamp", "Pattern", "unused pattern", "hidden stamp"])
def test_pictures_in_fields_stamps_and_patterns(pixels, encode, holder):
    jpeg = encode(pixels, "JPEG")
    pdf = drawn("/Pattern cs /P scn 0 0 96 72 re f" if holder == "Pattern" else "")
    resources = {"/XObject": {"/A": image_stream(pdf, jpeg)}}
    inner = pdf.make_stream(b"96 0 0 72 0 0 cm /A Do", BBox=[0, 0, 96, 72], Resources=resources)
    if "pattern" in holder.lower():
        inner.PatternType, inner.PaintType, inner.TilingType, inner.XStep, inner.YStep = 1, 1, 1, 96, 72
        pdf.pages[0].Resources.Pattern = {"/P": inner}
    else:
        entry = {"/Subtype": Name("/" + holder.split()[-1].title()), "/Rect": [9, 9, 57, 45], "/AP": {"/N": inner}}
        pdf.pages[0].Annots = [entry | {"/F": 2 if holder == "hidden stamp" else 4}]
    if holder.islower():
        assert load_photo(saved(pdf)).rendered
    else:
        photo = load_photo(saved(pdf))
        assert photo.data == jpeg and photo.orientation == 1


def test_bytes_after_the_end_are_allowed_and_nothing_is_logged(pixels, caplog):
    data = build([[pixels]])
    assert np.array_equal(load_photo(data + b"<html>padding</html>" * 500).stored, pixels) and not caplog.records
    with pytest.raises(TamperlensError, match="cut off"):
        load_photo(data + b"9 0 obj <</Length 9000>> stream\n" + b"x" * 2000)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("photo-in-field", (288, 192)),
        ("strips", (576, 384)),
        ("layered-scan", (600, 800)),
        ("trailing-bytes", (288, 192)),
    ],
)
def test_reported_pdfs_give_one_picture(shared, name, size):
    file = PhotoFile(shared / "reported" / f"pdf-{name}.pdf")
    (photo,) = map(file.load, file.places())
    assert (photo.width, photo.height) == size
