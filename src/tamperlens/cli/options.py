"""Options that several verbs share."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[str, typer.Option(help="default, fl-mobilevit, easa, or a folder that `export` wrote.")]
FalseAlarmRate = Annotated[
    float | None,
    typer.Option(
        help="The share of authentic photos that may be called tampered.",
        show_default="0.02, or the model's own if its sample is too small",
    ),
]
Region = Annotated[
    str | None, typer.Option(metavar="X,Y,W,H", help="Analyse only this area of each photo, in upright pixels.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes to use.", show_default="all cores")]
TrustList = Annotated[Path | None, typer.Option(help="A PEM file of the C2PA signers to trust.")]
Archive = Annotated[
    Path | None,
    typer.Option(help="Also look for each photo in this folder, which `scan --out` wrote. It is not changed."),
]
Device = Annotated[str, typer.Option(help="cpu, or cuda where ONNX Runtime's CUDA provider is installed.")]
