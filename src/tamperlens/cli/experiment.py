"""What the verbs that read data sets share: options, contenders and output files."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tamperlens.errors import TamperlensError, UsageError

if TYPE_CHECKING:
    from tamperlens.datasets.dataset import Dataset
    from tamperlens.evaluation.contenders import Contender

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


def contenders(
    models: list[str] | None, predictions: list[Path] | None, datasets: Sequence[Dataset], rate: float, device: str
) -> list[Contender]:
    from tamperlens.evaluation.contenders import FolderContender, ModelContender

    names = dict.fromkeys(models or ([] if predictions else ["default"]))
    folders = dict.fromkeys(predictions or ())
    return [*(ModelContender(name, rate, device) for name in names), *(FolderContender(f, datasets) for f in folders)]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TamperlensError(f"{path} cannot be written: {error.strerror or error}.") from error


def prepare_output(path: Path, suffixes: Sequence[str], inputs: Sequence[Dataset]) -> None:
    """Find out before the long run, not after it, whether its result can be saved."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise UsageError(f"{path} must be a file whose name ends in {' or '.join(suffixes)}.")
    files = (file for dataset in inputs for s in dataset.samples for file in (s.image, s.mask, s.source_mask) if file)
    if path.exists() and any(file.name == path.name and file.resolve() == path.resolve() for file in files):
        raise UsageError(f"{path} belongs to the data set, and will not be overwritten.")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
