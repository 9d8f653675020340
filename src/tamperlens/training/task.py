"""The contract between an architecture and the one trainer and exporter."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from tamperlens.photo import Photo

Example = dict[str, np.ndarray]
"""One photo as a network wants it. `mask`, (1, h, w), holds each cell's edited share."""
Batch = dict[str, Tensor]
"""Examples stacked along a new first axis."""


class Task(nn.Module, ABC):
    """Built from a frozen dataclass, `Settings`, that holds a recipe's `[model]` table.

    Checkpoints keep only what training changes: parameters that require a gradient, and buffers.
    """

    Settings: type

    def bucket(self, height: int, width: int) -> Hashable:
        """Photos (by stored size) share a batch only if they share a bucket."""
        return None

    @abstractmethod
    def prepare(self, photo: Photo, mask: np.ndarray) -> Example:
        """The costly, repeatable part of making an example, which a recipe may cache on disk.

        `mask` is bool (H, W), and lies as `photo.stored` does.
        """

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        """The cheap, random part, for training examples only."""
        return example

    @abstractmethod
    def logits(self, batch: Batch) -> Tensor:
        """(B, 1, h, w), the shape of `mask`, which it must not read."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Named, already weighted terms; the trainer logs each and minimises their sum."""

    @abstractmethod
    def export(self, folder: Path) -> dict[str, Any]:
        """Write the runtime's files into `folder`, checked against torch, and return the card's `inputs`."""
