"""What the verbs that read data sets share: options, methods input files and plots."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tamperlens.datasets.dataset import Dataset
    from tamperlens.evaluation.methods import Method

PLOT_SUFFIXES = (".png", ".svg", ".pdf")

Models = Annotated[
    list[str] | None,
    typer.Option(help="A shipped model's name, or a folder that `export` wrote. Repeatable.", show_default="default"),
]
Predictions = Annotated[
    list[Path] | None, typer.Option(help="Another tool's folder of masks, named after the images. Repeatable.")
]
Split = Annotated[str | None, typer.Option(help="Use only this split, such as val or test.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Score a random sample of this many images from each set.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed makes the same random choices.")]


def methods(
    models: list[str] | None,
    predictions: list[Path] | None,
    datasets: Sequence[Dataset],
    rate: float | None,
    device: str,
) -> list[Method]:
    from tamperlens.evaluation.methods import FolderMethod, ModelMethod

    names = dict.fromkeys(models or ([] if predictions else ["default"]))
    folders = dict.fromkeys(predictions or ())
    return [*(ModelMethod(name, rate, device) for name in names), *(FolderMethod(f, datasets) for f in folders)]


def save_plot(figure: Figure, path: Path, signature: str) -> None:
    """`signature` goes into the file's metadata, where `check_output` finds it."""
    from tamperlens.outputs import replacing

    with replacing(path) as draft:
        figure.savefig(draft, metadata={"Creator": signature})


def files_of(datasets: Sequence[Dataset]) -> Iterator[Path]:
    for dataset in datasets:
        yield from dataset.orphans
        for sample in dataset.samples:
            yield from filter(None, (sample.image, sample.mask, sample.source_mask))
