"""The per-file function, the same in this process, in a local worker and on a cluster."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tamperlens.archive.folder import Record
from tamperlens.archive.reuse.fingerprint import Fingerprint, fingerprint
from tamperlens.archive.store import Position
from tamperlens.batch.inputs import InputFile
from tamperlens.batch.layer_file import Setup, pack_layers
from tamperlens.batch.settings import Settings
from tamperlens.errors import AnalysisAborted, TamperlensError, UsageError, named_memory_errors
from tamperlens.photo import MAX_PIXELS, PhotoFile, Place, Unreadable
from tamperlens.results import Analysis, error_record

OVERLAY_SIDE = 1600
_DEFAULT_SECONDS = 120


@dataclass(frozen=True)
class Row:
    location: str
    record: Record
    pictures: tuple[bytes, ...] = ()
    """The encoded mask, overlay and layers, where they were asked for."""
    fingerprint: Fingerprint | None = None
    finished: bool = True
    """False if another try might go better, as after a crash."""
    positions: Sequence[Position] = ((None, None),)
    """Of all the photos in its file."""
    last: bool = True
    """Whether the file has no more rows to come."""

    @property
    def position(self) -> Position:
        return self.record["page"], self.record["part"]


def scan_file(
    call: Callable[..., Any],
    file: InputFile,
    settings: Settings,
    reserve: Callable[[int], AbstractContextManager[object]] = nullcontext,
) -> Generator[Row]:
    """A row for each photo in a file that is not done yet, or one error row.

    `call` runs a step of a `Scanner`, as `Worker.call` does. `reserve(pixels)` is held while a photo is analysed.
    """
    seconds, sha256 = settings.timeout or _DEFAULT_SECONDS, None
    try:
        sha256 = call(Scanner.read, file.location, seconds=seconds)
        places: list[Place] = call(Scanner.places, seconds=seconds)
    except TamperlensError as error:
        yield failed(file, error, settings, sha256)
        return
    positions = [(place.page, place.part) for place in places]
    done = file.done if sha256 == file.sha256 else ()
    todo = [place for place in places if (place.page, place.part) not in done] or places[-1:]
    aborted = None
    for place in todo:
        try:
            if aborted:
                raise aborted
            with reserve(place.pixels):
                allowed = seconds * max(1, min(place.pixels, MAX_PIXELS) / 10e6)
                row = Row(file.location, *call(Scanner.analyze, place, seconds=allowed))
        except TamperlensError as error:
            aborted = error if isinstance(error, AnalysisAborted) else None
            row = failed(file, error, settings, sha256)
        row.record.update(path=file.path, page=place.page, part=place.part)
        yield replace(row, positions=positions, last=place is todo[-1])


def failed(file: InputFile, error: TamperlensError, settings: Settings, sha256: str | None = None) -> Row:
    cause = f"{error} See --timeout." if isinstance(error.__cause__, TimeoutError) else str(error)
    record = error_record(
        file.path, cause, model=settings.model_name, false_alarm_rate=settings.false_alarm_rate, sha256=sha256
    )
    return Row(file.location, record, finished=not isinstance(error, AnalysisAborted | Unreadable))


@contextmanager
def _contained() -> Iterator[None]:
    """A fault of ours must not end the batch either."""
    try:
        with named_memory_errors():
            yield
    except TamperlensError:
        raise
    except Exception as error:
        raise AnalysisAborted(f"Tamperlens failed on this file: {type(error).__name__}: {error}") from error


class Scanner:
    """The steps of scanning a file. They are separate so that each can have its own deadline and memory."""

    _file: PhotoFile

    def __init__(self, settings: Settings, threads: int) -> None:
        from tamperlens.analyzer import Analyzer  # slow to load, and a scan's own process may never need it

        self._pictures, self._region = settings.pictures, settings.region
        model, rate, device = settings.model, settings.false_alarm_rate, settings.device
        trust_list = Path(settings.trust_list) if settings.trust_list else None
        private = settings.include_private
        if (
            Settings.resolve(model, rate, trust_list, device, region=settings.region, include_private=private).key
            != settings.key
        ):
            raise UsageError("A worker's model, trust list or Tamperlens version is not the one this scan began with.")
        self._analyzer = Analyzer(
            model, rate, trust_list=trust_list, threads=threads, device=device, include_private=private
        )
        self._setup = Setup.of(self._analyzer.model.card, rate, trust_list)

    @_contained()
    def read(self, location: str) -> str:
        self._file = PhotoFile(location)
        return self._file.sha256

    @_contained()
    def places(self) -> list[Place]:
        return self._file.places()

    @_contained()
    def analyze(self, place: Place) -> tuple[Record, tuple[bytes, ...], Fingerprint]:
        analysis = self._analyzer.analyze(self._file.load(place), region=self._region)
        return analysis.to_dict(), _draw(analysis, self._setup) if self._pictures else (), fingerprint(analysis.photo)


def quiet_scanner(settings: Settings, threads: int) -> Scanner:
    """For a worker process. Decoders mutter about broken files, which must not get between the rows."""
    scanner = Scanner(settings, threads)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    return scanner


def _draw(analysis: Analysis, setup: Setup) -> tuple[bytes, ...]:
    tinted = analysis.picture(OVERLAY_SIDE)
    return (
        cv2.imencode(".png", analysis.mask * np.uint8(255))[1].tobytes(),
        cv2.imencode(".jpg", cv2.cvtColor(tinted, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes(),
        pack_layers(analysis, setup),
    )
