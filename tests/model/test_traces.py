from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamperlens.orientation import upright
from tamperlens.photo import Photo, load_photo
from tamperlens.photo.pixels import strips
from tamperlens.traces import maps
from tamperlens.traces.clones import clone_layer, clone_trace, partners
from tamperlens.traces.clones.stamps import find_stamps
from tamperlens.traces.jpeg import earlier_quality, jpeg_layer, jpeg_trace, standard_table
from tamperlens.traces.noise import noise_layer, noise_trace


def texture():
    rng = np.random.default_rng(0)
    octaves = sum(size * cv2.GaussianBlur(rng.normal(size=(320, 448)), (0, 0), size) for size in (1, 2, 4))
    return np.repeat(np.clip(128 + 60 * octaves, 0, 255).astype(np.uint8)[..., None], 3, axis=2)


def test_jpeg_history_marks_the_paste(spliced):
    file, mask = spliced
    layer, inside = jpeg_layer(jpeg_trace(load_photo(file))), mask[4::8, 4::8]
    assert layer[inside].mean() > 0.7
    assert layer[~inside].mean() < 0.1


def test_a_single_save_shows_no_history(jpeg, coffee):
    photo = load_photo(jpeg(cv2.resize(coffee, (512, 344), interpolation=cv2.INTER_AREA), 85))
    assert jpeg_layer(jpeg_trace(photo)) is None
    assert earlier_quality(photo) is None


@pytest.mark.parametrize("quality", [55, 70, 80])
def test_the_earlier_quality_is_recovered(jpeg, coffee, quality):
    once = load_photo(jpeg(coffee, quality))
    assert (once.jpeg.table == standard_table(quality)).all()
    assert earlier_quality(load_photo(jpeg(once.stored, 94))) == pytest.approx(quality, abs=2)


@pytest.mark.parametrize(
    ("angle", "scale", "mirror"), [(0, 1, 1), (0, 1, -1), (30, 1, 1), (0, 1.25, 1), (-20, 0.9, -1)]
)
def test_a_copy_points_to_its_source(angle, scale, mirror):
    pixels = texture()
    linear = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2] * (mirror, 1)
    source, copy = np.array([99.5, 107.5]), np.array([323.5, 203.5])  # both the centres of cells
    moved = cv2.warpAffine(pixels, np.column_stack([linear, copy - linear @ source]), (448, 320), flags=cv2.INTER_CUBIC)
    pixels[155:252, 275:372] = moved[155:252, 275:372]
    trace = clone_trace(Photo(pixels))
    partner = partners(trace)
    assert partner[25, 40] == pytest.approx([12, 13], abs=0.3)
    assert partner[13, 12] == pytest.approx([40, 25], abs=0.3)
    assert clone_layer(trace)[21:30, 36:45].mean() > 0.7
    assert clone_layer(trace)[:8, 30:].max() == 0


def test_a_texture_without_copies_has_no_match():
    assert clone_layer(clone_trace(Photo(texture()))).max() == 0


def test_noise_marks_a_smoothed_patch():
    pixels = np.random.default_rng(0).normal(128, 6, (256, 256, 3)).astype(np.uint8)
    pixels[64:128, 64:128] = cv2.GaussianBlur(pixels, (0, 0), 1)[64:128, 64:128]
    layer = noise_layer(noise_trace(Photo(pixels)))
    assert layer[9:15, 9:15].min() > layer[20:].max()


def test_strips_leave_no_seam(spliced, monkeypatch):
    photo = load_photo(spliced[0])
    whole = maps.compute_traces(photo, ["noise", "jpeg_history"]).maps
    for trace in ("noise", "jpeg"):
        monkeypatch.setattr(f"tamperlens.traces.{trace}.strips", lambda shape, size=None: strips(shape, 1))
    assert np.allclose([*noise_trace(photo).values()], [*whole["noise"].values()], atol=1e-4)
    assert np.mean(np.isclose([*jpeg_trace(photo).values()], [*whole["jpeg_history"].values()], atol=1e-4)) > 0.999


@pytest.mark.parametrize("orientation", range(2, 9))
def test_jpeg_history_is_read_on_the_files_grid_and_given_upright(jpeg, coffee, orientation):
    pixels = np.array(load_photo(jpeg(coffee[:397, :595], 75)).stored)
    pixels[243:343, 61:181] = coffee[33:133, 302:422]
    mask = np.zeros(pixels.shape[:2], bool)
    mask[243:343, 61:181] = True
    photo = replace(load_photo(jpeg(pixels, 92)), orientation=orientation).turned_upright()
    assert (photo.stored == upright(load_photo(jpeg(pixels, 92)).stored, orientation)).all()
    layer, inside = jpeg_layer(jpeg_trace(photo)), upright(mask, orientation)[::8, ::8]
    assert layer[inside].mean() > 0.7 > 0.1 > layer[~inside].mean()


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([1, 2, 256]), st.integers(0, 99))
def test_any_picture_gives_finite_maps_on_the_cell_grid(height, width, levels, seed):
    pixels = np.random.default_rng(seed).integers(0, levels, (height, width, 3), np.uint8)
    traces, names = maps.compute_traces(Photo(pixels), list(maps.TRACES)), maps.channels_of(list(maps.TRACES))
    assert np.shape(traces.planes()) == (len(set(names)), -(-height // 8), -(-width // 8))
    assert np.isfinite(traces.planes()).all()
    assert np.isfinite(partners(traces.maps["clone"])).all()


@pytest.mark.parametrize("shape", [(1500, 2400), (104, 34_000)])
def test_a_small_copy_of_bare_grain_is_found_in_a_large_photo(jpeg, shape):
    grain = 12 * cv2.GaussianBlur(np.random.default_rng(0).normal(size=shape), (0, 0), 1)
    pixels = np.repeat((128 + grain).astype(np.uint8)[..., None], 3, axis=2)
    pixels[8:96, 2000:2088] = pixels[3:91, 301:389]
    trace = clone_trace(load_photo(jpeg(pixels, 92)))
    partner = partners(trace)
    assert partner[6, 255] == pytest.approx([255 - 1699 / 8, 6 - 5 / 8], abs=0.01)
    assert clone_layer(trace)[2:11, 251:260].min() > 0.3
    assert clone_layer(trace)[:, 50:240].max() == 0


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([1, 2, 256]), st.integers(0, 99))
def test_noise_of_any_size_holds_no_stamp(height, width, levels, seed):
    assert find_stamps(np.random.default_rng(seed).integers(0, levels, (height, width), np.uint8)) == []
