import csv
import io
import tracemalloc

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from scipy.fft import dctn

from tamperlens import Analyzer, TamperlensError
from tamperlens.photo import PhotoFile, load_photo


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def test_every_readable_public_file_has_its_listed_size(shared):
    with (shared / "formats/index.tsv").open() as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    assert sum(bool(row["width"]) for row in rows) == 80
    for row in rows:
        path = shared / "formats" / row["file"]
        if not row["width"]:
            with pytest.raises(TamperlensError, match="support"):
                load_photo(path)
            continue
        photo = load_photo(path)
        assert (photo.width, photo.height) == (int(row["width"]), int(row["height"])), row["file"]
        assert photo.stored.dtype == np.uint8 and photo.stored.shape[2] == 3 and photo.stored.flags.c_contiguous
        if int(row["frames"]) > 1:
            assert "only the first" in str(photo.notes) or "first frame" in str(photo.notes), row["file"]


def test_a_lossless_container_does_not_change_the_heat_map(pixels, encode, toy_model):
    opaque = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    wide = pixels.astype(np.uint16) * 257
    sources = [
        *(encode(pixels, kind) for kind in ("PNG", "BMP", "TIFF", "PPM", "JPEG2000")),
        encode(pixels, "TIFF", compression="tiff_lzw"),
        encode(pixels, "WEBP", lossless=True),
        encode(opaque, "PNG"),
        cv2.imencode(".png", wide[..., ::-1])[1].tobytes(),
        tiff(wide, bigtiff=True),
        bytearray(encode(pixels, "PNG")),
        Image.fromarray(pixels),
    ]
    analyzer = Analyzer(toy_model)
    expected = analyzer.analyze(pixels).heatmap
    assert expected.max() > 0.5
    for source in sources:
        result = analyzer.analyze(source)
        assert np.array_equal(result.photo.stored, pixels) and np.array_equal(result.heatmap, expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIC"])
def test_an_orientation_tag_only_turns_the_photo(pixels, encode, kind):
    unturned = load_photo(encode(pixels, kind)).stored
    for tag in range(2, 9) if kind != "HEIC" else (5, 6):
        data = encode(pixels, kind, tag)
        photo = load_photo(data)
        assert photo.orientation == tag and np.array_equal(photo.stored, unturned)
        if kind != "HEIC":
            assert np.array_equal(photo.pixels, ImageOps.exif_transpose(Image.open(io.BytesIO(data))))


def test_an_orientation_tag_gives_the_heat_map_of_the_turned_pixels(pixels, encode, toy_model):
    analyzer, tagged = Analyzer(toy_model), encode(pixels, "JPEG", 6)
    assert np.array_equal(analyzer.analyze(tagged).heatmap, analyzer.analyze(load_photo(tagged).pixels).heatmap)
    assert load_photo(encode(pixels, "JPEG", 77)).orientation == 1
    assert load_photo(Image.open(io.BytesIO(encode(pixels, "JPEG", 6)))).orientation == 6


def test_content_decides_the_format(pixels, encode, tmp_path):
    (tmp_path / "tiff.jpg").write_bytes(encode(pixels, "TIFF"))
    (tmp_path / "jpeg.png").write_bytes(encode(pixels, "JPEG"))
    assert load_photo(tmp_path / "tiff.jpg").jpeg is None
    assert load_photo(tmp_path / "jpeg.png").jpeg is not None


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("swap_tables", [False, True])
def test_luma_lies_on_the_steps_of_its_table(pixels, encode, progressive, swap_tables):
    table = 8 + 3 * np.arange(8)[:, None] + np.arange(8)  # not symmetric, so a transposed or zigzag order fails
    data = encode(pixels // 2 + 60, "JPEG", 6, qtables=[table.ravel().tolist(), [50] * 64], progressive=progressive)
    if swap_tables:  # luma now uses table 1
        data = data.replace(b"\xff\xdb\x00\x43\x00", b"FIRST").replace(b"\xff\xdb\x00\x43\x01", b"\xff\xdb\x00\x43\x00")
        data = data.replace(b"FIRST", b"\xff\xdb\x00\x43\x01")
        data = data.replace(bytes.fromhex("012200021101031101"), bytes.fromhex("012201021100031100"))
    jpeg = load_photo(data).jpeg
    assert np.array_equal(jpeg.table, table)
    blocks = jpeg.luma.reshape(9, 8, 12, 8).swapaxes(1, 2) - 128.0
    steps = dctn(blocks, axes=(2, 3), norm="ortho") / jpeg.table
    assert np.abs(steps - steps.round()).max() < 0.2


def test_a_jpeg_without_a_luma_plane_has_no_history(pixels, encode):
    assert load_photo(encode(pixels, "JPEG", keep_rgb=True)).jpeg is None
    cmyk = load_photo(encode(Image.fromarray(pixels).convert("CMYK"), "JPEG", quality=95))
    assert cmyk.jpeg is None and np.abs(cmyk.stored - pixels.astype(int)).mean() < 5
    grey = load_photo(encode(pixels[..., 1], "JPEG"))
    assert np.array_equal(grey.jpeg.luma, grey.stored[..., 0])


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_deep_data_is_scaled_from_the_bits_that_it_uses(pixels, bits):
    deep = (pixels.astype(np.uint16) << (bits - 8)) + (1 << (bits - 8)) // 2
    turned = {"extratags": [(274, "H", 1, 6)]}
    for source in (
        deep,
        tiff(deep, **turned),
        tiff(deep, byteorder=">", compression="zlib", tile=(32, 32)),
        tiff(np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig="separate", **turned),
        *(cv2.imencode(suffix, deep[..., ::-1])[1].tobytes() for suffix in (".png", ".ppm")),
    ):
        assert np.array_equal(load_photo(source).stored, pixels)
    for grey in (tiff(deep[..., 0], byteorder=">"), cv2.imencode(".png", deep[..., 0])[1].tobytes()):
        assert np.array_equal(load_photo(grey).stored[..., 2], pixels[..., 0])


def test_a_dark_photo_widened_to_16_bits_stays_dark(pixels):
    assert np.array_equal(load_photo((pixels // 8).astype(np.uint16) * 257).stored, pixels // 8)


def test_a_stuck_pixel_does_not_darken_12_bit_data(pixels):
    deep, expected = pixels.astype(np.uint16) << 4, pixels.copy()
    deep[3, 4], expected[3, 4] = 0xFFFF, 255
    assert np.array_equal(load_photo(deep).stored, expected)


def test_an_array_may_be_reused_after_it_is_loaded(pixels):
    frame = pixels.copy()
    photo = load_photo(frame)
    frame[:] = 0
    assert np.array_equal(photo.stored, pixels)


def test_white_is_zero_at_16_bits(pixels):
    data = tiff(pixels[..., 0].astype(np.uint16) * 257, photometric="miniswhite")
    assert np.array_equal(load_photo(data).stored[..., 0], 255 - pixels[..., 0])


def test_arrays_of_any_sensible_type(pixels):
    for array in (pixels / 255, pixels.astype(np.float32), pixels.astype(int), np.asfortranarray(pixels)):
        assert np.array_equal(load_photo(array).stored, pixels)
    assert np.array_equal(load_photo(tiff(np.float32(pixels / 255), photometric="rgb")).stored, pixels)
    assert set(np.unique(load_photo(pixels[..., 0] > 99).stored)) == {0, 255}
    assert load_photo(pixels / 250).stored.mean() == pytest.approx(pixels.mean(), abs=1)
    assert load_photo(pixels / 100).stored.mean() == pytest.approx(pixels.mean(), abs=1)
    assert "scaled" in load_photo(pixels / 127.5 - 1).notes[0]


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_pillow_mode(mode):
    assert load_photo(Image.new(mode, (5, 4))).stored.shape == (4, 5, 3)


@pytest.mark.parametrize(
    "source",
    [np.zeros((3, 9, 9)), np.zeros(9), np.zeros((0, 9, 3)), np.full((9, 9), np.nan), np.full((9, 9), "a"), None, 7],
)
def test_senseless_sources_are_refused(source):
    with pytest.raises(TamperlensError):
        load_photo(source)


def test_what_a_viewer_cannot_see_is_not_analysed(pixels, encode):
    alpha = np.full(pixels.shape[:2], 255, np.uint8)
    alpha[:40] = 0
    photo = load_photo(encode(np.dstack([pixels, alpha]), "PNG"))
    assert (photo.stored[:40] == 255).all() and np.array_equal(photo.stored[40:], pixels[40:])
    assert "white" in photo.notes[0]


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF"])
def test_an_animation_says_that_one_frame_was_analysed(pixels, encode, kind):
    data = encode([pixels, 255 - pixels], kind)
    assert len(PhotoFile(data).places()) == 1
    photo = load_photo(data)
    assert "first frame" in photo.notes[-1] and photo.page is None and photo.stored[15, 20, 0] > 200


def test_tiff_pages(pixels, encode):
    data = encode([pixels, pixels[:40, :50, 0]], "TIFF")
    assert [place.page for place in PhotoFile(data).places()] == [1, 2]
    first, second = load_photo(data), load_photo(data, 2)
    assert first.page == 1 and "only the first" in first.notes[0]
    assert (second.page, second.width, second.notes) == (2, 50, ())
    for page in (0, 3):
        with pytest.raises(TamperlensError, match=f"no photo on page {page}"):
            load_photo(data, page)


def test_a_tiff_thumbnail_is_no_page(pixels):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(pixels[::4, ::4], subfiletype=1)
        writer.write(pixels.astype(np.uint16) * 257)
    photo = load_photo(file.getvalue())
    assert photo.page is None and np.array_equal(photo.stored, pixels)


def test_a_phone_photo_is_decoded_whole_and_without_spare_copies(encode):
    data = encode(Image.new("RGB", (4000, 3000), "teal"), "JPEG")
    tracemalloc.start()
    photo = load_photo(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert photo.jpeg.luma.shape == (3000, 4000)
    assert peak < 1.2 * (photo.stored.nbytes + photo.jpeg.luma.nbytes)
