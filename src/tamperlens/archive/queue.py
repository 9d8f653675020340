"""The rows of a results folder, most urgent first and with their decisions. It follows a scan that is running.

It reads `results.jsonl`, which a scan appends to and at last rewrites, so it never holds up the scan's store.
"""

import json
import os
import secrets
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from tamperlens.archive.decisions import Decisions, Entry, State
from tamperlens.archive.folder import RESULTS, Record, parse_lines, require_results
from tamperlens.archive.originals import location_of, path_at
from tamperlens.archive.triage import Filter, Row, Selection, Table, row_id
from tamperlens.errors import TamperlensError
from tamperlens.results import with_every_key

_MANY = 5000
"""For so many new rows, a new table is quicker."""


class NoSuchRow(TamperlensError):
    """It was erased, or never there."""


class Overtaken(TamperlensError):
    """A decision was made without sight of another one, or of a later scan."""


class Queue:
    """Every call sees the folder as it is then. Several threads may share one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._file = folder, folder / RESULTS
        require_results(folder)
        self._revision = ""
        self._decisions, self._lock = Decisions(folder), threading.RLock()
        self._entries: list[Entry] = []
        self._forget_rows()
        self.revision()

    def rows(self) -> Sequence[Row]:
        with self._fresh():
            return list(self._table.rows)

    def select(self, wanted: Filter, most: int | None = None) -> Selection:
        with self._fresh():
            beside = self._rows.get(wanted.beside)
            return self._table.select(wanted, beside.folder if beside else None, most)

    def revision(self) -> str:
        """Changes with any row or decision."""
        with self._fresh():
            return self._revision

    def find(self, ids: Iterable[str]) -> list[tuple[Row, Record]]:
        """Each of these rows that is there, with its full record."""
        with self._fresh() as lines:
            return [(row, _record(lines, row)) for row in map(self._rows.get, ids) if row]

    def get(self, wanted: str) -> tuple[Row, Record]:
        for found in self.find([wanted]):
            return found
        raise NoSuchRow("The results folder has no such row. It may have been erased.")

    def each(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Record]]:
        """As `find`, for any number of rows."""
        for start in range(0, len(rows), 500):
            yield from self.find(row.id for row in rows[start : start + 500])

    def decide(self, wanted: str, state: State, note: str, reviewer: str, sha256: str | None, seen: int) -> None:
        """`sha256` and `seen`, the number of the row's entries, say what the reviewer had in view."""
        with self._lock, self._decisions.adding() as new:
            row, record = self.get(wanted)
            if row.sha256 != sha256:
                raise Overtaken("Not saved: a later scan found that this file has changed. Look at it again.")
            if len(row.entries) != seen:
                raise Overtaken("Not saved: this row was decided elsewhere in the meantime. That is shown now.")
            if state == "undone" and not row.decision:
                raise Overtaken("There is nothing to undo.")
            place = row.path, record["page"], record["part"], location_of(self.folder, record)
            now = datetime.now(UTC).isoformat(timespec="seconds")
            new.append(Entry(None, *place, sha256, state, note, reviewer, now))

    @contextmanager
    def _fresh(self) -> Iterator[BinaryIO]:
        try:
            with self._lock, self._file.open("rb") as lines:
                if self._read_rows(lines) | self._read_entries():
                    self._revision = secrets.token_hex(8)
                yield lines
        except OSError as error:
            raise TamperlensError(f"{self._file} cannot be read: {error.strerror}.") from error

    def _forget_rows(self) -> None:
        self._rows: dict[str, Row] = {}
        self._table = Table()
        self._logs: dict[str, tuple[Entry, ...]] = {}
        self._inode, self._end, self._last_line, self._placed = -1, 0, b"", 0
        self.damaged: list[int] = []
        """The numbers of the lines that are no rows."""
        self._lines = 0

    def _read_rows(self, lines: BinaryIO) -> bool:
        inode = os.fstat(lines.fileno()).st_ino
        lines.seek(self._end - len(self._last_line))
        if rewritten := (inode != self._inode or lines.read(len(self._last_line)) != self._last_line):
            self._forget_rows()
            self._inode = inode
            lines.seek(0)
        start, added = self._end, {}
        for line, record in parse_lines(lines, self._file):
            if not record and not line.endswith(b"\n"):  # it is still being written
                break
            self._lines += line.endswith(b"\n")
            if record:
                row = Row(record, self._end)
                added[row.id] = row
            elif line.strip():
                self.damaged.append(self._lines)
            self._end, self._last_line = self._end + len(line), line
        self._put(added.values())
        return rewritten or self._end > start

    def _read_entries(self) -> bool:
        new, total = self._decisions.since(self._entries[-1].id or 0 if self._entries else 0)
        self._entries += new
        touched = set()
        if erased := (total != len(self._entries)):
            self._entries, self._placed = self._decisions.since(0)[0], 0
            touched, self._logs = set(self._logs), {}
        for entry in self._entries[self._placed :]:
            touched.add(owner := self._owner(entry))
            self._logs[owner] = (*self._logs.get(owner, ()), entry)
        self._placed = len(self._entries)
        self._put([self._rows[owner] for owner in touched if owner in self._rows])
        return erased or bool(new)

    def _put(self, rows: Collection[Row]) -> None:
        """Give rows their decisions, and their places in the table."""
        few = len(rows) < _MANY
        for row in rows:
            if (entries := self._logs.get(row.id, ())) != row.entries:
                row.take(entries)
            if few:
                if earlier := self._rows.get(row.id):
                    self._table.remove(earlier)
                self._table.add(row)
            self._rows[row.id] = row
        if not few:
            self._table = Table(self._rows.values())

    def _owner(self, entry: Entry) -> str:
        owner = row_id(entry.path, entry.page, entry.part)
        if owner not in self._rows and entry.location and (path := path_at(self.folder, entry.location)):
            return row_id(path, entry.page, entry.part)
        return owner


def _record(lines: BinaryIO, row: Row) -> Record:
    lines.seek(row.offset)
    return with_every_key(json.loads(lines.readline()))
