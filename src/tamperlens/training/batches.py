"""The order of training: one endless stream of batches, any point of which follows from the seed alone."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from torch.utils.data import Dataset, default_collate

from tamperlens.errors import TamperlensError
from tamperlens.training.examples import Examples
from tamperlens.training.task import Batch

if TYPE_CHECKING:
    from tamperlens.training.stream import Stream

Draw = tuple[int | None, list[int]]
"""An epoch, or None for no augmentation, and the indices of a batch."""


def cut_into_batches(buckets: Sequence[Hashable], size: int, rng: np.random.Generator | None = None) -> list[list[int]]:
    """Every index once, in batches that keep to one bucket. With `rng`, for training, they are shuffled together."""
    members = defaultdict(list)
    for index in range(len(buckets)) if rng is None else rng.permutation(len(buckets)).tolist():
        members[buckets[index]].append(index)
    batches = []
    for indices in members.values():
        if rng is not None and 1 < size < len(indices) and len(indices) % size == 1:
            indices.append(indices[0])  # batch normalisation cannot train on a batch of one
        batches += [indices[start : start + size] for start in range(0, len(indices), size)]
    return batches if rng is None else [batches[index] for index in rng.permutation(len(batches))]


class Order:
    def __init__(self, buckets: Sequence[Hashable], batch_size: int, seed: int) -> None:
        self._buckets, self._batch_size, self._seed = buckets, batch_size, seed
        self.batches_per_epoch = len(cut_into_batches(buckets, batch_size))

    def stream(self, start: int, stride: int = 1) -> Iterator[Draw]:
        """Every `stride`-th batch, from batch number `start` on."""
        first_epoch, offset = divmod(start, self.batches_per_epoch)
        draws = (
            (epoch, batch)
            for epoch in itertools.count(first_epoch)
            for batch in cut_into_batches(self._buckets, self._batch_size, np.random.default_rng([self._seed, epoch]))
        )
        return itertools.islice(draws, offset, None, stride)


class Batches(Dataset):
    def __init__(self, examples: Examples | Stream) -> None:
        self._examples = examples

    def __getitem__(self, draw: Draw) -> Batch | TamperlensError:
        """A bad photo's error is returned: raised in a loader's process, its message would gain a traceback."""
        epoch, indices = draw
        task, seed = self._examples.task, self._examples.recipe.seed
        try:
            examples = [self._examples[index] for index in indices]
        except TamperlensError as error:
            return error
        if epoch is not None:
            examples = [
                task.augment(example, np.random.default_rng([seed, epoch, index, 1]))
                for index, example in zip(indices, examples, strict=True)
            ]
        # Torch takes no mirrored view, and warns of a read-only one.
        return default_collate([{k: np.require(v, None, ["C", "W"]) for k, v in e.items()} for e in examples])
