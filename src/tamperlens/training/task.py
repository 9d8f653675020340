"""The contract between an architecture and the one trainer and exporter."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tamperlens.errors import UsageError
from tamperlens.photo import Photo
from tamperlens.training import trained_parts

Example = dict[str, np.ndarray]
"""One photo as a network wants it. `mask`, (1, h, w), holds each cell's edited share."""
Batch = dict[str, Tensor]
"""Examples stacked along a new first axis."""


class Task(nn.Module, ABC):
    """Built from a frozen dataclass, `Settings`, that holds a recipe's `[model]` table.

    Checkpoints keep only what training changes: parameters that require a gradient, and buffers.
    The trainer calls `train()` and `eval()`; a task overrides `train` to hold a frozen part in evaluation mode.
    """

    Settings: type
    storage: trained_parts.Storage = "float16"
    """How a model folder holds the trained parts."""

    def initialise(self) -> None:
        """Load starting weights for the trained parts. Only a fresh run calls it: not one resumed, or given `init`."""

    def cache_key(self) -> str | None:
        """Names everything but the photo and its mask that `prepare` depends on. None stands for all the settings."""
        return None

    def bucket(self, height: int, width: int) -> Hashable:
        """Photos (by size) share a batch only if they share a bucket."""
        return None

    @abstractmethod
    def prepare(self, photo: Photo, mask: np.ndarray) -> Example:
        """The costly, repeatable part of making an example, which a recipe may cache on disk.

        `mask` is bool (H, W), and upright, as `photo.stored` is here. It may run in another process, on the CPU,
        and must not depend on trained weights.
        """

    def augment(self, example: Example, rng: np.random.Generator) -> Example:
        """The cheap, random part, for training examples only."""
        return example

    def augment_batch(self, batch: Batch) -> Batch:
        """The same for a whole batch, on the training device. Torch's generator is seeded for each step."""
        return batch

    @abstractmethod
    def logits(self, batch: Batch) -> Tensor:
        """(B, 1, h, w), the shape of `mask`, which it must not read."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Named, already weighted terms; the trainer logs each and minimises their sum."""

    @abstractmethod
    def export(self, folder: Path) -> dict[str, Any]:
        """Write the runtime's files into `folder`, checked against torch, and return the card's `inputs`."""

    def features(self, batch: Batch) -> Tensor:
        """(B, C, h, w), at any resolution: the map that the last classifying layer reads."""
        return self.logits(batch)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups. A group's `lr_scale` multiplies the recipe's learning rate."""
        return [{"params": [parameter for parameter in self.parameters() if parameter.requires_grad]}]

    def checkpoint_gradients(self) -> None:
        """From now on, recompute activations in the backward pass instead of keeping them."""
        raise UsageError("This architecture has no gradient checkpointing: unset trainer.gradient_checkpointing.")

    def autocast_frozen(self, dtype: torch.dtype) -> None:
        """Before mixed-precision training: a chance to cast frozen weights once, where autocast would at every step."""

    def save_trained(self, folder: Path) -> None:
        """Keep in a model folder what `load_trained` needs. Runs before `export`."""
        trained_parts.save(trained_parts.state_of(self), folder, self.storage)

    def load_trained(self, folder: Path) -> None:
        """Take up the weights of a model folder, to fine-tune them."""
        self.restore(trained_parts.load(folder))

    def restore(self, state: trained_parts.State) -> None:
        trained_parts.restore(self, {name: self.migrated(name, stored) for name, stored in state.items()})

    def migrated(self, name: str, stored: Tensor) -> Tensor:
        """A weight that any release stored, or an optimiser's running mean for it, in today's shape."""
        return stored
