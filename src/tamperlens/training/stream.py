"""Examples that are synthesized while the run trains, so that it needs no set on disk and never runs out.

Making an example costs far more than training on it. So a batch holds a few new ones, and is filled up from the
latest, which wait in the run's folder. Each follows from the seed and its number, and is made again if it is gone.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import load
from safetensors.numpy import save as serialise

from tamperlens.datasets.synthesis.samples import SHAPES, Framing, choose_edits, make_sample, shares_of
from tamperlens.datasets.synthesis.sources import Library, read_outlines
from tamperlens.errors import UsageError
from tamperlens.folders import find_photos
from tamperlens.outputs import replacing
from tamperlens.photo import load_photo
from tamperlens.training.batches import Draw
from tamperlens.training.examples import ExampleSource
from tamperlens.training.recipe import Recipe
from tamperlens.training.task import Example, Task

_SHAPES, _SHARES = list(SHAPES), np.array(list(SHAPES.values()))
_UNDER_WAY = 48  # batches that loaders may be working on, whose new examples are not yet there to be used again


class Stream(ExampleSource):
    """Example number `n` has the shape `n % len(SHAPES)`, and a batch keeps to one shape."""

    def __init__(self, task: Task, recipe: Recipe, folder: Path) -> None:
        super().__init__(task, recipe)
        self.folder, settings = folder, recipe.synthesis
        photos = [photo for source in settings.photos for photo in find_photos(Path(source))]
        if len(photos) < 2:
            raise UsageError(f"Synthesis needs at least two photos, and found {len(photos)}.")
        outlines = read_outlines(Path(settings.outlines)) if settings.outlines else {}
        self._library = Library([(photo, outlines.get(photo.name, [])) for photo in photos])
        self._shares = shares_of(settings.mix)
        self._new = max(1, round(recipe.data.batch_size / settings.reuse))
        self._windows = np.maximum(_SHARES * settings.window, 2 * recipe.data.batch_size).astype(int)
        self.batches_per_epoch = max(1, settings.window // recipe.data.batch_size)
        self.photos = len(photos)

    def stream(self, start: int, stride: int = 1) -> Iterator[Draw]:
        """Every `stride`-th batch, from batch number `start` on."""
        return itertools.islice(self._draws(), start, None, stride)

    def _draws(self) -> Iterator[Draw]:
        size, rng = self.recipe.data.batch_size, np.random.default_rng(self.recipe.seed)
        made = [2 * size] * len(_SHAPES)
        for number in itertools.count():
            shape = rng.choice(len(_SHAPES), p=_SHARES)
            end = max(2 * size, made[shape] - self._new * int(2 + _UNDER_WAY * _SHARES[shape]))
            first = max(end // 3, end - self._windows[shape])  # or the first few would be learnt by heart
            again = first + rng.choice(end - first, size - self._new, replace=False)
            yield (
                number,
                [int(n * len(_SHAPES) + shape) for n in (*range(made[shape], made[shape] + self._new), *again)],
            )
            made[shape] += self._new

    def __getitem__(self, number: int) -> Example:
        file = self.folder / str(number)
        try:
            return load(file.read_bytes())
        except FileNotFoundError:
            example = self._make(number)
        with replacing(file) as draft:
            draft.write_bytes(serialise({name: np.asarray(array, order="C") for name, array in example.items()}))
        kept = self._windows[number % len(_SHAPES)] + 2 * _UNDER_WAY * self._new
        (self.folder / str(number - kept * len(_SHAPES))).unlink(missing_ok=True)
        return example

    def _make(self, number: int) -> Example:
        library, rng = self._library, np.random.default_rng([self.recipe.seed, number])
        host, kinds = library.pick(rng), choose_edits(self._shares, rng)
        framing = Framing({_SHAPES[number % len(_SHAPES)]: 1.0}, self.recipe.synthesis.native_share)
        made = make_sample(library, host, kinds, [self.recipe.seed, number, 1], framing)
        return self.task.prepare(load_photo(made.data), made.mask)
