"""Brings back a trained task, from a run or from a model folder."""

from pathlib import Path

from tamperlens.errors import UsageError
from tamperlens.runtime.card import model_folder, verified_model
from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.recipe import Recipe, load_recipe
from tamperlens.training.registry import build_task
from tamperlens.training.task import Task


def trained_task(source: str | Path) -> Task:
    """From a checkpoint, a run's folder, a model folder or a shipped model's name; in evaluation mode."""
    if _checkpoint_in(Path(source)):
        return load_run(Path(source))[0]
    recipe = load_recipe(model_folder(str(source)))
    task = build_task(recipe).eval()
    load_model(task, recipe)
    return task


def load_run(run: Path) -> tuple[Task, Checkpoint]:
    """`run` is a checkpoint, or a run's folder: its best checkpoint, or its last if it never validated."""
    if not (source := _checkpoint_in(run)):
        raise UsageError(f"{run} is neither a checkpoint nor a folder that `train` wrote.")
    checkpoint = Checkpoint.load(source)
    task = build_task(Recipe.model_validate(checkpoint.recipe)).eval()
    task.restore(checkpoint.weights)
    return task, checkpoint


def load_model(task: Task, recipe: Recipe) -> None:
    """Give `task` the weights of the model or the run that the recipe's `init` names."""
    if source := _checkpoint_in(Path(recipe.init)):
        task.restore(Checkpoint.load(source).weights)
        return
    folder, card = verified_model(recipe.init)
    if card.architecture != recipe.architecture:
        raise UsageError(f"init names a model of architecture {card.architecture}, not {recipe.architecture}.")
    task.load_trained(folder)


def _checkpoint_in(run: Path) -> Path | None:
    return next((path for path in (run, run / "best.pt", run / "last.pt") if path.is_file()), None)
