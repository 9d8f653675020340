"""`tamperlens plot-features`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from tamperlens.cli import experiment
from tamperlens.errors import TamperlensError

_SIGNATURE = "Tamperlens feature plot"


def plot_features(
    data: Annotated[Path, typer.Argument(help="A labelled set: an index CSV or a folder.")],
    model: Annotated[list[str], typer.Option(help="A model's name or folder, or a run. Repeat it for more panels.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The picture to write: .png, .svg or .pdf.")],
    split: experiment.Split = None,
    limit: Annotated[int, typer.Option(min=3, help="The most forgeries to use, drawn at random.")] = 200,
    method: Annotated[Literal["tsne", "pca"], typer.Option(help="How to reach two dimensions.")] = "tsne",
    seed: experiment.Seed = 0,
) -> None:
    """Plot the features of tampered and untouched regions in 2-D."""
    from dataclasses import replace

    from tamperlens.cli.terminal import console, messages, plain, progress
    from tamperlens.datasets.readers import read_dataset
    from tamperlens.outputs import check_output
    from tamperlens.runtime.session import disable_telemetry
    from tamperlens.runtime.train_extra import require_train_extra

    dataset = read_dataset(data, split)
    inputs = experiment.files_of([read_dataset(data) if split else dataset])
    check_output(out, _SIGNATURE.encode(), inputs, experiment.PLOT_SUFFIXES)
    forgeries = [sample for sample in dataset.samples if sample.forged and sample.mask]
    dataset = replace(dataset, samples=forgeries).subsample(limit, seed)
    require_train_extra("The feature plot")
    disable_telemetry()
    from tamperlens.training.class_features import class_features, draw, in_two_dimensions
    from tamperlens.training.selection import Item
    from tamperlens.training.trained import trained_task

    def readable(name: str) -> Iterator[tuple]:
        for sample in progress(dataset.samples, len(dataset.samples), name):
            try:
                yield Item(dataset, sample).load()
            except TamperlensError as error:
                messages.print(plain(f"Left out {error}"), soft_wrap=True)

    tasks = {plain(name): trained_task(name) for name in model}
    panels = {
        name: in_two_dimensions(class_features(task, readable(name)), method, seed) for name, task in tasks.items()
    }
    count = min(len(points.tampered) for points in panels.values())
    caption = f"{plain(dataset.name)}, {count} forgeries; {'t-SNE' if method == 'tsne' else 'PCA'} of class means"
    experiment.save_plot(draw(panels, caption), out, _SIGNATURE)
    console.print(plain(f"Wrote {out} ({count} forgeries)."), soft_wrap=True)
