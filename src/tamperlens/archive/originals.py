"""Finds the files that a results folder's rows were made from."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from tamperlens.archive.folder import Record
from tamperlens.archive.sql import from_column, to_column
from tamperlens.archive.store import JOURNAL, STORE, read_journal
from tamperlens.errors import TamperlensError
from tamperlens.photo.containers import checksum_at


class OriginalLost(TamperlensError):
    """A row's file is gone, or is no longer what was scanned."""


def location_of(folder: Path, record: Record) -> str | None:
    """The absolute path at which the scan read a row's file."""
    if not (folder / STORE).exists():
        origin = read_journal(folder / JOURNAL).get((record["path"], record["sha256"]))
        return origin.location if origin else None
    return _look_up(folder, "location", "path", record["path"])


def path_at(folder: Path, location: str) -> str | None:
    """How the rows now spell the file at an absolute path."""
    return _look_up(folder, "path", "location", location)


def find_original(folder: Path, record: Record) -> str:
    """A path at which the scanned bytes lie: where they were, or where they would be if all was moved together."""
    path = record["path"]
    places = dict.fromkeys([location_of(folder, record) or path, path, str(folder.absolute().parent / path)])
    changed = False
    for place in places:
        if (checksum := checksum_at(place)) and checksum == record["sha256"]:
            return place
        changed |= bool(checksum)
    raise OriginalLost("The file has changed since the scan." if changed else "The file is gone, or cannot be read.")


def _look_up(folder: Path, wanted: str, column: str, value: str) -> str | None:
    """Without the folder's lock, since a scan may be running."""
    address = f"{(folder / STORE).absolute().as_uri()}?mode=rw"  # only a writer can roll back what a killed scan left
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as database:
        query = f"SELECT {wanted} FROM results WHERE {column} = ? AND NOT history"
        for (found,) in database.execute(query, [to_column(value)]):
            return from_column(found)
    return None
