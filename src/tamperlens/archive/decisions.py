"""What people decided about a results folder's rows: a log in a database of its own.

The store can be rebuilt and is held by a running scan; this is neither. Only erasing a file removes an entry.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from tamperlens.archive.folder import newer_format
from tamperlens.archive.sql import from_column, to_column
from tamperlens.errors import TamperlensError

DECISIONS = "decisions.sqlite"
FORMAT_VERSION = 1

State = Literal["confirmed", "dismissed", "deferred", "undecided", "undone"]
"""`undecided` carries only a note. `undone` takes back the entry that stood."""

_TABLE = """
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, page INTEGER, part INTEGER, location TEXT, sha256 TEXT,
    state TEXT NOT NULL, note TEXT NOT NULL, reviewer TEXT NOT NULL, time TEXT NOT NULL
)"""


class Entry(NamedTuple):
    id: int | None
    path: str
    page: int | None
    part: int | None
    location: str | None
    """The file's absolute path, by which it is known if a later scan spells `path` differently."""
    sha256: str | None
    state: State
    note: str
    reviewer: str
    time: str
    """ISO 8601, in UTC."""


def standing(entries: Iterable[Entry]) -> Entry | None:
    """The last of a row's entries that was not undone."""
    stack: list[Entry] = []
    for entry in entries:
        stack[:] = stack[:-1] if entry.state == "undone" else [*stack, entry]
    return stack[-1] if stack else None


class Decisions:
    """The file is made by the first decision, so a folder that may only be read can still be looked at."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / DECISIONS

    def since(self, last: int) -> tuple[list[Entry], int]:
        """The entries whose id is above `last`, oldest first; and how many there are in all."""
        if not self._file.exists():
            return [], 0
        with self._transaction("BEGIN") as database:
            if not self._version(database):
                return [], 0
            found = database.execute("SELECT * FROM entries WHERE id > ? ORDER BY id", [last])
            entries = [Entry(*map(from_column, values)) for values in found]
            return entries, database.execute("SELECT count(*) FROM entries").fetchone()[0]

    @contextmanager
    def adding(self) -> Iterator[list[Entry]]:
        """Keeps other writers out. What is put in the list is on the disk when the block has ended."""
        with self._writing() as database:
            new: list[Entry] = []
            yield new
            insert = f"INSERT INTO entries VALUES (NULL{', ?' * (len(Entry._fields) - 1)})"
            database.executemany(insert, [list(map(to_column, entry[1:])) for entry in new])

    def erase(self, names: Collection[str]) -> None:
        """Remove the entries that have one of these as their path or location, from the file's free space too."""
        if self._file.exists():
            with self._writing() as database:
                values = [[to_column(name)] * 2 for name in names]
                database.executemany("DELETE FROM entries WHERE path = ? OR location = ?", values)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN IMMEDIATE") as database:
            if not self._version(database):
                database.execute(_TABLE)
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield database

    def _version(self, database: sqlite3.Connection) -> int:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise newer_format(self._file)
        return version

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._file, timeout=30)) as database, database:
                database.executescript(f"PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA; {begin}")
                yield database
        except sqlite3.OperationalError as error:
            raise TamperlensError(f"{self._file} cannot be used: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise TamperlensError(f"{self._file} is damaged ({error}): restore it from a backup.") from error
