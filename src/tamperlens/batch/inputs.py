"""Turns the paths of a command into the list of files to scan."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tamperlens.batch.output import JOURNAL, PICTURE_FOLDERS
from tamperlens.errors import UsageError
from tamperlens.folders import walk


@dataclass(frozen=True, slots=True)
class Task:
    path: str
    """As given, for the row."""
    location: str
    """Absolute, to read it by and to know it under another spelling."""


def gather(paths: Iterable[str], out: Path | None = None) -> tuple[list[Task], int]:
    """Each file once, in order, and how many were skipped. A file that is named outright is always tried."""
    real = cache(os.path.realpath)
    real_out = real(out) if out else None

    @cache
    def is_output(folder: str) -> bool:
        """This scan's output folder, or the pictures that any scan drew."""
        found = Path(real(folder))
        return str(found) == real_out or _holds_drawings(found)

    tasks: dict[str, Task] = {}
    skipped = 0
    paths = list(paths)
    if paths and all(real(path) == real_out for path in paths):
        raise UsageError(f"{out} is the output folder, which is never scanned: choose another for --out.")
    for given in paths:
        if os.path.isdir(given):  # noqa: PTH112 - unlike Path's test, it never raises
            entries = walk(given, is_output)
        else:
            entries = iter([(given, not _holds_drawings(Path(real(Path(given).parent))))])
        for path, wanted in entries:
            folder, name = os.path.split(path)
            location = os.path.join(real(folder), name)  # noqa: PTH118 - pathlib is slow over a million names
            if not wanted:
                skipped += 1
            elif location not in tasks:
                tasks[location] = Task(path, location)
    return list(tasks.values()), skipped


def _holds_drawings(folder: Path) -> bool:
    return folder.name in PICTURE_FOLDERS and os.path.lexists(folder.parent / JOURNAL)
