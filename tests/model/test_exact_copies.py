import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tamperlens.datasets.synthesis.pages import draw_screen
from tamperlens.datasets.synthesis.sources import Scene
from tamperlens.detectors.copies.predict import with_exact_copies
from tamperlens.detectors.prediction import Prediction
from tamperlens.photo import Photo
from tamperlens.regions import find_regions


def searched(pixels, suspected=np.s_[:0]):
    """What a network that sees nothing is left with."""
    heatmap, cells = np.zeros(pixels.shape[:2], np.float32), [-(-side // 8) for side in pixels.shape[:2]]
    heatmap[suspected] = 0.01
    blind = Prediction(heatmap, np.full(cells, -9.0), partner=np.full((*cells, 2), np.nan, np.float32))
    return with_exact_copies(blind, Photo(np.ascontiguousarray(pixels)))


@given(st.integers(0, 360), st.integers(0, 200), st.integers(0, 360), st.integers(300, 560))
def test_a_copy_is_proven_whatever_the_network_thinks(coffee, top, left, y, x):
    if (y - top) % 8 == (x - left) % 8 == 0:
        x -= 1
    pixels = np.clip(coffee * 0.8 + np.random.default_rng(0).normal(25, 2, coffee.shape), 0, 255).astype(np.uint8)
    pixels[y : y + 40, x : x + 40] = pixels[top : top + 40, left : left + 40]
    found = searched(pixels, np.s_[:, 290:])
    (region,) = find_regions(found, 0.5)[1]
    assert found.score > 0.9999
    assert region.box == (x, y, 40, 40)
    assert region.source_box == pytest.approx((left, top, 40, 40), abs=1)


@given(st.integers(0, 10_000))
def test_a_drawn_page_proves_nothing(coffee, seed):
    assert searched(draw_screen((400, 600), Scene(coffee, []), np.random.default_rng(seed)).pixels).score < 0.01


def test_a_picture_shown_twice_on_a_page_proves_nothing(coffee):
    page = np.full((300, 400, 3), 255, np.uint8)
    page[20:100, 21:101] = page[151:231, 21:101] = coffee[200:280, 30:110]
    assert searched(page).score < 0.01


@pytest.mark.parametrize(("container", "quality"), [("JPEG", 5), ("JPEG", 40), ("WEBP", 20), ("GIF", 0)])
def test_a_codecs_own_repeats_prove_nothing(coffee, container, quality):
    Image.fromarray(coffee).resize((1500, 1000)).save(file := io.BytesIO(), container, quality=quality)
    assert searched(np.asarray(Image.open(file).convert("RGB"))).score < 0.01


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 2, 256]))
def test_noise_of_any_size_holds_no_copy(height, width, levels):
    assert searched(np.random.default_rng(0).integers(0, levels, (height, width, 3), np.uint8)).score < 0.01
