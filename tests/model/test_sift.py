from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamperlens.matching.keypoints import match_features
from tamperlens.matching.sift import sift_features


@settings(max_examples=8, deadline=None, derandomize=True)
@given(angle=st.floats(-180, 180), scale=st.floats(0.7, 1.4), mirrored=st.booleans())
def test_matches_follow_a_turn_a_scale_and_a_mirror(coffee, angle, scale, mirrored):
    grey = cv2.cvtColor(coffee[40:360, 140:460], cv2.COLOR_RGB2GRAY)
    move = cv2.getRotationMatrix2D((160, 160), angle, scale) @ (
        [[-1, 0, 319], [0, 1, 0], [0, 0, 1]] if mirrored else np.eye(3)
    )
    moved = cv2.warpAffine(grey, move, (320, 320), flags=cv2.INTER_CUBIC)
    found = sift_features(moved, 90_000, 600)
    beside = replace(found, points=found.points + 320)  # pairs at one place do not count
    matches = match_features(sift_features(grey, 150_000, 600), beside)[mirrored]
    expected = (np.column_stack([matches.here.real, matches.here.imag]) @ move[:, :2].T + move[:, 2]) @ [1, 1j]
    assert len(expected) > 40
    assert np.median(np.abs(matches.there - 320 - expected)) < 1
    assert np.median(np.abs(matches.turn)) == pytest.approx(scale, rel=0.05)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(height=st.integers(1, 90), width=st.integers(1, 900), levels=st.sampled_from([1, 2, 256]))
def test_points_keep_to_the_mask_of_any_picture(height, width, levels):
    rng = np.random.default_rng(0)
    grey, mask = (rng.integers(top, size=(height, width), dtype=np.uint8) for top in (levels, 2))
    found = sift_features(grey, 20_000, 50, mask)
    spots = np.rint(found.points)
    assert mask[spots.imag.astype(int), spots.real.astype(int)].all()
    assert found.descriptors.shape == (len(spots), 4, 4, 8) and len(spots) <= 50
    assert np.isfinite(found.descriptors).all()
