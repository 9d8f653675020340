"""`tamperlens demo`."""

from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli.options import Model


def demo(
    out: Annotated[Path, typer.Option(help="The folder for forgery.jpg and result.png.")] = Path("tamperlens-demo"),
    model: Model = "default",
) -> None:
    """Forge a sample photo, scan it, and show the result beside the truth."""
    from PIL import Image

    from tamperlens.analyzer import Analyzer
    from tamperlens.cli.terminal import console, plain
    from tamperlens.demo import forge, side_by_side

    forgery, truth = forge()
    analysis = Analyzer(model).analyze(forgery)
    out.mkdir(parents=True, exist_ok=True)
    (out / "forgery.jpg").write_bytes(forgery)
    Image.fromarray(side_by_side(analysis, truth)).save(out / "result.png")
    overlap = (analysis.mask & truth).sum() / (analysis.mask | truth).sum()
    console.print(f"{analysis.verdict.value} (score {analysis.score:.2f}). {analysis.reason}")
    console.print(f"The mask and the true paste overlap by {overlap:.0%} (IoU).")
    console.print(f"The result beside the truth: {plain(out / 'result.png')}", soft_wrap=True)
