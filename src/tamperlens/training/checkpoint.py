"""A run's saved state: `last.pt` to resume from, and `best.pt`, the best on the validation photos."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tamperlens.errors import UsageError
from tamperlens.outputs import replacing
from tamperlens.training.recipe import Recipe
from tamperlens.training.trained_parts import State

FORMAT_VERSION = 2
"""Version 1 lacks only keys that have defaults, in `progress` and `recipe`. `Task.migrated` reshapes its weights."""
_FREE_ON_RESUME = {
    "data": {"cache", "cache_workers", "workers", "val_limit"},
    "synthesis": {"photos", "reuse"},
    "trainer": True,
}


@dataclass(frozen=True)
class Checkpoint:
    recipe: dict[str, Any]
    data: dict[str, Any]
    """The sets' names, the photos' counts, and a digest of their names."""
    progress: dict[str, Any]
    validation: dict[str, float]
    """The latest figures, with the step at which they were taken."""
    weights: State
    optimiser: dict[str, Any]
    scaler: dict[str, Any]
    format_version: int = FORMAT_VERSION

    def save(self, path: Path) -> None:
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save(vars(self), file)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            fields = torch.load(path, map_location="cpu", weights_only=True)
            if fields["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{path} was written by a newer Tamperlens; upgrade to use it.")
            return cls(**fields)
        except (OSError, EOFError, RuntimeError, LookupError, TypeError, pickle.UnpicklingError) as error:
            raise UsageError(f"{path} is damaged, or is not a checkpoint that `train` wrote.") from error

    def check_recipe(self, recipe: Recipe) -> None:
        """Refuse to continue as a different run. Limits, hardware and logging may change."""
        before, now = (_fixed_settings(each) for each in (Recipe.model_validate(self.recipe), recipe))
        if changed := sorted(key for key in before | now if before.get(key) != now.get(key)):
            raise UsageError(f"--out holds a run with another {', '.join(changed)}: name a new folder.")


def _fixed_settings(recipe: Recipe) -> dict[str, Any]:
    flat = {"number of devices": recipe.trainer.devices * recipe.trainer.nodes}
    for name, value in recipe.model_dump(exclude=_FREE_ON_RESUME).items():  # type: ignore[arg-type]
        flat |= {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
    return flat
