from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tamperlens.detectors.fusion.large import suspicious_windows
from tamperlens.traces.maps import TraceMaps


@settings(max_examples=25, deadline=None, derandomize=True)
@given(row=st.integers(0, 249), column=st.integers(0, 329), scouted=st.booleans())
def test_the_one_suspicious_cell_is_cropped_and_a_scout_spares_the_head(row, column, scouted):
    suspicion, screened = np.full((250, 330), -5, np.float32), []
    suspicion[row, column] = 3

    def scout(pixels, traces):
        assert pixels.shape[:2] == tuple(8 * side for side in traces.shape)
        return traces.maps["made up"]["suspicion"]

    def screen(pixels, traces):
        screened.append(pixels[::8, ::8, 0].size)
        return scout(pixels, traces)

    pixels, traces = np.zeros((2000, 2640, 3), np.uint8), TraceMaps({"made up": {"suspicion": suspicion}})
    with ThreadPoolExecutor(1) as pool:
        (window,) = suspicious_windows(pixels, traces, screen, scout if scouted else None, pool)
    assert suspicion[window].max() == 3
    assert sum(screened) < suspicion.size / 8 if scouted else sum(screened) >= suspicion.size
