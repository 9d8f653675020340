"""When a run ends, and its learning rate until then: pure functions of how far it has come."""

import math
from dataclasses import dataclass

from tamperlens.training.recipe import Recipe


@dataclass
class Progress:
    steps: int = 0
    """Of the optimiser."""
    seconds: float = 0.0
    examples: int = 0
    best_f1: float = -1.0
    decay_ceiling: float = 1.0
    """Where the schedule stood when the run's limit was raised."""


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    batches_per_epoch: int

    def batches(self, steps: int) -> int:
        """How many batches so many steps take, over all devices."""
        return steps * self.recipe.optimiser.accumulate * self.recipe.trainer.devices * self.recipe.trainer.nodes

    def epochs(self, steps: int) -> float:
        return self.batches(steps) / self.batches_per_epoch

    def share_done(self, progress: Progress) -> float:
        """0..1, by whichever limit is nearest."""
        limits = self.recipe.trainer
        used = (
            (self.epochs(progress.steps), limits.epochs),
            (progress.steps, limits.steps),
            (progress.seconds / 60, limits.minutes),
        )
        return min(1.0, max(spent / limit for spent, limit in used if limit))

    def decay(self, progress: Progress) -> float:
        """The share of the recipe's learning rate that the schedule has come down to."""
        schedule, share = self.recipe.schedule, 1.0
        if schedule.name == "step":
            share = schedule.factor ** (self.epochs(progress.steps) // schedule.every_epochs)
        elif schedule.name == "cosine":
            share = schedule.floor + (1 - schedule.floor) * (1 + math.cos(math.pi * self.share_done(progress))) / 2
            share = min(share, progress.decay_ceiling)
        return share

    def learning_rate(self, progress: Progress) -> float:
        warmup = min(1.0, (progress.steps + 1) / max(1, self.recipe.schedule.warmup_steps))
        return warmup * self.decay(progress) * self.recipe.optimiser.learning_rate

    def validates_after(self, steps: int) -> bool:
        if every := self.recipe.trainer.val_every_steps:
            return steps % every == 0
        return int(self.epochs(steps)) > int(self.epochs(steps - 1))
