"""Figures with 95% intervals. The bootstrap draws whole groups, since images of one source photo go together."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np
from scipy.special import betaincinv

from tamperlens.evaluation.metrics import auc

_RESAMPLES = 1000


class Estimate(TypedDict):
    value: float
    low: float | None
    """None when a single group leaves nothing to resample."""
    high: float | None
    n: int


def mean(values: Sequence[float], groups: Sequence[str]) -> Estimate | None:
    if not values:
        return None
    array = np.asarray(values, float)
    means = [weights @ array / weights.sum(axis=1) for weights in _resamples(groups)]
    return _estimate(float(array.mean()), means, len(array))


def share(flags: Sequence[bool], groups: Sequence[str]) -> Estimate | None:
    """A rate. At 0 or 1 every resample agrees, so the exact binomial interval stands in."""
    if len(set(flags)) != 1:
        return mean(flags, groups)
    bound = 0.025 ** (1 / len(set(groups)))
    low, high = (bound, 1.0) if flags[0] else (0.0, 1 - bound)
    return {"value": float(flags[0]), "low": low, "high": high, "n": len(flags)}


def image_auc(scores: Sequence[float], forged: Sequence[bool], groups: Sequence[str]) -> Estimate | None:
    values, positive = np.asarray(scores, float), np.asarray(forged, bool)
    if (value := auc(values[positive], values[~positive])) is None:
        return None
    negatives = np.flatnonzero(~positive)[np.argsort(values[~positive], kind="stable")]
    left, right = (values[negatives].searchsorted(values[positive], side) for side in ("left", "right"))
    resampled = []
    for weights in _resamples(groups):
        below = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
        wins = (weights[:, positive] * (below[:, left] + below[:, right])).sum(axis=1) / 2
        pairs = weights[:, positive].sum(axis=1) * below[:, -1]
        resampled.append(wins[pairs > 0] / pairs[pairs > 0])
    return _estimate(value, resampled, len(values))


def threshold_interval(rank: int, count: int) -> tuple[float, float]:
    """The true rate beyond the `rank`-th highest of `count` scores follows Beta(rank, count + 1 - rank)."""
    low, high = betaincinv(rank, count + 1 - rank, [0.025, 0.975])
    return float(low), float(high)


def _resamples(groups: Sequence[str]) -> Iterator[np.ndarray]:
    """Batches of float (resamples, images): how often each image was drawn."""
    names, member = np.unique(groups, return_inverse=True)
    count, batch = len(names), 50
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLES // batch if count > 1 else 0):
        draws = rng.integers(count, size=(batch, count)) + count * np.arange(batch)[:, None]
        yield np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)[:, member].astype(float)


def _estimate(value: float, resampled: list[np.ndarray], count: int) -> Estimate:
    low, high = np.quantile(np.concatenate(resampled), [0.025, 0.975]).tolist() if resampled else (None, None)
    return {"value": value, "low": low, "high": high, "n": count}
