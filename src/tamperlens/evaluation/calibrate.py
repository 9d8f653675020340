"""Scores authentic photos, and writes what `runtime.calibration` needs into a model's card."""

import math
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tamperlens.archive.originals import OriginalLost, find_original
from tamperlens.archive.queue import Queue
from tamperlens.decision import why_unjudgeable
from tamperlens.detectors.model import Model
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.evaluation.intervals import threshold_interval
from tamperlens.parallel import cores, map_in_processes
from tamperlens.photo import load_photo
from tamperlens.runtime.calibration import file_format, rank
from tamperlens.runtime.card import Card, model_folder, shipped_models, verified_model
from tamperlens.viewer.wording import photo_name

_model: Model | None = None


class Pick(NamedTuple):
    """One photo of a file."""

    path: Path
    page: int | None = None
    part: int | None = None

    def __str__(self) -> str:
        return photo_name(str(self.path), self.page, self.part)


@dataclass(frozen=True)
class Scored:
    pick: Pick
    score: float = math.nan
    sha256: str | None = None
    pixels: int = 0
    format: str | None = None
    problem: str | None = None
    """Why the photo cannot serve."""


def reviewed_photos(folder: Path) -> tuple[list[Pick], list[str]]:
    """The photos of a results folder that no reviewer confirmed as edited; and those that are left out, with the cause.

    An authentic photo that was flagged is among the highest scores, so none of those may be missing.
    """
    queue = Queue(folder)
    rows = queue.rows()
    if waiting := [row for row in rows if row.flagged and row.state not in ("confirmed", "dismissed")]:
        raise UsageError(
            f"Flagged rows in {folder} that are undecided or deferred: {len(waiting):,}, such as {waiting[0].path}. "
            f"Leaving them out would lower the threshold: confirm or dismiss each in `tamperlens serve {folder}`."
        )
    picks, left_out = [], []
    for row, record in queue.each(rows):
        pick = Pick(Path(row.path), record["page"], record["part"])
        if row.state == "confirmed" or record["status"] != "ok":
            left_out.append(f"{pick}: {record['error'] or 'A reviewer confirmed it.'}")
            continue
        try:
            picks.append(pick._replace(path=Path(find_original(folder, record))))
        except OriginalLost as error:
            if row.flagged:
                raise UsageError(
                    f"{pick} was flagged and dismissed, so leaving it out would lower the threshold. {error} "
                    "Put the scanned file back."
                ) from error
            left_out.append(f"{pick}: {error}")
    return picks, left_out


def score_photos(
    model: str, photos: Sequence[Path | Pick], workers: int | None, device: str = "cpu"
) -> Iterator[Scored]:
    """In order. A second copy of a photo is marked as a problem: it would count twice and add nothing."""
    first: dict[tuple[object, ...], Pick] = {}
    picks = [photo if isinstance(photo, Pick) else Pick(photo) for photo in photos]
    workers = min(workers or cores(), len(picks))
    for scored in map_in_processes(partial(_score, model, device), picks, workers, _forget_model):
        pick = scored.pick
        original = pick if scored.problem else first.setdefault((scored.sha256, pick.page or 1, pick.part or 1), pick)
        yield scored if original == pick else replace(scored, problem=f"It is a copy of {original}.")


def _forget_model() -> None:
    global _model
    _model = None


def _score(model: str, device: str, pick: Pick) -> Scored:
    global _model
    _model = _model or Model(model, 1, device)
    try:
        photo = load_photo(*pick)
        if obstacle := why_unjudgeable(photo.uncovered):  # its verdict never depends on a threshold
            return Scored(pick, problem=obstacle)
        score = float(_model.predict(photo.uncovered).score)
    except TamperlensError as error:
        return Scored(pick, problem=str(error))
    if not math.isfinite(score):
        raise TamperlensError(f"The model gives {pick} a score of {score}: its weights are broken.")
    return Scored(pick, score, photo.sha256, photo.width * photo.height, file_format(photo))


def calibration(photos: Sequence[Scored], rate: float, description: str | None = None) -> dict[str, Any]:
    """The card's `calibration`. It names no file and no folder."""
    used = [photo for photo in photos if photo.problem is None]
    k = rank(len(used), rate)
    return {
        "set": description or f"{len(used):,} authentic photos",
        "count": len(used),
        "false_alarm_rate": rate,
        "interval": [float(f"{end:.3g}") for end in threshold_interval(k, len(used))],
        "pixels": [min(photo.pixels for photo in used), max(photo.pixels for photo in used)],
        "formats": dict(sorted(Counter(photo.format for photo in used if photo.format).items())),
        "scores": sorted(photo.score for photo in used),
    }


def destination(model: str, out: Path | None) -> Path:
    """Where the calibrated model goes: `out`, or else the model's own folder if it was named by path."""
    folder, card = verified_model(model)
    if out is None:
        if model in shipped_models():
            raise UsageError(
                f"The installed model {model!r} is never changed: give --out FOLDER for a calibrated copy."
            )
        return folder
    occupied = out.exists() and not (out.is_dir() and not any(out.iterdir()))
    if occupied and not ((out / "card.json").is_file() and Card.load(out).files == card.files):
        raise UsageError(f"{out} already holds something other than this model: choose a new folder.")
    return out


def save_calibrated(model: str, target: Path, calibration: dict[str, Any]) -> Card:
    """The card goes last, so an interrupted copy is never taken for a model."""
    folder = model_folder(model)
    card = replace(Card.load(folder), calibration=calibration)
    if target.resolve() != folder.resolve():
        beside = {path.name for path in folder.iterdir() if path.is_file()} - {"card.json"}
        for name in beside | set(card.files):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, target / name)
    card.save(target)
    return card
