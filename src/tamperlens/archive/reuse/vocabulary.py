"""Turns a SIFT descriptor into a word and a signature: Hamming embedding (Jégou et al. 2008) on a product of two
codebooks (Babenko and Lempitsky 2012). The vocabulary is fixed, so a code never depends on what an archive holds."""

from functools import cache
from pathlib import Path

import numpy as np

_CENTRES = 256
WORDS = _CENTRES**2
BITS = 64
_HALF = 16
_FILE = Path(__file__).with_name("vocabulary.npz")


def encode(descriptors: np.ndarray, probes: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The nearest few words of each descriptor, as int64 (n × probes), and its signature in each, uint8 (…, 8)."""
    mean, axes, codebooks, rotation = _load()
    points = (descriptors.reshape(-1, len(mean)) - mean) @ axes
    rows, nearest, costs = np.arange(len(points))[:, None], [], []
    for half, codebook in enumerate(codebooks):
        distances = (codebook**2).sum(1) - 2 * points[:, half : 2 * _HALF : 2] @ codebook.T
        for _ in range(probes):
            nearest.append(best := distances.argmin(1)[:, None])
            costs.append(distances[rows, best])
            distances[rows, best] = np.inf
    sums = np.hstack(costs[:probes])[:, :, None] + np.hstack(costs[probes:])[:, None]
    chosen = np.argsort(sums.reshape(-1, probes**2), kind="stable")[:, :probes]
    first = np.hstack(nearest[:probes])[rows, chosen // probes].ravel()
    second = np.hstack(nearest[probes:])[rows, chosen % probes].ravel()
    residuals = points.repeat(probes, 0)
    residuals[:, 0 : 2 * _HALF : 2] -= codebooks[0][first]
    residuals[:, 1 : 2 * _HALF : 2] -= codebooks[1][second]
    return first * _CENTRES + second, np.packbits(residuals @ rotation > 0, axis=1)


def learn(descriptors: np.ndarray) -> None:
    """Write the vocabulary anew, which calls for a new `fingerprint.VERSION`."""
    from scipy.cluster.vq import kmeans2

    rng, points = np.random.default_rng(0), descriptors.reshape(len(descriptors), -1).astype(np.float32)
    mean = points.mean(0)
    axes = np.linalg.eigh(np.cov(points.T))[1][:, ::-1][:, :BITS].astype(np.float32)
    points = (points - mean) @ axes
    codebooks = [kmeans2(points[:, half : 2 * _HALF : 2], _CENTRES, 20, minit="points", rng=rng)[0] for half in (0, 1)]
    rotation = np.linalg.qr(rng.normal(size=(BITS, BITS)))[0]
    np.savez(_FILE, *(np.array(part, np.float16) for part in (mean, axes, codebooks, rotation)))


@cache
def _load() -> list[np.ndarray]:
    with np.load(_FILE) as parts:
        return [part.astype(np.float32) for part in parts.values()]
