import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from tamperlens.datasets.synthesis.pages import draw_receipt
from tamperlens.layout.areas import cut_out
from tamperlens.layout.corners import fill_corners
from tamperlens.layout.pictures import find_pictures
from tamperlens.layout.rectangles import window
from tamperlens.orientation import upright
from tamperlens.photo import load_photo


def as_jpeg(pixels, **settings):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=80, **settings)
    return load_photo(file.getvalue())


@given(st.integers(1, 4), st.integers(2, 40), st.sampled_from(["white", "#eee", "#15202b"]), st.booleans())
def test_panels_are_found(photos, lay_out, count, gutter, ground, lossy):
    sheet, boxes = lay_out(photos[:count], gutter + 8 * lossy, ground)
    found = find_pictures(as_jpeg(sheet).stored if lossy else sheet)
    assert len(found) == count
    assert all(np.abs(np.subtract(found, box)).max(1).min() <= 12 * lossy + 1 for box in boxes)


def test_a_photo_is_found_in_a_bubble_of_a_chat(photos):
    draw = ImageDraw.Draw(screen := Image.new("RGB", (400, 800), "#ece5dd"))
    draw.rectangle((0, 0, 400, 70), "#075e54")
    draw.rounded_rectangle((130, 200, 381, 420), 10, "#dcf8c6")
    draw.rounded_rectangle((10, 450, 250, 500), 10, "white")
    for place in ((140, 395), (20, 465), (20, 25)):
        draw.text(place, "Look at this one", "black", font_size=18)
    screen.paste(Image.fromarray(photos[0]), (136, 206))
    assert find_pictures(np.asarray(screen)) == [(136, 206, 240, 180)]


def test_a_frame_is_left_out(photos, lay_out):
    framed = np.pad(photos[0][3:-3, 3:-3], ((3, 3), (3, 3), (0, 0)))
    assert find_pictures(lay_out([framed])[0]) == [(23, 43, 234, 174)]


@given(st.integers(0, 30))
def test_rounded_corners_are_filled_and_nothing_else_changes(photos, radius):
    ImageDraw.Draw(shape := Image.new("1", (240, 180))).rounded_rectangle((0, 0, 239, 179), radius, 1)
    pixels = np.where(np.asarray(shape)[..., None], photos[0], np.uint8(255))
    fill_corners(pixels)
    assert (pixels.min(2) < 250).all()
    assert np.array_equal(pixels[40:-40], photos[0][40:-40])


@pytest.mark.parametrize("frame", [0, 6])
def test_a_paste_or_a_collage_is_one_picture(photos, frame):
    pasted = photos[0].repeat(2, 0).repeat(2, 1)
    pasted[100 - frame : 280 + frame, 100 - frame : 340 + frame] = 255
    pasted[100:280, 100:340] = photos[1]
    assert find_pictures(pasted) == find_pictures(np.hstack(photos)) == []


def test_photos_and_receipts_hold_no_pictures(photos):
    receipts = [draw_receipt((900, 600), np.random.default_rng(seed)).pixels for seed in range(4)]
    assert not any(map(find_pictures, photos + receipts))


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 99))
def test_any_small_image_is_searched(height, width, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (height, width, 3), np.uint8)
    pixels[: rng.integers(height)] = pixels[:, : rng.integers(width)] = 255
    for box in find_pictures(pixels):
        assert pixels[window(box)].shape[:2] == (box[3], box[2])


@given(st.integers(1, 8), st.integers(0, 60), st.integers(0, 60))
def test_a_part_of_a_jpeg_keeps_the_files_grid(photos, orientation, x, y):
    exif = Image.Exif()
    exif[0x112] = orientation
    photo = as_jpeg(photos[0][:, :235], exif=exif).turned_upright()
    part, box = cut_out(photo, (x, y, 100, 90))
    assert np.array_equal(part.stored, photo.stored[window(box)])
    assert np.array_equal(upright(part.jpeg.luma, orientation), upright(photo.jpeg.luma, orientation)[window(box)])
    blocks = photo.jpeg.luma[:176, :232].reshape(22, 8, 29, 8).swapaxes(1, 2)
    assert (blocks == part.jpeg.luma[:8, :8]).all((2, 3)).any()
