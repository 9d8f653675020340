"""`tamperlens synthesize`."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from tamperlens.cli.options import Workers
from tamperlens.errors import UsageError


def synthesize(
    photos: Annotated[list[Path], typer.Argument(help="Folders of authentic photos, searched recursively.")],
    out: Annotated[Path, typer.Option(help="A new folder for the images, masks and index.csv.")],
    count: Annotated[int, typer.Option(min=1, help="Samples to make.")] = 1000,
    outlines: Annotated[Path | None, typer.Option(help="A COCO instances file with the photos' objects.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed and photos give the same files.")] = 0,
    val_share: Annotated[float, typer.Option(min=0, max=0.5, help="The share held out as val.")] = 0.03,
    mix: Annotated[str | None, typer.Option(help="Parts of each kind, such as splice=3,untouched=1.")] = None,
    native_share: Annotated[float, typer.Option(min=0, max=1, help="The share cut at native size, unshrunk.")] = 0.25,
    sizes: Annotated[str | None, typer.Option(help="The samples' sizes, such as 512x512,384x256.")] = None,
    workers: Workers = None,
) -> None:
    """Make forgeries with exact masks from a folder of photos."""
    from tamperlens.cli.terminal import console, plain, progress
    from tamperlens.datasets.synthesis import collection
    from tamperlens.datasets.synthesis.samples import SHAPES, Framing
    from tamperlens.datasets.synthesis.sources import read_outlines
    from tamperlens.folders import find_photos

    framing = Framing(_shapes(sizes) if sizes else SHAPES, native_share)
    objects = read_outlines(outlines) if outlines else {}
    found = [path for folder in photos for path in find_photos(folder)]
    if outlines and not any(path.name in objects for path in found):
        raise UsageError(f"{outlines} outlines none of these photos: its images are matched by their file names.")
    rows = collection.synthesize(found, objects, out, count, seed, val_share, workers, _parts(mix), framing)
    kinds = Counter(row["kind"] for row in progress(rows, count, "Synthesizing"))
    made = ", ".join(f"{number} {kind}" for kind, number in kinds.most_common())
    console.print(f"Wrote {plain(out / 'index.csv')}: {made}.")


def _shapes(sizes: str) -> dict[tuple[int, int], float]:
    given = [re.fullmatch(r"\s*(\d+)x(\d+)\s*", size) for size in sizes.split(",")]
    shapes = {(int(size[2]), int(size[1])) if size else (0, 0) for size in given}
    if not all(128 <= side <= 2048 for shape in shapes for side in shape):
        raise UsageError(f"--sizes takes widths and heights from 128 to 2048, such as 512x512,384x256, not {sizes!r}.")
    return dict.fromkeys(sorted(shapes), 1 / len(shapes))


def _parts(mix: str | None) -> dict[str, float] | None:
    if mix is None:
        return None
    try:
        return {kind.strip(): float(part) for kind, part in (entry.split("=") for entry in mix.split(","))}
    except ValueError as error:
        raise UsageError(f"--mix takes kind=parts, such as splice=3,untouched=1, not {mix!r}.") from error
