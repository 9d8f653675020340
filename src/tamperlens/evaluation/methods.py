"""What can be scored: one of our models, or another tool's folder of predicted masks."""

import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tamperlens.analyzer import Analyzer
from tamperlens.datasets.dataset import Dataset
from tamperlens.datasets.masks import read_channels
from tamperlens.datasets.pairing import pair_by_name
from tamperlens.datasets.sample import Sample
from tamperlens.detectors.model import Model
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.evaluation.metrics import THRESHOLD
from tamperlens.folders import find_photos
from tamperlens.orientation import Box, upright
from tamperlens.photo import Photo
from tamperlens.results import Verdict
from tamperlens.runtime.calibration import chosen_rate, thresholds
from tamperlens.runtime.card import fingerprint, verified_model
from tamperlens.textfiles import read_table

_SCORES = "scores.csv"


@dataclass(frozen=True, eq=False)
class Answer:
    heatmap: np.ndarray
    """float32 (H, W) probabilities, upright."""
    score: float
    verdict: Verdict | None = None
    mask: np.ndarray | None = None
    """The regions that `scan` reports."""
    source_boxes: tuple[Box, ...] | None = None
    note: str | None = None


class ModelMethod:
    """Answers as `scan` does. An uncalibrated model gives a heat map and a score, but no verdict."""

    def __init__(self, model: str, false_alarm_rate: float | None, device: str = "cpu") -> None:
        _, card = verified_model(model)
        self.name, self._rate, self._device = model, chosen_rate(card, false_alarm_rate), device
        self.gives_verdicts = self.gives_regions = card.calibration is not None
        limits = thresholds(card, self._rate) if self.gives_verdicts else None
        self.details: dict[str, object] = {"name": card.name, "fingerprint": fingerprint(card), "thresholds": limits}
        self.details["false_alarm_rate"] = self._rate if limits else None

    @cached_property
    def _engine(self) -> Analyzer | Model:
        """Opened on first use, in the worker."""
        if self.gives_verdicts:
            return Analyzer(self.name, self._rate, threads=1, device=self._device)
        return Model(self.name, 1, self._device)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_engine"}

    def answer(self, sample: Sample, photo: Photo) -> Answer:
        if isinstance(self._engine, Model):
            prediction = self._engine.predict(photo)
            return Answer(self._engine.heatmap(prediction), prediction.score)
        found = self._engine.analyze(photo)
        sources = tuple(region.source_box for region in found.regions if region.source_box)
        return Answer(found.heatmap, found.score, found.verdict, found.mask, sources)


class FolderMethod:
    """Maps paired with images by name. A score is a map's peak, or else from `scores.csv`; above 0.5 is `tampered`."""

    gives_verdicts, gives_regions = True, False

    def __init__(self, folder: Path, datasets: Sequence[Dataset]) -> None:
        """`datasets` must be whole, not one split, so that a name that two images share is seen as ambiguous."""
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.")
        self.name = str(folder)
        self._files: dict[Path, Path] = {}
        self._scores: dict[Path, float | None] = {}
        seen: set[Path] = set()
        for dataset in datasets:
            home = folder / dataset.name if (folder / dataset.name).is_dir() else folder
            files = find_photos(home)
            seen.update(files)
            pairs = pair_by_name([sample.image for sample in dataset.samples], dataset.root, files, home)
            # Some tools name their output after the true mask.
            left = {
                sample.mask: sample.image for sample in dataset.samples if sample.mask and sample.image not in pairs
            }
            by_mask = pair_by_name(list(left), dataset.root, sorted(set(files) - set(pairs.values())), home)
            pairs |= {left[mask]: file for mask, file in by_mask.items()}
            if not pairs:
                raise UsageError(f"No file in {home} is named after an image of {dataset.name}.")
            if shared := set(pairs.values()) & {file for image, file in self._files.items() if image not in pairs}:
                raise UsageError(f"{min(shared)} fits images of two data sets: give each set a sub-folder of its name.")
            self._files |= pairs
            if (home / _SCORES).is_file():
                self._scores |= _read_scores(home / _SCORES, dataset)
        self.details = {
            "orphans": sorted(file.relative_to(folder).as_posix() for file in seen - {*self._files.values()})
        }
        # Decided for the whole folder: in one faint probability map alone, 1/255 would pass for a label.
        self._labels = not any(map(_exceeds_one, self._files.values()))

    def answer(self, sample: Sample, photo: Photo) -> Answer:
        if sample.image not in self._files:
            raise TamperlensError("No prediction has this image's name, or several files share the name.")
        values = _read_map(self._files[sample.image])
        full = 1 if self._labels or values.dtype.kind in "fb" else 65535 if values.dtype == np.uint16 else 255
        heatmap = values.astype(np.float32) / full
        if not 0 <= heatmap.min() <= heatmap.max() <= 1:
            raise TamperlensError("The prediction holds values that are not probabilities, 0 to 1.")
        note = None
        if heatmap.shape != (photo.height, photo.width):
            if heatmap.shape == photo.stored.shape[:2]:
                heatmap = upright(heatmap, photo.orientation)
            else:
                note = (
                    f"The {values.shape[1]}×{values.shape[0]} prediction was resized to {photo.width}×{photo.height}."
                )
        if (score := self._scores.get(sample.image, float(heatmap.max()))) is None:
            raise TamperlensError(f"No row of {_SCORES} has this image's name.")
        return Answer(heatmap, score, Verdict.TAMPERED if score > THRESHOLD else Verdict.NO_EVIDENCE, note=note)


Method = ModelMethod | FolderMethod


def _read_scores(table: Path, dataset: Dataset) -> dict[Path, float | None]:
    """For every image of the set. Rows pair with them by name, as maps do."""
    scores = {}
    for number, row in enumerate(read_table(table), start=2):
        try:
            name, score = Path(row["image"].replace("\\", "/")), float(row["score"].replace(",", "."))
        except KeyError as error:
            raise UsageError(f"{table} needs the columns image and score.") from error
        except ValueError:
            score = math.nan
        if not math.isfinite(score):
            raise UsageError(f"{table}, row {number}: the score {row['score']!r} is not a number.")
        if name in scores:
            raise UsageError(f"{table}, row {number}: {row['image']} is listed twice.")
        scores[name] = score
    images = [sample.image for sample in dataset.samples]
    pairs = pair_by_name(images, dataset.root, list(scores), Path())
    return dict.fromkeys(images) | {image: scores[name] for image, name in pairs.items()}


def _read_map(path: Path) -> np.ndarray:
    """(H, W) values from a grey picture, a `.npy` file, or the array `map` of a `.npz` file."""
    if path.suffix.lower() not in (".npy", ".npz"):
        channels = read_channels(path)
        if (channels != channels[..., :1]).any():
            raise TamperlensError(f"The prediction {path.name} is in colour; a grey map is needed.")
        return channels[..., 0]
    try:
        with path.open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            values = np.squeeze(stored if isinstance(stored, np.ndarray) else stored["map"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise TamperlensError(f"The prediction {path.name} cannot be read: {error}") from error
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fbiu":
        raise TamperlensError(f"The prediction {path.name} is not one map of numbers: its shape is {values.shape}.")
    return values


def _exceeds_one(path: Path) -> bool:
    try:
        values = _read_map(path)
    except TamperlensError:  # reported when its image is scored
        return False
    return values.dtype.kind != "f" and bool(values.max() > 1)
