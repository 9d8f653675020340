"""The per-file function, the same in this process, in a local worker and on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from tamperlens.analyzer import Analyzer
from tamperlens.batch.inputs import Task
from tamperlens.batch.output import Record
from tamperlens.batch.settings import Settings
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.overlay import overlay
from tamperlens.photo import PhotoFile, Place, Unreadable
from tamperlens.results import Analysis, error_record

OVERLAY_SIDE = 1600


class Mishap(TamperlensError):
    """A crash, a hang or a lack of memory: it ends work on the file, but is no finding about it."""


@dataclass(frozen=True)
class Row:
    record: Record
    pictures: tuple[bytes, ...] = ()
    """The encoded mask and overlay, where they were asked for."""


@dataclass(frozen=True)
class Outcome:
    task: Task
    rows: list[Row]
    final: bool
    """False if another try might go better, as after a crash."""


class Steps(Protocol):
    """The steps of scanning a file. They are separate so that each can have its own deadline and memory."""

    settings: Settings

    def read(self, location: str) -> str: ...
    def places(self) -> list[Place]: ...
    def analyze(self, place: Place) -> Row: ...


def scan_file(
    steps: Steps, task: Task, reserve: Callable[[int], AbstractContextManager[object]] = nullcontext
) -> Outcome:
    """One row for each photo in a file, or one error row. `reserve(pixels)` is held while a photo is analysed."""
    sha256 = None
    try:
        sha256 = steps.read(task.location)
        places = steps.places()
    except UsageError:
        raise
    except TamperlensError as error:
        return failed(task, error, steps.settings, sha256)
    rows, mishap = [], None
    for place in places:
        try:
            if mishap:
                raise mishap
            with reserve(place.pixels):
                row = steps.analyze(place)
        except TamperlensError as error:
            mishap = error if isinstance(error, Mishap) else None
            row = failed(task, error, steps.settings, sha256).rows[0]
        row.record.update(path=task.path, page=place.page, part=place.part)
        rows.append(row)
    return Outcome(task, rows, final=mishap is None)


def failed(task: Task, error: TamperlensError, settings: Settings, sha256: str | None = None) -> Outcome:
    record = error_record(
        task.path, str(error), model=settings.model_name, false_alarm_rate=settings.false_alarm_rate, sha256=sha256
    )
    return Outcome(task, [Row(record)], final=not isinstance(error, Mishap | Unreadable))


class Scanner:
    """Runs the steps in this process."""

    _file: PhotoFile

    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings = settings
        model, rate, device = settings.model, settings.false_alarm_rate, settings.device
        trust_list = Path(settings.trust_list) if settings.trust_list else None
        if Settings.resolve(model, rate, trust_list, device).key != settings.key:
            raise UsageError("A worker's model, trust list or Tamperlens version is not the one this scan began with.")
        self._analyzer = Analyzer(model, rate, trust_list=trust_list, threads=threads, device=device)

    def read(self, location: str) -> str:
        with _mishaps():
            self._file = PhotoFile(location)
        return self._file.sha256

    def places(self) -> list[Place]:
        with _mishaps():
            return self._file.places()

    def analyze(self, place: Place) -> Row:
        with _mishaps():
            analysis = self._analyzer.analyze(self._file.load(place))
            return Row(analysis.to_dict(), _draw(analysis) if self.settings.pictures else ())


@contextmanager
def _mishaps() -> Iterator[None]:
    try:
        yield
    except TamperlensError:
        raise
    except MemoryError as error:
        raise Mishap("There was not enough memory for this file.") from error
    except Exception as error:  # a fault of ours must not end the batch either
        raise Mishap(f"Tamperlens failed on this file: {type(error).__name__}: {error}") from error


def _draw(analysis: Analysis) -> tuple[bytes, bytes]:
    tinted = overlay(analysis.photo.pixels, analysis.heatmap, analysis.mask, OVERLAY_SIDE)
    return (
        cv2.imencode(".png", analysis.mask * np.uint8(255))[1].tobytes(),
        cv2.imencode(".jpg", cv2.cvtColor(tinted, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes(),
    )
