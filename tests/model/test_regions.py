import numpy as np
import pytest

from tamperlens.detectors.prediction import Prediction
from tamperlens.regions import find_regions


@pytest.mark.parametrize(("rows", "source"), [(3, (48, 24, 24, 24)), (1, None)])
def test_a_source_is_named_only_if_the_partners_fix_a_transform(rows, source):
    heatmap, partner = np.zeros((96, 96), np.float32), np.full((12, 12, 2), np.nan, np.float32)
    heatmap[16 : 16 + 8 * rows, 8:32] = 1
    partner[2 : 2 + rows, 1:4] = np.mgrid[2 : 2 + rows, 1:4].transpose(1, 2, 0)[..., ::-1] * 8 + 3.5 + (40, 8)
    (region,) = find_regions(Prediction(heatmap, np.ones((12, 12)), partner=partner), 0.5)[1]
    assert region.source_box == source
    assert ("clone" in region.evidence) == bool(source)


def test_a_region_is_no_copy_of_itself():
    heatmap, partner = np.zeros((96, 96), np.float32), np.full((12, 12, 2), np.nan, np.float32)
    heatmap[16:48, 8:56] = 1
    centres = np.mgrid[2:6, 1:7].transpose(1, 2, 0)[..., ::-1] * 8 + 3.5
    partner[2:6, 1:7] = centres[:, ::-1]
    (region,) = find_regions(Prediction(heatmap, np.ones((12, 12)), partner=partner), 0.5)[1]
    assert (region.source_box, region.evidence) == (None, ("appearance",))
