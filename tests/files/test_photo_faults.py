import io
import os
import struct
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFile

from tamperlens import TamperlensError
from tamperlens.photo import MAX_PAGES, PhotoFile, load_photo
from tamperlens.provenance import read_provenance

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, on the metadata that these tests break

FORMS = {
    "jpeg": ("JPEG", 1, {"orientation": 6}),
    "progressive": ("JPEG", 1, {"progressive": True}),
    "restarts": ("JPEG", 1, {"restart_marker_rows": 1}),
    "png": ("PNG", 1, {}),
    "apng": ("PNG", 2, {}),
    "tiff": ("TIFF", 3, {}),
    "lzw": ("TIFF", 2, {"compression": "tiff_lzw"}),
    "webp": ("WEBP", 1, {}),
    "gif": ("GIF", 2, {}),
    "bmp": ("BMP", 1, {}),
    "avif": ("AVIF", 1, {}),
    "heic": ("HEIC", 1, {}),
    "jp2": ("JPEG2000", 1, {}),
    "ppm": ("PPM", 1, {}),
    "pdf": ("PDF", 2, {"creationDate": None, "modDate": None}),
}


@pytest.fixture(scope="module", params=[*FORMS, "deep.png", "deep.tif"])
def whole(request, pixels, encode):
    if request.param not in FORMS:
        return cv2.imencode(request.param[4:], pixels.astype(np.uint16) * 16)[1].tobytes()
    kind, frames, options = FORMS[request.param]
    return encode([np.roll(pixels, 9 * frame, 0) for frame in range(frames)], kind, **options)


def load_all(data):
    file = PhotoFile(data)
    return [file.load(place) for place in file.places()]


@given(share=st.floats(0, 0.99))
def test_a_cut_file_is_refused(whole, share):
    with pytest.raises(TamperlensError):
        load_all(whole[: int(len(whole) * share)])


@settings(max_examples=40)
@given(changes=st.lists(st.tuples(st.integers(0, 250) | st.integers(-250, 50_000), st.integers(0, 255)), max_size=6))
def test_a_corrupted_file_gives_a_photo_or_our_error(whole, changes):
    data = bytearray(whole)
    for position, value in changes:
        data[position % len(data)] = value
    try:
        file = PhotoFile(bytes(data))
        # A changed size can ask for many megapixels, which is allowed but slow.
        photos = [file.load(place) for place in file.places() if not 2e6 < place.pixels <= 250e6]
    except TamperlensError as error:
        assert changes and str(error).endswith(".")
    else:
        assert all(photo.stored.dtype == np.uint8 and photo.stored.shape[2] == 3 for photo in photos)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(5000)], ids=["bare", "closed", "zeros"])
def test_a_cut_jpeg_never_passes_for_whole(pixels, encode, monkeypatch, options, ending):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as many programs set it
    data = encode(pixels, "JPEG", quality=95, **options)
    for length in (300, len(data) // 2, data.rindex(b"\xff\xda"), len(data) - 150):
        with pytest.raises(TamperlensError, match="cut off"):
            load_photo(data[:length] + ending)
    assert load_photo(data + ending + b"a phone's trailer").width == 96


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"Dear claims team,\r\n", "text, not an image"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04" + bytes(40), "ZIP file is cut off"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", "video"),
        (b"8BPS\0\1", "Photoshop"),
        (b"\xff\x0a\0\0", "JPEG XL"),
        (bytes(500), "not an image"),
        (b"II*\0\x10\0\0\0CR\2\0", "camera RAW"),
        (b"\0\0\0\x18ftypcrx \0\0\0\1crx isom", "camera RAW"),
        (b"FUJIFILMCCD-RAW 0201", "camera RAW"),
    ],
)
def test_the_error_names_what_the_file_is(data, cause):
    with pytest.raises(TamperlensError, match=cause):
        load_photo(data)


def test_paths_that_are_no_files(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, cause in [("gone.jpg", "No such file"), ("", "folder"), ("pipe.jpg", "pipe"), ("a\0", "cannot be read")]:
        with pytest.raises(TamperlensError, match=cause):
            load_photo(tmp_path / name)


def test_too_many_pixels_are_refused_from_the_header(pixels, encode):
    png = bytearray(encode(pixels, "PNG"))
    png[16:24] = struct.pack(">II", 16000, 16000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    jpeg = encode(pixels, "JPEG").replace(struct.pack(">BHH", 8, 72, 96), struct.pack(">BHH", 8, 16000, 16000))
    for source in (bytes(png), jpeg, np.broadcast_to(np.uint8(0), (16000, 16000, 3))):
        with pytest.raises(TamperlensError, match=r"256\.0 megapixels, and the limit is 250"):
            load_photo(source)


@pytest.mark.filterwarnings("error")
def test_pillows_lower_limit_neither_applies_nor_changes(encode, monkeypatch):
    files = [encode(Image.new("L", (1200, 1000)), kind) for kind in ("TIFF", "PNG", "JPEG", "WEBP", "GIF", "AVIF")]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 500_000)
    assert [load_photo(data).width for data in files] == [1200] * 6
    assert Image.MAX_IMAGE_PIXELS == 500_000


def test_an_avif_under_pillows_limit_but_over_half_of_it_is_read(encode, monkeypatch):
    file = encode(Image.new("L", (1200, 1000)), "AVIF")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1_500_000)
    assert load_photo(file).width == 1200


def test_a_jpeg_over_pillows_limit_keeps_its_metadata(encode, monkeypatch):
    exif = Image.Exif()
    exif[0x0110] = "Large camera"
    file = encode(Image.new("L", (1200, 1000)), "JPEG", exif=exif)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 500_000)
    assert read_provenance(load_photo(file))["camera"] == "Large camera"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("side", "megapixels"), [(30000, "900.0"), (65000, "4,225.0")])
def test_a_jpeg_far_over_the_limit_is_too_large_and_not_damaged(pixels, encode, side, megapixels):
    file = encode(pixels, "JPEG").replace(struct.pack(">BHH", 8, 72, 96), struct.pack(">BHH", 8, side, side))
    with pytest.raises(TamperlensError, match=f"too large: {megapixels} megapixels"):
        load_photo(file)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_resolution_tag_costs_neither_the_photo_nor_the_other_tags(pixels, encode):
    """As one camera writes it: the resolution's value lies inside the description."""
    tags = struct.pack("<HHIIHHI4sHHII", 0x010E, 2, 32, 50, 0x0110, 2, 4, b"Cam", 0x011A, 5, 1, 58)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 3) + tags + bytes(40)
    photo = load_photo(encode(pixels, "JPEG", exif=exif))
    assert (photo.width, read_provenance(photo)["camera"]) == (96, "Cam")


def test_only_heic_needs_its_gpl_decoder(pixels, encode, monkeypatch):
    heic = encode(pixels, "HEIC")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert load_photo(encode(pixels, "AVIF")).width == 96
    with pytest.raises(TamperlensError, match="needs pillow_heif"):
        load_photo(heic)


def test_too_many_tiff_pages():
    file = io.BytesIO()
    tifffile.imwrite(file, np.zeros((MAX_PAGES + 1, 8, 8), np.uint8))
    with pytest.raises(TamperlensError, match="too many pages"):
        load_photo(file.getvalue())
