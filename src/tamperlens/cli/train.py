"""`tamperlens train`."""

from pathlib import Path
from typing import Annotated

import typer

from tamperlens.errors import TamperlensError


def train(
    recipe: Annotated[str, typer.Argument(help="A TOML recipe; or a model's name or folder, to fine-tune it.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The run's folder. A run that is there is resumed.")],
    data: Annotated[
        list[Path] | None, typer.Option(help="A labelled set: an index CSV or a folder. May be repeated.")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as trainer.minutes=10.")
    ] = None,
    prepare_only: Annotated[bool, typer.Option("--prepare-only", help="Fill the recipe's cache, and stop.")] = False,
) -> None:
    """Train a model from a recipe, on a CPU or GPUs."""
    import logging
    import os

    from tamperlens.runtime.session import disable_telemetry
    from tamperlens.runtime.train_extra import require_train_extra

    require_train_extra("Training")
    disable_telemetry()
    from tamperlens.training.checkpoint import Checkpoint
    from tamperlens.training.recipe import load_recipe

    begun = Checkpoint.load(out / "last.pt").recipe if (out / "last.pt").exists() else None
    settings = load_recipe(recipe, overrides or (), begun)
    log = logging.getLogger("tamperlens.training")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO if os.environ.get("LOCAL_RANK", "0") == "0" else logging.ERROR)
    from tamperlens.training.run import run

    try:
        run(settings, data or (), out, prepare_only=prepare_only)
    except OSError as error:
        raise TamperlensError(f"Training stopped: {error}") from error
