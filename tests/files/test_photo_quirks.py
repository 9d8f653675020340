"""Files that other viewers show: damaged metadata, odd JPEGs, deep TIFFs, JPEG XL and camera RAW."""

import io
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from tamperlens import TamperlensError
from tamperlens.photo import PhotoFile, load_photo
from tamperlens.provenance import read_provenance

TRAILER = b"\0\0\x01\x02\x12\0\0\0Panorama_Shot_Info" + bytes(20) + b"\xff\xc0\0\x05\x0cSEFHk\0\0\0SEFT"


def with_chunk(png, kind, content, checksum=None):
    checksum = zlib.crc32(kind + content) if checksum is None else checksum
    return png[:33] + len(content).to_bytes(4) + kind + content + checksum.to_bytes(4) + png[33:]


def test_a_png_with_a_huge_text_is_read(pixels, encode):
    data = with_chunk(encode(pixels, "PNG", 6), b"zTXt", b"Comment\0\0" + zlib.compress(b"x" * 40_000_000))
    photo = load_photo(data)
    assert np.array_equal(photo.stored, pixels) and photo.orientation == 6 and read_provenance(photo)


@given(
    st.sampled_from([b"tEXt", b"zTXt", b"iTXt", b"iCCP", b"eXIf", b"pHYs", b"gAMA"]),
    st.binary(),
    st.none() | st.just(0),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_damaged_png_metadata_costs_the_pixels(pixels, encode, kind, content, checksum):
    photo = load_photo(with_chunk(encode(pixels, "PNG"), kind, content, checksum))
    assert np.array_equal(photo.stored, pixels) and read_provenance(photo)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "start",
    [
        b"\xe0JFIF\0",
        b"\xe1Exif\0\0II*\0",
        b"\xe2ICC_PROFILE\0",
        b"\xe2MPF\0",
        b"\xedPhotoshop 3.0\x008BIM",
        b"\xeeAdobe",
    ],
)
@given(rest=st.binary(max_size=6))
def test_no_damaged_jpeg_metadata_costs_the_pixels(pixels, encode, start, rest):
    whole = encode(pixels, "JPEG")
    photo = load_photo(b"\xff\xd8\xff" + start[:1] + (len(start + rest) + 1).to_bytes(2) + start[1:] + rest + whole[2:])
    assert np.array_equal(photo.stored, load_photo(whole).stored) and read_provenance(photo)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "HEIC"])
@pytest.mark.parametrize("damage", [b"XX\0*\0\0\0\x08", b"MM\0*\xff\xff\xff\xff"])
def test_damaged_exif_costs_no_other_format_its_pixels(pixels, encode, kind, damage):
    whole = encode(pixels, kind, exif=b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x0f\0\x02\0\0\0\x02A\0\0\0\0\0\0\0")
    broken = whole.replace(b"MM\0*\0\0\0\x08", damage)
    assert broken != whole and np.array_equal(load_photo(broken).stored, load_photo(whole).stored)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("trailer", [b"", TRAILER])
def test_a_jpeg_without_an_end_marker_is_read_only_if_every_row_is_there(pixels, encode, options, trailer):
    whole = encode(pixels, "JPEG", quality=95, **options)
    trailer = trailer.replace(b"\xff", b"") if "progressive" in options else trailer
    photo = load_photo(whole[:-2] + trailer)
    assert np.array_equal(photo.stored, load_photo(whole).stored) and "end marker" in photo.notes[0]
    with pytest.raises(TamperlensError, match="cut off"):
        load_photo(whole[: len(whole) * 3 // 4] + trailer)


@pytest.mark.parametrize("stated", [0, 1000])
def test_a_jpeg_that_gives_its_height_last(pixels, encode, stated):
    whole = encode(pixels, "JPEG")
    data = whole[:-2].replace(b"\x08\0\x48\0\x60", b"\x08%b\0\x60" % stated.to_bytes(2)) + b"\xff\xdc\0\4\0\x48\xff\xd9"
    photo = load_photo(data)
    assert np.array_equal(photo.stored, load_photo(whole).stored) and "DNL" in photo.notes[0]


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


@pytest.mark.parametrize("planar", [False, True])
def test_an_extra_channel_of_a_deep_tiff_is_alpha_only_if_it_says_so(pixels, planar):
    def read(colours, extra, kind, photometric="rgb"):
        samples = np.dstack([colours, extra]).astype(np.uint16) * 257
        layout = {"planarconfig": "separate" if planar else "contig", "compression": "lzw"}
        samples = np.moveaxis(samples, -1, 0) if planar else samples
        return load_photo(tiff(samples, photometric=photometric, extrasamples=[kind], **layout)).stored.astype(int)

    half = np.full(pixels.shape[:2], 128)
    assert np.array_equal(read(pixels, half, "unspecified"), pixels)
    assert np.array_equal(read(pixels[..., 1], half, "unspecified", "minisblack")[..., 0], pixels[..., 1])
    for colours, kind in (pixels, "unassalpha"), (pixels // 2, "assocalpha"):
        assert np.abs(read(colours, half, kind) - (pixels / 2 + 127.5)).max() < 3


def test_half_floats(pixels):
    assert np.array_equal(load_photo(tiff(np.float16(pixels / 255), photometric="rgb")).stored, pixels)
    assert np.array_equal(load_photo(tiff(np.float16(pixels[..., 0] / 255))).stored[..., 0], pixels[..., 0])


@given(st.integers(1, 72), st.integers(1, 96), st.booleans())
def test_jpeg_xl_and_its_size(pixels, height, width, boxed):
    part = np.ascontiguousarray(pixels[:height, :width])
    data = imagecodecs.jpegxl_encode(part, lossless=True, usecontainer=boxed, effort=1)
    assert PhotoFile(data).places()[0].pixels == height * width and np.array_equal(load_photo(data).stored, part)
    with pytest.raises(TamperlensError, match="JPEG XL"):
        load_photo(data[:-9])


def test_a_jpeg_packed_as_jpeg_xl_keeps_its_history(pixels, encode):
    original = encode(pixels, "JPEG", 6)
    photo = load_photo(imagecodecs.jpegxl_encode_jpeg(original))
    assert photo.data == original and photo.jpeg and photo.orientation == 6


@pytest.mark.parametrize("step", [1, 2])
def test_camera_raw_is_read_from_a_full_size_preview_or_else_developed(pixels, step):
    scene, file = pixels.repeat(4, 0).repeat(4, 1), io.BytesIO()
    rows, columns = np.indices(scene.shape[:2])
    sensor = scene[rows, columns, rows % 2 + columns % 2].astype(np.uint16) * 257
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker"), (272, "s", 0, "One"), (274, "H", 1, 6)]
    with tifffile.TiffWriter(file) as dng:
        preview = scene[::step, ::step]
        dng.write(preview, subifds=1, subfiletype=1, compression="jpeg", rowsperstrip=999, extratags=tags)
        dng.write(sensor, photometric="cfa", extratags=[(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))])
    photo = load_photo(file.getvalue())
    assert (photo.width, photo.height) == (288, 384) and ("preview", "developed")[step - 1] in photo.notes[0]
    assert np.corrcoef(photo.stored.ravel(), scene.ravel())[0, 1] > 0.9
    assert read_provenance(photo)["camera"] == "Maker One"


@pytest.mark.parametrize(
    "name", ["png-large-text.png", "png-bad-text-crc.png", "jpeg-no-end-marker.jpg", "jpeg-height-at-end.jpg"]
)
def test_reported_files(shared, name):
    photo = load_photo(shared / "reported" / name)
    assert (photo.width, photo.height) == (288, 192) and bool(photo.notes) == name.startswith("jpeg")
