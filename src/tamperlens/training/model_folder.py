"""Turns a run's checkpoint into a model folder with its card."""

from pathlib import Path, PurePath
from typing import Any

from tamperlens.errors import UsageError
from tamperlens.outputs import scratch_folder
from tamperlens.runtime.card import Card, checksum
from tamperlens.training.checkpoint import Checkpoint
from tamperlens.training.trained import load_run


def export_run(run: Path, out: Path, name: str | None = None) -> Card:
    """`run` is a checkpoint, or a run's folder: its best checkpoint, or its last if it never validated."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UsageError(f"{out} exists already: name a new or empty folder.")
    task, checkpoint = load_run(run)
    out = out.resolve()
    with scratch_folder(out.parent) as scratch:
        draft = scratch / "model"
        draft.mkdir()
        task.save_trained(draft)
        inputs = task.export(draft)
        files = {path.name: checksum(path) for path in sorted(draft.iterdir())}
        card = Card(name or out.name, checkpoint.recipe["architecture"], inputs, files, _training(checkpoint))
        card.save(draft)
        out.mkdir(exist_ok=True)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == "card.json"):
            path.replace(out / path.name)
    return card


def _training(checkpoint: Checkpoint) -> dict[str, Any]:
    recipe, progress = _without_paths(checkpoint.recipe), checkpoint.progress
    recipe["init"] = PurePath(recipe["init"]).name
    recipe["data"]["cache"] = "user" if recipe["data"]["cache"] else ""
    return {
        "recipe": recipe,
        "data": checkpoint.data,
        "steps": progress["steps"],
        "examples": progress["examples"],
        "minutes": round(progress["seconds"] / 60, 1),
        "validation": checkpoint.validation if checkpoint.validation.get("step") == progress["steps"] else {},
    }


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_paths(item) for item in value]
    return PurePath(value).name if isinstance(value, str) and PurePath(value).is_absolute() else value
