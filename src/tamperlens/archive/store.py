"""The SQLite database of a results folder. `results.jsonl` and the history's rows are copies of what it holds.

A finished row is never deleted: a newer one moves it to the history, and it keeps its `id`. A row counts as done only
while its pictures are there too, so a run may die between any two writes.
"""

import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from tamperlens.archive.folder import (
    HISTORY,
    PICTURE_FOLDERS,
    RESULTS,
    Record,
    newer_format,
    parse_lines,
    picture_paths,
)
from tamperlens.archive.journal import JOURNAL, read_journal
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.outputs import cannot_write, clear_drafts, replacing, writing
from tamperlens.results import with_every_key

STORE = "tamperlens.sqlite"
FORMAT_VERSION = 1

# Paths are blobs, since a file's name need not be valid text.
_TABLES = f"""
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    history INTEGER NOT NULL DEFAULT 0,  -- 0 while it is current; then the number of its folder under history/
    path BLOB NOT NULL, page INTEGER, part INTEGER, sha256 TEXT, status TEXT NOT NULL,
    finished INTEGER NOT NULL, photos INTEGER, location BLOB NOT NULL, cwd BLOB NOT NULL, stamp TEXT, settings TEXT,
    line BLOB NOT NULL  -- as in results.jsonl
);
CREATE INDEX results_by_path ON results (path);
CREATE INDEX results_by_location ON results (location);
PRAGMA user_version = {FORMAT_VERSION};
"""

type Position = tuple[int | None, int | None]
"""A photo's page and part."""


class Origin(NamedTuple):
    """What a row was made from, as far as it is known."""

    location: str = ""
    """The file's absolute path."""
    cwd: str = ""
    stamp: str | None = None
    """The file's size and times."""
    settings: str | None = None
    """A digest of all that could change a row."""


class StoredRow(NamedTuple):
    id: int
    path: str
    position: Position
    sha256: str | None
    status: str
    finished: bool
    """False if another try might go better, as after a crash."""
    photos: int | None
    """How many rows its file gives."""
    origin: Origin

    @property
    def pictures(self) -> tuple[Path, ...]:
        page, part = self.position
        return picture_paths({"path": self.path, "page": page, "part": part}) if self.status == "ok" else ()


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """Hold the folder for this scan alone. The system drops the lock when the process ends, however it ends."""
    try:
        lock = FileLock(folder / ".lock", blocking=False).acquire()
    except Timeout as error:
        raise UsageError(f"Another scan is already using {folder}: wait for it, or choose another --out.") from error
    except OSError as error:
        raise UsageError(f"{folder} cannot be the output folder: {error.strerror}.") from error
    with lock, writing(folder):
        _refuse_foreign_results(folder)
        try:
            with closing(sqlite3.connect(folder / STORE)) as database:
                store = Store(folder, database)
                try:
                    yield store
                finally:
                    store.export()
        except sqlite3.OperationalError as error:
            raise cannot_write(folder, error) from error
        except sqlite3.DatabaseError as error:
            raise TamperlensError(
                f"{folder / STORE} is damaged ({error}): move it away, and it is rebuilt from {RESULTS}."
            ) from error


class Store:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise newer_format(folder / STORE)
        with database:
            if not version:
                database.executescript(f"BEGIN; {_TABLES}")
            if not version or not self._is_exported(0):
                self._import_rows(errors_too=not version)
        for name in (JOURNAL, f"{JOURNAL}.part", f"{RESULTS}.part"):
            (folder / name).unlink(missing_ok=True)
        for name in PICTURE_FOLDERS:
            (folder / name).mkdir(exist_ok=True)
            clear_drafts(folder / name)
        self.export()

    def current(self, path: str | None = None, location: str | None = None) -> list[StoredRow]:
        """The rows of `results.jsonl` that have this path, or were made from the file at this location."""
        return self._current("path = ? OR location = ?", *(name and os.fsencode(name) for name in (path, location)))

    def record(self, row: StoredRow) -> Record:
        return with_every_key(json.loads(self._line(row)))

    def has_pictures(self, row: StoredRow) -> bool:
        return all(file.exists() and file.stat().st_size for file in map(self.folder.joinpath, row.pictures))

    def add(
        self, record: Record, pictures: Sequence[bytes], finished: bool, origin: Origin, positions: Collection[Position]
    ) -> None:
        """Store a row of a file whose photos are at `positions`. An unfinished row never displaces a finished one."""
        line = json.dumps(record).encode() + b"\n"
        position = record["page"], record["part"]
        old = self.current(record["path"], origin.location)
        old = [row for row in old if row.position == position or row.position not in positions]
        if not finished and any(row.finished for row in old):
            return
        same = next((row for row in old if row.position == position and self._line(row) == line), None)
        # The drafts are written first, so that a full disk displaces nothing, and take their names after the commit.
        with ExitStack() as drafts, self._database:
            for name, picture in zip(picture_paths(record), pictures, strict=False):
                drafts.enter_context(replacing(self.folder / name)).write_bytes(picture)
            for row in old:
                if row is not same:
                    self._retire(row, row.pictures)
            if same:
                self._set_origin(same, origin)
                self._database.execute(
                    "UPDATE results SET finished = ?, photos = ? WHERE id = ?", (finished, len(positions), same.id)
                )
            else:
                self._insert(line, record, finished, len(positions), origin)
        if not same:
            with (self.folder / RESULTS).open("ab") as lines:
                lines.write(line)

    def set_origins(self, origins: Iterable[tuple[StoredRow, Origin]]) -> None:
        """For files that were touched or moved, but hold the same bytes."""
        with self._database:
            for row, origin in origins:
                self._set_origin(row, origin)

    def drop_folder_errors(self) -> None:
        """A folder has a row only while it cannot be listed."""
        with self._database:
            for row in self._current("NOT finished"):
                if row.origin.location and Path(row.origin.location).is_dir():
                    self._retire(row, ())

    def export(self) -> None:
        """Bring the history's rows and `results.jsonl` up to date. A history folder that was deleted stays so."""
        numbers = self._database.execute("SELECT DISTINCT history FROM results WHERE history").fetchall()
        for (number,) in [*numbers, (0,)]:
            clear_drafts(home := self._home(number))
            if home.is_dir() and not self._is_exported(number):
                with replacing(home / RESULTS) as draft, draft.open("wb") as lines:
                    lines.writelines(self._lines(number))

    def _import_rows(self, errors_too: bool) -> None:
        """Take in the rows that only `results.jsonl` holds: those of release 0.1.0, or of a store that was lost.

        An error row that a store does not know is one that it has replaced.
        """
        journal = read_journal(self.folder)
        with suppress(FileNotFoundError), (self.folder / RESULTS).open("rb") as lines:
            for line, record in parse_lines(lines, self.folder / RESULTS):
                if not record or not (errors_too or record["status"] == "ok"):
                    continue
                line = line.rstrip() + b"\n"
                known = "SELECT 1 FROM results WHERE path = ? AND line = ?"
                if self._database.execute(known, (os.fsencode(record["path"]), line)).fetchone():
                    continue
                for row in self.current(record["path"]):
                    if row.position == (record["page"], record.get("part")):
                        self._retire(row, ())  # the pictures of that name are the later row's
                photos, *facts = journal.get((record["path"], record.get("sha256")), [None])
                origin = Origin(*facts)
                self._insert(line, record, record["status"] == "ok" or bool(origin.settings), photos, origin)

    def _insert(self, line: bytes, record: Record, finished: bool, photos: int | None, origin: Origin) -> None:
        values = os.fsencode(record["path"]), *map(record.get, ("page", "part", "sha256", "status"))
        self._database.execute(
            "INSERT INTO results VALUES (NULL, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*values, finished, photos, *_columns(origin), line),
        )

    def _set_origin(self, row: StoredRow, origin: Origin) -> None:
        self._database.execute(
            "UPDATE results SET location = ?, cwd = ?, stamp = ?, settings = ? WHERE id = ?",
            (*_columns(origin), row.id),
        )

    def _retire(self, row: StoredRow, pictures: Sequence[Path]) -> None:
        """A photo's first result goes to `history/1`, its second to `history/2`, and so on."""
        if not row.finished:
            self._database.execute("DELETE FROM results WHERE id = ?", (row.id,))
            return
        (number,) = self._database.execute(
            "SELECT max(history) + 1 FROM results WHERE path = ? AND page IS ? AND part IS ?",
            (os.fsencode(row.path), *row.position),
        ).fetchone()
        home = self._home(number)
        for name in PICTURE_FOLDERS:
            (home / name).mkdir(parents=True, exist_ok=True)
        (home / RESULTS).touch()
        for picture in pictures:
            with suppress(FileNotFoundError):
                (self.folder / picture).replace(home / picture)
        self._database.execute("UPDATE results SET history = ? WHERE id = ?", (number, row.id))

    def _current(self, condition: str, *values: object) -> list[StoredRow]:
        found = self._database.execute(
            "SELECT id, path, page, part, sha256, status, finished, photos, location, cwd, stamp, settings"
            f" FROM results WHERE NOT history AND ({condition})",
            values,
        )
        return [
            StoredRow(row_id, os.fsdecode(path), (page, part), sha256, status, bool(finished), photos, origin)
            for row_id, path, page, part, sha256, status, finished, photos, location, cwd, stamp, settings in found
            for origin in [Origin(os.fsdecode(location), os.fsdecode(cwd), stamp, settings)]
        ]

    def _home(self, history: int) -> Path:
        return self.folder / HISTORY / str(history) if history else self.folder

    def _line(self, row: StoredRow) -> bytes:
        return self._database.execute("SELECT line FROM results WHERE id = ?", (row.id,)).fetchone()[0]

    def _lines(self, history: int) -> Iterator[bytes]:
        found = self._database.execute("SELECT line FROM results WHERE history = ? ORDER BY id", (history,))
        return (line for (line,) in found)

    def _is_exported(self, history: int) -> bool:
        with suppress(FileNotFoundError), (self._home(history) / RESULTS).open("rb") as lines:
            return all(there == wanted for there, wanted in zip_longest(lines, self._lines(history)))
        return False


def _columns(origin: Origin) -> tuple[object, ...]:
    return os.fsencode(origin.location), os.fsencode(origin.cwd), origin.stamp, origin.settings


def _refuse_foreign_results(folder: Path) -> None:
    file = folder / RESULTS
    if file.exists() and file.stat().st_size and not any((folder / name).exists() for name in (STORE, JOURNAL)):
        with file.open("rb") as lines:
            if not any(record for _, record in parse_lines(lines, file)):
                raise UsageError(f"{file} was not written by Tamperlens: move it, or choose another --out.")
