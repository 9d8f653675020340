"""Which photos of the given sets train, and which validate. A `test` split is never read."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tamperlens.datasets.dataset import Dataset
from tamperlens.datasets.readers import read_dataset
from tamperlens.datasets.sample import Sample
from tamperlens.errors import TamperlensError
from tamperlens.photo import Photo, load_photo
from tamperlens.training.recipe import Data

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Item:
    dataset: Dataset
    sample: Sample

    def load(self) -> tuple[Photo, np.ndarray]:
        """The photo and its bool (H, W) mask, both upright."""
        try:
            photo = load_photo(self.sample.image)
            mask = self.dataset.load_mask(self.sample, photo)
        except TamperlensError as error:
            raise TamperlensError(f"{self.sample.image}: {error}") from error
        return photo.turned_upright(), mask


def select(sets: Sequence[Path], data: Data) -> tuple[list[Item], list[Item]]:
    """The training and the validation photos."""
    train: list[Item] = []
    val: list[Item] = []
    for path in sets:
        dataset = read_dataset(path)
        samples = [sample for sample in dataset.samples if sample.split in (None, "train", "val")]
        if maskless := sum(sample.forged and sample.mask is None for sample in samples):
            log.warning("%s: left out %d forgeries that have no mask.", path, maskless)
        samples = [sample for sample in samples if (sample.mask if sample.forged else not data.forged_only)]
        if not samples:
            raise TamperlensError(f"{path} has no photo to train on: they need masks, and must not be in `test`.")
        held_out = _val_groups(samples, data.val_share)
        for sample in samples:
            validates = sample.split == "val" or sample.group in held_out
            (val if validates else train).append(Item(dataset, sample))
    return _capped(train, data.limit or len(train)), _capped([i for i in val if i.sample.forged], data.val_limit)


def describe(sets: Sequence[Path], train: Sequence[Item]) -> dict[str, Any]:
    """What a card says of the data. It holds names, never paths."""
    paths = [path.resolve() for path in sets]
    return {
        "sets": [f"{path.parent.name}/{path.name}" if path.is_file() else path.name for path in paths],
        "photos": len(train),
        "forged": sum(item.sample.forged for item in train),
        "digest": hashlib.sha256(ascii([item.sample.image.name for item in train]).encode()).hexdigest()[:16],
    }


def _val_groups(samples: Sequence[Sample], share: float) -> set[str]:
    if share == 0 or any(sample.split == "val" for sample in samples):
        return set()
    groups = sorted({sample.group for sample in samples if sample.forged})
    return set(_capped(groups, min(len(groups) - 1, max(1, round(share * len(groups))))))


def _capped(items: list, limit: int) -> list:
    """A fixed random choice, in the given order. It ignores the recipe's seed, so that runs stay comparable."""
    return [items[index] for index in sorted(np.random.default_rng(0).permutation(len(items))[:limit])]
