"""`tamperlens export`."""

from pathlib import Path
from typing import Annotated

import typer

from tamperlens.errors import TamperlensError


def export(
    run: Annotated[Path, typer.Argument(help="A run's folder, for its best checkpoint; or one checkpoint in it.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    name: Annotated[str | None, typer.Option(help="The model's name in results.", show_default="the folder's")] = None,
) -> None:
    """Write a trained run as a model folder, checked against torch."""
    from tamperlens.runtime.session import disable_telemetry
    from tamperlens.runtime.train_extra import require_train_extra

    require_train_extra("Exporting")
    disable_telemetry()
    from tamperlens.training.model_folder import export_run

    try:
        card = export_run(run, out, name)
    except OSError as error:
        raise TamperlensError(f"The model cannot be written: {error}") from error
    megabytes = sum((out / file).stat().st_size for file in card.files) / 1e6
    print(f"Wrote {out} ({megabytes:.1f} MB, step {card.training['steps']}). Run `tamperlens calibrate` on it next.")
