import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tamperlens.orientation import upright
from tamperlens.overlay import colourise, overlay


def test_the_scale_is_fixed_so_a_faint_map_leaves_the_photo_alone():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    faint = np.linspace(0, 0.04, 2400, dtype=np.float32).reshape(40, 60)
    assert np.array_equal(overlay(pixels, faint), pixels)
    assert np.array_equal(colourise(np.float32([[0.3, 0.4]]))[0, 0], colourise(np.float32([[0.3, 1]]))[0, 0])


def test_the_scale_reads_by_lightness_alone():
    lightness = cv2.cvtColor(colourise(np.linspace(0, 1, 20)[None]), cv2.COLOR_RGB2LAB)[0, :, 0].astype(int)
    assert (np.diff(lightness) > 0).all()


def test_heat_tints_and_the_mask_is_outlined():
    pixels, mask = np.full((100, 100, 3), 90, np.uint8), np.zeros((100, 100), bool)
    mask[20:60, 30:80] = True
    picture = overlay(pixels, mask.astype(np.float32), mask)
    red, green, blue = picture[40, 50].astype(int)
    assert min(red, green) > blue + 80
    assert picture[20, 50].min() > 200
    assert (picture[80] == 90).all()
    assert (pixels == 90).all()


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 8), st.integers(1, 120))
def test_any_turned_photo_fits_the_asked_side(height, width, orientation, max_side):
    pixels = upright(np.zeros((height, width, 3), np.uint8), orientation)
    heatmap = np.ones(pixels.shape[:2], np.float32)
    picture = overlay(pixels, heatmap, heatmap > 0, max_side)
    assert max(picture.shape[:2]) == min(max_side, max(height, width))
    assert (picture.shape[0] - picture.shape[1]) * (pixels.shape[0] - pixels.shape[1]) >= 0
