"""`tamperlens demo`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli.options import Model


def demo(
    out: Annotated[Path, typer.Option(help="The folder for forgery.jpg and result.png.")] = Path("tamperlens-demo"),
    model: Model = "default",
) -> None:
    """Forge a sample photo, scan it, and show the result beside the truth."""
    from tamperlens.analyzer import Analyzer
    from tamperlens.cli.terminal import console, plain
    from tamperlens.datasets.synthesis.history import encode
    from tamperlens.demo import forge, side_by_side
    from tamperlens.outputs import check_output, replacing

    forgery, truth = forge()
    analysis = Analyzer(model).analyze(forgery)
    result = encode(side_by_side(analysis, truth), "PNG")
    # An earlier demo's files begin alike: the JPEG with its tables and first blocks, the PNG with its odd size.
    files = {out / "forgery.jpg": (forgery, 700), out / "result.png": (result, 33)}
    for path, (content, alike) in files.items():
        check_output(path, rb"\A" + re.escape(content[:alike]))
    for path, (content, _) in files.items():
        with replacing(path) as draft:
            draft.write_bytes(content)
    overlap = (analysis.mask & truth).sum() / (analysis.mask | truth).sum()
    console.print(f"{analysis.verdict.value} (score {analysis.score:.2f}). {analysis.reason}")
    console.print(f"The mask and the true paste overlap by {overlap:.0%} (IoU).")
    console.print(f"The result beside the truth: {plain(out / 'result.png')}", soft_wrap=True)
