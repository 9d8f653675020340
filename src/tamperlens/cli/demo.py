"""`tamperlens demo`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli.options import Model


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the samples and their results.")] = Path("tamperlens-demo"),
    model: Model = "default",
) -> None:
    """Scan an edited photo, an edited receipt and a reused picture, all made on the spot."""
    from tamperlens.analyzer import Analyzer
    from tamperlens.cli.scan import scan
    from tamperlens.cli.terminal import console, plain
    from tamperlens.datasets.synthesis.history import encode
    from tamperlens.demo import changed_receipt, forge, side_by_side, used_twice
    from tamperlens.outputs import check_output, replacing

    (forgery, truth), (first, again) = forge(), used_twice()
    analysis = Analyzer(model).analyze(forgery)
    samples = {"forgery.jpg": forgery, "receipt.png": changed_receipt(), "first.jpg": first, "again.jpg": again}
    files = samples | {"result.png": encode(side_by_side(analysis, truth), "PNG")}
    for name, content in files.items():
        # An earlier demo's files begin alike: a JPEG with its tables and first blocks, a PNG with its odd size.
        check_output(out / name, rb"\A" + re.escape(content[: 33 if name.endswith(".png") else 700]))
    for name, content in files.items():
        with replacing(out / name) as draft:
            draft.write_bytes(content)
    try:
        scan([str(out / name) for name in samples], out / "results", model=model)
    except typer.Exit as end:
        if end.exit_code:
            raise
    overlap = (analysis.mask & truth).sum() / (analysis.mask | truth).sum()
    console.print(f"\nThe forgery's mask and the true paste overlap by {overlap:.0%} (IoU).")
    console.print(f"The result beside the truth: {plain(out / 'result.png')}", soft_wrap=True)
    console.print(f"To review all four: tamperlens serve {plain(shlex.quote(str(out / 'results')))}", soft_wrap=True)
