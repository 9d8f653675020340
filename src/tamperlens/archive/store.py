"""The SQLite database of a results folder. `results.jsonl` and the history's rows are copies of what it holds.

Only `erase` deletes a finished row: a newer one moves it to the history, and it keeps its `id`. A row counts as done
only while its pictures are there too, so a run may die between any two writes.
"""

import json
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
    outdate_galleries,
    parse_lines,
    read_results,
    row_files,
)
from tamperlens.archive.reuse.pair import KIND
from tamperlens.archive.sql import from_column, to_column
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.outputs import cannot_write, clear_drafts, replacing, writing
from tamperlens.results import with_every_key

STORE = "tamperlens.sqlite"
FORMAT_VERSION = 1
JOURNAL = ".journal.jsonl"  # what release 0.1.0 kept in its place

_TABLES = f"""
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, page INTEGER, part INTEGER, sha256 TEXT, status TEXT,
    location TEXT, cwd TEXT, stamp TEXT, settings TEXT, photos INTEGER, finished INTEGER,  -- an Origin
    line TEXT NOT NULL,  -- as in results.jsonl
    history INTEGER NOT NULL DEFAULT 0  -- 0 while it is current; then the number of its folder under history/
);
CREATE INDEX results_by_path ON results (path);
CREATE INDEX results_by_location ON results (location);
PRAGMA user_version = {FORMAT_VERSION};
"""

type Position = tuple[int | None, int | None]
"""A photo's page and part."""


class Origin(NamedTuple):
    """How a row came about, as far as it is known."""

    location: str | None = None
    """The file's absolute path."""
    cwd: str | None = None
    stamp: str | None = None
    """The file's size and times."""
    settings: str | None = None
    """A digest of all that could change a row."""
    photos: int | None = None
    """How many rows the file gives."""
    finished: bool = False
    """False if another try might go better, as after a crash."""


class StoredRow(NamedTuple):
    id: int
    path: str
    position: Position
    sha256: str | None
    status: str
    origin: Origin

    @property
    def pictures(self) -> tuple[Path, ...]:
        page, part = self.position
        return row_files({"path": self.path, "page": page, "part": part}) if self.status == "ok" else ()


_SAME_PHOTO = "path = ? AND page IS ? AND part IS ?"
_ORIGIN = ", ".join(Origin._fields)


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
        (version,) = self._sql("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise newer_format(folder / STORE)
        with database:
            if not version:
                database.executescript(f"BEGIN; {_TABLES}")
                self._import_history()
            if not self._is_exported(0):
                self._import_rows(is_new=not version)
        for name in (JOURNAL, f"{JOURNAL}.part", f"{RESULTS}.part"):
            (folder / name).unlink(missing_ok=True)
        for name in PICTURE_FOLDERS:
            (folder / name).mkdir(exist_ok=True)
            clear_drafts(folder / name)
        self.export()

    def current(self, path: str | None = None, location: str | None = None) -> list[StoredRow]:
        """The rows of `results.jsonl` that have this path, or were made from the file at this location."""
        return self._current("path = ? OR location = ?", path, location)

    def every_row(self, path: str | None = None, location: str | None = None) -> list[StoredRow]:
        """As `current`, with those of the history."""
        return self._select("path = ? OR location = ?", path, location)

    def rows(self) -> list[StoredRow]:
        """All those of `results.jsonl`, in its order."""
        return sorted(self._current("1"))

    def record(self, row: StoredRow) -> Record:
        return with_every_key(json.loads(self._line(row)))

    def has_pictures(self, row: StoredRow) -> bool:
        """Its mask and its overlay. Its layers may be deleted to save space."""
        return all(file.exists() and file.stat().st_size for file in map(self.folder.joinpath, row.pictures[:2]))

    def add(self, record: Record, pictures: Sequence[bytes], origin: Origin, positions: Collection[Position]) -> None:
        """Store a row of a file whose photos are at `positions`. An unfinished row never displaces a finished one."""
        line, position = json.dumps(record), (record["page"], record["part"])
        old = self.current(record["path"], origin.location)
        old = [row for row in old if row.position == position or row.position not in positions]
        if not origin.finished and any(row.origin.finished for row in old):
            return
        same = [row for row in old if row.position == position and without_reuse(self.record(row)) == record]
        outdate_galleries(self.folder)
        # The drafts are written first, so that a full disk displaces nothing, and take their names after the commit.
        with ExitStack() as drafts, self._database:
            for name, picture in zip(row_files(record), pictures, strict=False):
                drafts.enter_context(replacing(self.folder / name)).write_bytes(picture)
            for row in set(old) - set(same):
                self._retire(row)
            if same:
                return self.set_origins([(same[0], origin)])
            self._insert(line, record, origin)
        self._append(line)

    def amend(self, record: Record) -> None:
        """Give a stored row its `reuse` findings. It stays the same result, so nothing goes to the history."""
        for row in self._current(_SAME_PHOTO, record["path"], record["page"], record["part"]):
            if self.record(row) != record:
                with self._database:
                    self._sql("UPDATE results SET line = ? WHERE id = ?", line := json.dumps(record), row.id)
                self._append(line)

    def set_origins(self, origins: Iterable[tuple[StoredRow, Origin]]) -> None:
        with self._database:
            for row, origin in origins:
                self._sql(f"UPDATE results SET ({_ORIGIN}) = (?, ?, ?, ?, ?, ?) WHERE id = ?", *origin, row.id)

    def drop_folder_errors(self) -> None:
        """A folder has a row only while it cannot be listed."""
        with self._database:
            for row in self._current("NOT finished"):
                if row.origin.location and Path(row.origin.location).is_dir():
                    self._retire(row)

    def erase(self, paths: Collection[str]) -> None:
        """Delete the rows with these paths for good, with their pictures and the findings that name them."""
        emptied = set()
        outdate_galleries(self.folder)
        with self._database:
            for row in (row for path in paths for row in self.every_row(path)):
                ((history,),) = self._sql("DELETE FROM results WHERE id = ? RETURNING history", row.id).fetchall()
                for picture in row.pictures:
                    (self._home(history) / picture).unlink(missing_ok=True)
                emptied.add(history)
            for row_id, line in self._sql("SELECT id, line FROM results WHERE instr(line, ?)", f'"{KIND}"').fetchall():
                record = json.loads(line)
                kept = [one for one in record.get("findings", ()) if (one["other"] or {}).get("path") not in paths]
                if kept != record.get("findings", []):
                    self._sql(
                        "UPDATE results SET line = ? WHERE id = ?", json.dumps(record | {"findings": kept}), row_id
                    )
            self.export(emptied)  # before the commit, or a kill would leave rows that the next scan takes back in
        self._sql("VACUUM")  # free pages keep what earlier writes left there

    def export(self, emptied: Iterable[int] = ()) -> None:
        """Bring the history's rows and `results.jsonl` up to date. A history folder that was deleted stays so."""
        numbers = {number for (number,) in self._sql("SELECT DISTINCT history FROM results")}
        for number in sorted({0, *numbers, *emptied}, reverse=True):
            clear_drafts(home := self._home(number))
            if home.is_dir() and not self._is_exported(number):
                with replacing(home / RESULTS) as draft, draft.open("wb") as lines:
                    lines.writelines(self._lines(number))

    def _append(self, line: str) -> None:
        with (self.folder / RESULTS).open("ab") as lines:
            lines.write(f"{line}\n".encode())

    def _import_rows(self, is_new: bool) -> None:
        """Take in the rows that only `results.jsonl` holds: those of release 0.1.0, or of a store that was lost.

        An error row that a store does not know is one that it has replaced.
        """
        origins = read_journal(self.folder / JOURNAL)
        with suppress(FileNotFoundError), (self.folder / RESULTS).open("rb") as lines:
            for text, record in parse_lines(lines, self.folder / RESULTS):
                if not record or not (is_new or record["status"] == "ok"):
                    continue
                path, line = record["path"], text.rstrip().decode()
                known = self._sql("SELECT line FROM results WHERE path = ? AND page IS ?", path, record["page"])
                if is_new or without_reuse(record) not in (without_reuse(json.loads(old)) for (old,) in known):
                    for row in self._current(_SAME_PHOTO, path, record["page"], record.get("part")):
                        self._retire(row, with_pictures=False)  # those of that name are the later row's
                    origin = origins.get((path, record.get("sha256")), Origin())
                    self._insert(line, record, origin._replace(finished=origin.finished or record["status"] == "ok"))

    def _import_history(self) -> None:
        """Or a store that was lost and rebuilt would write over it."""
        for file in self.folder.glob(f"{HISTORY}/*/{RESULTS}"):
            for record in read_results(file.parent) if file.parent.name.isdecimal() else ():
                self._insert(json.dumps(record), record, Origin(finished=True), int(file.parent.name))

    def _insert(self, line: str, record: Record, origin: Origin, history: int = 0) -> None:
        values = map(record.get, ("path", "page", "part", "sha256", "status"))
        self._sql(f"INSERT INTO results VALUES (NULL{', ?' * 13})", *values, *origin, line, history)

    def _retire(self, row: StoredRow, with_pictures: bool = True) -> None:
        """A photo's first result goes to `history/1`, its second to `history/2`, and so on."""
        if not row.origin.finished:
            self._sql("DELETE FROM results WHERE id = ?", row.id)
            return
        following = f"SELECT max(history) + 1 FROM results WHERE {_SAME_PHOTO}"
        (number,) = self._sql(following, row.path, *row.position).fetchone()
        home = self._home(number)
        for name in PICTURE_FOLDERS:
            (home / name).mkdir(parents=True, exist_ok=True)
        (home / RESULTS).touch()
        for picture in row.pictures if with_pictures else ():
            with suppress(FileNotFoundError):
                (self.folder / picture).replace(home / picture)
        self._sql("UPDATE results SET history = ? WHERE id = ?", number, row.id)

    def _current(self, condition: str, *values: object) -> list[StoredRow]:
        return self._select(f"NOT history AND ({condition})", *values)

    def _select(self, condition: str, *values: object) -> list[StoredRow]:
        rows, columns = [], f"id, path, page, part, sha256, status, {_ORIGIN}"
        for found in self._sql(f"SELECT {columns} FROM results WHERE {condition}", *values):
            row_id, path, page, part, sha256, status, *origin = map(from_column, found)
            rows.append(StoredRow(row_id, path, (page, part), sha256, status, Origin(*origin)))
        return rows

    def _home(self, history: int) -> Path:
        return self.folder / HISTORY / str(history) if history else self.folder

    def _line(self, row: StoredRow) -> str:
        return self._sql("SELECT line FROM results WHERE id = ?", row.id).fetchone()[0]

    def _lines(self, history: int) -> Iterator[bytes]:
        found = self._sql("SELECT line FROM results WHERE history = ? ORDER BY id", history)
        return (f"{line}\n".encode() for (line,) in found)

    def _is_exported(self, history: int) -> bool:
        with suppress(FileNotFoundError), (self._home(history) / RESULTS).open("rb") as lines:
            return all(there == wanted for there, wanted in zip_longest(lines, self._lines(history)))
        return False

    def _sql(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(query, list(map(to_column, values)))


def without_reuse(record: Record) -> Record:
    """A row as its analysis gave it, before it was compared with other photos."""
    return record | {"findings": [one for one in record.get("findings", ()) if one["kind"] != KIND]}


def read_journal(file: Path) -> dict[tuple[str, str | None], Origin]:
    """By a row's path and checksum."""
    origins = {}
    with suppress(FileNotFoundError), file.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):  # a torn entry's file is scanned again
                entry = json.loads(line)
                origin = Origin(*(entry[key] for key in ("location", "cwd", "stamp", "key", "rows")))
                origins[entry["path"], entry["sha256"]] = origin._replace(finished=bool(origin.settings))
    return origins


def _refuse_foreign_results(folder: Path) -> None:
    file = folder / RESULTS
    if file.exists() and file.stat().st_size and not any((folder / name).exists() for name in (STORE, JOURNAL)):
        with file.open("rb") as lines:
            if not any(record for _, record in parse_lines(lines, file)):
                raise UsageError(f"{file} was not written by Tamperlens: move it, or choose another --out.")
