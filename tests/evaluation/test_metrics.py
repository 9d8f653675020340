import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, jaccard_score, roc_auc_score

from tamperlens.evaluation import intervals
from tamperlens.evaluation.metrics import auc, box_iou, pixel_metrics

TRUTH = np.zeros((20, 20), bool)
TRUTH[5:10, 5:15] = True


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 5, 10**6]), st.floats(0.02, 0.98))
def test_metrics_equal_scikit_learns_ties_included(seed, levels, share):
    rng = np.random.default_rng(seed)
    truth = rng.random((13, 17)) < share
    truth[0, :2] = True, False
    heatmap = (np.floor((0.7 * rng.random(truth.shape) + 0.3 * truth) * levels) / levels).astype(np.float32)
    found = pixel_metrics(heatmap, truth)
    assert found["auc"] == pytest.approx(roc_auc_score(truth.ravel(), heatmap.ravel()), abs=1e-12)
    assert found["f1"] == pytest.approx(f1_score(truth.ravel(), heatmap.ravel() > 0.5))
    assert found["iou"] == pytest.approx(jaccard_score(truth.ravel(), heatmap.ravel() > 0.5))


def test_an_inverted_mask_is_not_flipped():
    found = pixel_metrics(1 - TRUTH.astype(np.float32), TRUTH)
    assert (found["f1"], found["auc"]) == (0, 0)


def test_the_threshold_is_not_tuned_and_the_background_earns_nothing():
    found = pixel_metrics(0.4 * TRUTH.astype(np.float32), TRUTH)
    assert (found["f1"], found["auc"]) == (0, 1)


def test_pixels_on_the_regions_border_count():
    heatmap = np.zeros(TRUTH.shape, np.float32)
    heatmap[6:9, 6:14] = 1
    assert pixel_metrics(heatmap, TRUTH)["recall"] == 24 / 50


def test_a_wholly_edited_image_has_an_f1_but_no_auc():
    found = pixel_metrics(np.ones((4, 4), np.float32), np.ones((4, 4), bool))
    assert (found["f1"], found["auc"]) == (1, None)


@given(*[st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(1, 9), st.integers(1, 9))] * 2)
def test_box_iou_counts_pixels(first, second):
    a, b = ({(x + i, y + j) for i in range(w) for j in range(h)} for x, y, w, h in (first, second))
    assert box_iou(first, second) == pytest.approx(len(a & b) / len(a | b))


def test_the_interval_of_a_mean_is_as_wide_as_theory_says():
    values = np.random.default_rng(1).normal(size=400).tolist()
    found = intervals.mean(values, list(map(str, range(400))))
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * np.std(values) / 20, rel=0.12)


def test_more_images_of_the_same_photos_do_not_narrow_an_interval():
    values, groups = [0.1, 0.9, 0.4, 0.6, 0.2], list("abcde")
    once, tenfold = intervals.mean(values, groups), intervals.mean(values * 10, groups * 10)
    assert (tenfold["low"], tenfold["high"]) == pytest.approx((once["low"], once["high"]))


def test_no_false_alarm_in_a_hundred_is_not_certainty():
    assert intervals.share([False] * 100, list(map(str, range(100))))["high"] == pytest.approx(0.0362, abs=1e-4)


def test_the_image_auc_interval_matches_a_plain_bootstrap():
    rng = np.random.default_rng(2)
    forged = rng.random(120) < 0.5
    scores = (rng.normal(size=120) + forged).round()
    found = intervals.image_auc(scores.tolist(), forged.tolist(), list(map(str, range(120))))
    plain = [auc(scores[i][forged[i]], scores[i][~forged[i]]) for i in rng.integers(120, size=(1000, 120))]
    assert found["value"] == pytest.approx(roc_auc_score(forged, scores))
    assert (found["low"], found["high"]) == pytest.approx(tuple(np.quantile(plain, [0.025, 0.975])), abs=0.015)
