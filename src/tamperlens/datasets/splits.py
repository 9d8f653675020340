"""Train, val and test splits that keep everything made from one photo together."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from tamperlens.datasets.sample import Sample
from tamperlens.errors import UsageError

Pairs = Iterable[tuple[int, int]]
"""Indices of samples that are near-duplicates."""


@dataclass(frozen=True)
class Leak:
    first: Sample
    second: Sample
    source: str | None
    """The source photo that they share; None when only their content gives them away."""


def families(samples: Sequence[Sample], duplicates: Pairs = ()) -> list[set[int]]:
    """Indices of the samples linked, however indirectly, by a source photo or by their content."""
    linked = DisjointSet(range(len(samples)))
    for members in _by_source(samples).values():
        for member in members[1:]:
            linked.merge(members[0], member)
    for first, second in duplicates:
        linked.merge(first, second)
    return list(linked.subsets())


def assign_splits(
    samples: Sequence[Sample], shares: dict[str, float], seed: int = 0, duplicates: Pairs = ()
) -> list[Sample]:
    """The samples with new splits, near the given shares of both the forged and the authentic ones."""
    shares = {name: share for name, share in shares.items() if share > 0}

    def order(family: set[int]) -> tuple[int, bytes]:
        name = min(samples[i].group for i in family)
        return -len(family).bit_length(), hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest()

    # Large families go first, so that small ones can even out the shares.
    queue = sorted(families(samples, duplicates), key=order)
    if len(queue) < len(shares):
        raise UsageError(f"{len(shares)} splits need as many unrelated source photos, and this set has {len(queue)}.")
    held = {name: np.zeros(2) for name in shares}
    chosen: dict[int, str] = {}
    for done, family in enumerate(queue):
        size = np.bincount([int(samples[i].forged) for i in family], minlength=2)
        empty = [name for name in shares if not held[name].any()]
        open_splits = empty if len(queue) - done == len(empty) else list(shares)
        # Sainte-Laguë's rule for seats: the least full split, counting half of the newcomer.
        fullness = {name: float((held[name] + size / 2) @ size / shares[name]) for name in open_splits}
        name = min(fullness, key=fullness.__getitem__)
        held[name] += size
        chosen |= dict.fromkeys(family, name)
    return [replace(sample, split=chosen[i]) for i, sample in enumerate(samples)]


def find_leaks(samples: Sequence[Sample], duplicates: Pairs = ()) -> list[Leak]:
    """One leak for each source photo that is in several splits, and one for each other near-duplicate across them."""
    leaks = []
    for source, members in sorted(_by_source(samples).items()):
        one_each = list({samples[i].split: samples[i] for i in members if samples[i].split}.values())
        if len(one_each) > 1:
            leaks.append(Leak(one_each[0], one_each[1], source))
    for first, second in ((samples[i], samples[j]) for i, j in duplicates):
        if first.split and second.split and first.split != second.split and not first.sources & second.sources:
            leaks.append(Leak(first, second, None))
    return leaks


def _by_source(samples: Sequence[Sample]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for i, sample in enumerate(samples):
        for source in sample.sources:
            members[source].append(i)
    return members
