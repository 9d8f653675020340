"""A labelled set of photos, whatever its layout on disk."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tamperlens.datasets.masks import read_mask
from tamperlens.datasets.sample import Sample
from tamperlens.errors import TamperlensError
from tamperlens.photo import Photo


@dataclass(frozen=True)
class Dataset:
    name: str
    root: Path
    layout: str
    samples: list[Sample]
    orphans: tuple[Path, ...] = ()
    """Images and masks that could not be paired by name, and are in no sample."""

    @staticmethod
    def load_mask(sample: Sample, photo: Photo) -> np.ndarray:
        """bool (H, W), upright; zeros for an authentic photo. A missing or ill-fitting mask raises."""
        if not sample.forged:
            return np.zeros((photo.height, photo.width), bool)
        if sample.mask is None:
            raise TamperlensError(f"The forgery {sample.image.name} has no mask.")
        return read_mask(sample.mask, sample.mask_colour, photo)

    def relative(self, path: Path) -> str:
        """A file's name within the set: the same on every machine."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def shuffled(self, seed: int = 0) -> list[Sample]:
        """In a random order that depends on the seed and the files' names, not on the order of the rows."""

        def lot(sample: Sample) -> bytes:
            return hashlib.sha256(f"{seed} {self.relative(sample.image)}".encode(errors="replace")).digest()

        return sorted(self.samples, key=lot)

    def subsample(self, limit: int | None, seed: int = 0) -> Dataset:
        """At most `limit` samples, forged and authentic in the set's proportions."""
        if limit is None or limit >= len(self.samples):
            return self
        shuffled = self.shuffled(seed)
        forged, authentic = ([sample for sample in shuffled if sample.forged == label] for label in (True, False))
        count = -(-limit * len(forged) // len(self.samples))
        chosen = {*forged[:count], *authentic[: limit - count]}
        return replace(self, samples=[sample for sample in self.samples if sample in chosen])
