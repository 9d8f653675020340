"""Writes a scan's output folder, and knows which files it already answers for.

Beside the rows stands a journal: for each file, its size and times, the settings, and how many rows it gave. A
file is done only if its entry, rows and pictures all agree, so a run may die between any two writes.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tamperlens.batch import jsonl
from tamperlens.batch.inputs import Task
from tamperlens.batch.output import JOURNAL, PICTURE_FOLDERS, RESULTS, Record, picture_paths
from tamperlens.batch.scanner import Outcome
from tamperlens.errors import UsageError
from tamperlens.outputs import writing
from tamperlens.results import SCHEMA
from tamperlens.runtime.card import checksum

JOURNAL_FORMAT = 1


@contextmanager
def open_ledger(folder: Path, key: str) -> Iterator[Ledger]:
    """Hold the folder for this run alone. The system drops the lock when the process ends, however it ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock", blocking=False).acquire()
    except Timeout as error:
        raise UsageError(f"Another scan is already using {folder}: wait for it, or choose another --out.") from error
    except OSError as error:
        raise UsageError(f"{folder} cannot be the output folder: {error.strerror}.") from error
    with lock:
        with writing(folder):
            ledger = Ledger(folder, key)
        yield ledger


class Ledger:
    """Call `keep_apart`, `plan`, then `begin`, which is the first to change anything, then `add` and `kept_rows`."""

    def __init__(self, folder: Path, key: str) -> None:
        self._folder, self._key, self._cwd = folder, key, str(Path.cwd())
        self._results, self._journal = folder / RESULTS, folder / JOURNAL
        self._spans: dict[str, list[jsonl.Span]] = defaultdict(list)
        self._undrawn: set[str] = set()
        for span, record in jsonl.whole_lines(self._results):
            if self._is_ours(record.get("schema"), SCHEMA) and {"page", "status"} <= record.keys():
                self._spans[record["path"]].append(span)
                if record["status"] == "ok" and not all(_size(folder / path) for path in picture_paths(record)):
                    self._undrawn.add(record["path"])
        if _size(self._results) and not self._spans and not self._journal.exists():
            raise UsageError(f"{self._results} was not written by Tamperlens: move it, or choose another --out.")
        self._entries = {
            entry["path"]: (span, entry)
            for span, entry in jsonl.whole_lines(self._journal)
            if self._is_ours(entry.get("format"), JOURNAL_FORMAT)
        }
        self._stamps: dict[Task, str | None] = {}
        self._kept: dict[Task, str] = {}
        self._stale: set[str] = set()
        self._restamped: list[dict[str, Any]] = []

    def _is_ours(self, version: object, newest: int) -> bool:
        if isinstance(version, int) and version > newest:
            raise UsageError(f"{self._folder} was written by a newer Tamperlens; upgrade, or choose another --out.")
        return version == newest

    def keep_apart(self, task: Task) -> Task:
        """The task under its absolute path, if a scan run from elsewhere gave its relative one to another photo."""
        entry = self._entries[task.path][1] if task.path in self._entries else {}
        if entry.get("cwd", self._cwd) == self._cwd or entry["location"] == task.location:
            return task
        moved = _stamp(entry["location"]) is None
        if task.location not in self._entries and (moved or _has_same_bytes(task.location, entry)):
            return task
        return Task(task.location, task.location)

    def plan(self, tasks: list[Task]) -> list[Task]:
        """The tasks that still need doing."""
        given = {task.path for task in tasks}
        # A file keeps its row when it is given under another spelling, such as ./photos for photos.
        spelt = {entry.get("location"): path for path, (_, entry) in self._entries.items() if path not in given}
        for task in tasks:
            path = task.path if task.path in self._entries else spelt.get(task.location, task.path)
            stamp = _stamp(task.location)
            if self._is_done(path, task.location, stamp):
                self._kept[task] = path
            else:
                self._stamps[task] = stamp
                self._stale |= {path, task.path}
        # A folder has a row only while it cannot be listed.
        self._stale |= {path for location, path in spelt.items() if location and os.path.isdir(location)}  # noqa: PTH112
        return list(self._stamps)

    def _is_done(self, path: str, location: str, stamp: str | None) -> bool:
        entry = self._entries[path][1] if path in self._entries else {}
        if entry.get("key") != self._key or entry.get("rows") != len(self._spans[path]) or path in self._undrawn:
            return False
        if entry.get("stamp") == stamp:
            return True
        if same := _has_same_bytes(location, entry):  # touched, copied or restored
            self._restamped.append(entry | {"location": location, "cwd": self._cwd, "stamp": stamp})
        return same

    def begin(self) -> None:
        """Drop torn lines, and the rows and pictures of the files that will be redone."""
        with writing(self._folder):
            current = [span for path, (span, _) in self._entries.items() if path not in self._stale]
            jsonl.keep_only(self._journal, current)
            for path in self._stale:
                for record in self._records(self._spans.pop(path, [])):
                    for picture in picture_paths(record):
                        (self._folder / picture).unlink(missing_ok=True)
            moved = jsonl.keep_only(self._results, [span for spans in self._spans.values() for span in spans])
            jsonl.append(self._journal, self._restamped)
            for name in PICTURE_FOLDERS:
                (self._folder / name).mkdir(exist_ok=True)
        self._spans = {path: [moved[span] for span in self._spans[path]] for path in self._kept.values()}
        self._entries, self._stale, self._restamped = {}, set(), []

    def kept_rows(self, task: Task) -> list[Record] | None:
        """The rows that an earlier run wrote for a file that needs no redoing."""
        return self._records(self._spans[self._kept[task]]) if task in self._kept else None

    def _records(self, spans: list[jsonl.Span]) -> list[Record]:
        return [json.loads(line) for line in jsonl.read_lines(self._results, spans)] if spans else []

    def add(self, outcome: Outcome) -> None:
        task, records = outcome.task, [row.record for row in outcome.rows]
        entry = {
            "format": JOURNAL_FORMAT,
            "path": task.path,
            "location": task.location,
            "cwd": self._cwd,
            "stamp": self._stamps.pop(task),
            "sha256": records[0]["sha256"],
            "key": self._key if outcome.final else None,
            "rows": len(records),
        }
        with writing(self._folder):
            for row in outcome.rows:
                for path, picture in zip(picture_paths(row.record), row.pictures, strict=False):
                    (self._folder / path).write_bytes(picture)
            jsonl.append(self._journal, [entry])
            jsonl.append(self._results, records)


def _has_same_bytes(location: str, entry: dict[str, Any]) -> bool:
    try:
        return bool(entry.get("sha256")) and Path(location).is_file() and checksum(Path(location)) == entry["sha256"]
    except OSError:
        return False


def _stamp(location: str) -> str | None:
    """The change time is there because a copy or an editor can put the modification time back."""
    try:
        status = Path(location).stat()
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
