"""The architectures that a recipe can name."""

import dataclasses
from pkgutil import resolve_name
from typing import Any

import torch
from pydantic import TypeAdapter, ValidationError

from tamperlens.errors import UsageError
from tamperlens.training.recipe import Recipe, explain
from tamperlens.training.task import Task

TASKS = {
    "fusion": "tamperlens.detectors.fusion.train:FusionTask",
    "fl-mobilevit": "tamperlens.detectors.fl_mobilevit.train:FlMobileVitTask",
    "easa": "tamperlens.detectors.easa.train:EasaTask",
    "text": "tamperlens.detectors.text.train:TextTask",
}


def build_task(recipe: Recipe) -> Task:
    """The recipe's network, untrained; its random weights follow the recipe's seed."""
    if recipe.architecture not in TASKS:
        raise UsageError(f"Unknown architecture {recipe.architecture!r}: choose {', '.join(TASKS)}.")
    return build_as(resolve_name(TASKS[recipe.architecture]), recipe)


def build_as(task: Any, recipe: Recipe) -> Task:
    """`task` is a subclass of `Task`."""
    known = [field.name for field in dataclasses.fields(task.Settings)]
    if unknown := sorted(set(recipe.model) - set(known)):
        raise UsageError(f"The recipe is not valid. model.{unknown[0]} is none of: {', '.join(known)}.")
    try:
        settings = TypeAdapter(task.Settings).validate_python(recipe.model)
    except ValidationError as error:
        raise explain(error, "model") from error
    torch.manual_seed(recipe.seed)
    return task(settings)
