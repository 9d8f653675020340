"""The fingerprints of an archive, in the order in which they came: a SQLite database, and the index over it."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tamperlens.archive.folder import REUSE, newer_format
from tamperlens.archive.reuse import fingerprint
from tamperlens.archive.reuse.fingerprint import Fingerprint, View
from tamperlens.archive.reuse.pair import Pair
from tamperlens.archive.sql import from_column, to_column
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.orientation import Box

if TYPE_CHECKING:
    from tamperlens.archive.reuse.index import Candidate, Index

DATABASE = "fingerprints.sqlite"

_TABLES = f"""
BEGIN;
CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT, page INTEGER, part INTEGER, sha256 TEXT, location TEXT, modified INTEGER,  -- an Identity
    width INTEGER, height INTEGER, digest TEXT, grain BLOB,  -- no digest if only its overlay was seen
    pairs TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX photos_by_sha256 ON photos (sha256);
CREATE INDEX photos_by_digest ON photos (digest);
CREATE INDEX photos_by_location ON photos (location);
CREATE TABLE views (id INTEGER PRIMARY KEY AUTOINCREMENT, photo INTEGER, box TEXT, features BLOB, copy BLOB);
CREATE INDEX views_by_photo ON views (photo);
CREATE TABLE waiting (path TEXT, page INTEGER, part INTEGER, sha256 TEXT, location TEXT, modified INTEGER, data BLOB);
CREATE INDEX waiting_by_sha256 ON waiting (sha256);
PRAGMA user_version = {fingerprint.VERSION};
COMMIT;
"""


class Identity(NamedTuple):
    """Which photo of which file, as far as it is known."""

    path: str | None
    page: int | None
    part: int | None
    sha256: str | None
    location: str | None = None
    """The file's absolute path."""
    modified: int | None = None
    """Its modification time, in nanoseconds."""


class Entry(NamedTuple):
    id: int
    identity: Identity
    size: tuple[int, int]
    digest: str | None
    grain: bytes


class StoredView(NamedTuple):
    id: int
    photo: int
    box: Box
    copy: bytes


_IDENTITY = ", ".join(Identity._fields)
_SAME_PHOTO = "path = ? AND page IS ? AND part IS ? AND sha256 = ?"


class Catalogue:
    """That of a results folder; or, without one, in a file that has no name and goes with the process."""

    def __init__(self, folder: Path | None = None, writes: bool = True) -> None:
        self._folder, self.writes = folder and folder / REUSE, writes
        self._file = self._folder and self._folder / DATABASE
        self._owners = np.zeros(1, int)  # each view's photo
        if self._folder and writes:
            self._folder.mkdir(exist_ok=True)
        elif self._file and not self._file.is_file():
            raise UsageError(f"{folder} is not an archive: give a folder that `scan --out` of this release has used.")
        address = f"{self._file.absolute().as_uri()}?mode={'rwc' if writes else 'ro'}" if self._file else ""
        with self._named_errors():
            self._database = sqlite3.connect(address, timeout=60, uri=True, check_same_thread=False)
            ((version,),) = self._sql("PRAGMA user_version")
            if self._file and version > fingerprint.VERSION:
                raise newer_format(self._file)
            if not version:
                self._database.executescript(_TABLES)
            self._sql("PRAGMA secure_delete = ON")
            if 0 < version < fingerprint.VERSION:
                self._migrate()

    def close(self) -> None:
        self.__dict__.pop("_index", None)
        self._database.close()

    def entries(self, column: str, value: object, most: int = -1) -> list[Entry]:
        """The photos with that `id`, `sha256`, `digest` or `location`, earliest first."""
        query = (
            f"SELECT id, {_IDENTITY}, width, height, digest, grain FROM photos WHERE {column} = ? ORDER BY id LIMIT ?"
        )
        return [Entry(row[0], Identity(*row[1:7]), row[7:9], *row[9:]) for row in self._sql(query, value, most)]

    def views(self, column: str, value: int, most: int = 1) -> list[StoredView]:
        """By `id` or `photo`. A photo's first is the whole of it."""
        found = self._sql(f"SELECT id, photo, box, copy FROM views WHERE {column} = ? ORDER BY id LIMIT ?", value, most)
        return [StoredView(number, photo, tuple(json.loads(box)), copy) for number, photo, box, copy in found]

    def candidates(self, view: View, before: int | None, without: Collection[int]) -> list[Candidate]:
        """Among the photos numbered below `before`, if that is given, but for those in `without`."""
        if self.refresh() == 1:
            return []

        def allowed(views: np.ndarray) -> np.ndarray:
            photos = self._owners[views]
            return (photos > 0) & (photos < (before or np.inf)) & ~np.isin(photos, list(without))

        return self._index.search(view, allowed)

    def add(self, identity: Identity, new: Fingerprint, own: Entry | None, pairs: Sequence[Pair] = ()) -> None:
        """Store a photo, and end its wait. One that is here as `own` keeps its place in the order."""
        values = *identity, *new.size, new.digest, new.grain, json.dumps([pair.to_dict() for pair in pairs])
        with self._transaction():
            self._sql(f"DELETE FROM waiting WHERE {_SAME_PHOTO}", *identity[:4])
            query = f"INSERT OR REPLACE INTO photos VALUES (?{', ?' * len(values)}) RETURNING id"
            ((photo,),) = self._sql(query, own and own.id, *values)
            if not own or own.digest != new.digest:
                self._sql("DELETE FROM views WHERE photo = ?", photo)
                for view in new.views:
                    row = photo, json.dumps(view.box), fingerprint.stored_features(view), view.copy
                    self._sql("INSERT INTO views VALUES (NULL, ?, ?, ?, ?)", *row)

    def relocate(self, entry: Entry, identity: Identity) -> None:
        with self._transaction():
            self._sql(f"UPDATE photos SET ({_IDENTITY}) = (?, ?, ?, ?, ?, ?) WHERE id = ?", *identity, entry.id)

    def pairs(self, entry: Entry) -> list[Pair]:
        """As they were found, but for those whose other picture is no longer here."""
        stored = json.loads(self._sql("SELECT pairs FROM photos WHERE id = ?", entry.id)[0][0])
        return [Pair.from_dict(pair, view.copy) for pair in stored for view in self.views("id", pair["view"])]

    def hold(self, identity: Identity, new: Fingerprint) -> None:
        """Keep a fingerprint until all that come before it are in."""
        with self._transaction():
            self._sql(f"DELETE FROM waiting WHERE {_SAME_PHOTO}", *identity[:4])
            self._sql("INSERT INTO waiting VALUES (?, ?, ?, ?, ?, ?, ?)", *identity, new.to_bytes())

    def held(self, identity: Identity) -> Fingerprint | None:
        found = self._sql(f"SELECT data FROM waiting WHERE {_SAME_PHOTO}", *identity[:4])
        return Fingerprint.from_bytes(found[0][0]) if found else None

    def waiting(self) -> list[Identity]:
        return [Identity(*row) for row in self._sql(f"SELECT {_IDENTITY} FROM waiting ORDER BY path, page, part")]

    def known(self) -> set[tuple[str, int | None, int | None]]:
        """The checksum, page and part of each photo that is here or waits."""
        return set(self._sql("SELECT sha256, page, part FROM photos UNION SELECT sha256, page, part FROM waiting"))

    def erase(self, paths: Collection[str]) -> None:
        """Remove the photos that have one of these paths, from the files' free space too."""
        self._drop_index()
        with self._transaction():
            for path in paths:
                chosen = "WHERE path = ?"
                self._sql(f"DELETE FROM views WHERE photo IN (SELECT id FROM photos {chosen})", path)
                self._sql(f"DELETE FROM waiting {chosen}", path)
                self._sql(f"DELETE FROM photos {chosen}", path)
            for photo, pairs in self._sql("SELECT id, pairs FROM photos WHERE pairs != '[]'"):
                kept = [pair for pair in json.loads(pairs) if self.views("id", pair["view"])]
                self._sql("UPDATE photos SET pairs = ? WHERE id = ?", json.dumps(kept), photo)
        self.refresh()

    def refresh(self) -> int:
        """Take in the views that were added since, by any process. Gives the next view's number."""
        if new := self._sql("SELECT id, photo FROM views WHERE id >= ?", len(self._owners)):
            views, photos = np.transpose(new)
            self._owners = np.pad(self._owners, (0, views.max() + 1 - len(self._owners)))
            self._owners[views] = photos
            self._index.grow(len(self._owners))
        return len(self._owners)

    def _migrate(self) -> None:
        """Features of two versions do not match each other, so all are made again, from the stored copies."""
        if not self.writes:
            raise UsageError(f"{self._file} holds earlier fingerprints: any scan into its results folder renews them.")
        self._drop_index()
        with self._transaction():
            for (number,) in self._sql("SELECT id FROM views"):
                (view,) = self.views("id", number)
                features = fingerprint.stored_features(fingerprint.described_anew(view.box, view.copy))
                self._sql("UPDATE views SET features = ? WHERE id = ?", features, number)
            for number, data in self._sql("SELECT rowid, data FROM waiting"):
                held = Fingerprint.from_bytes(data)
                held = replace(held, views=tuple(fingerprint.described_anew(v.box, v.copy) for v in held.views))
                self._sql("UPDATE waiting SET data = ? WHERE rowid = ?", held.to_bytes(), number)
            self._sql(f"PRAGMA user_version = {fingerprint.VERSION}")

    def _drop_index(self) -> None:
        for file in self._folder.glob("*.faiss") if self._folder else ():
            file.unlink()

    @cached_property
    def _index(self) -> Index:
        from tamperlens.archive.reuse.index import Index  # FAISS is slow to load

        def read(span: range) -> list[tuple[int, bytes]]:
            return self._sql("SELECT id, features FROM views WHERE id >= ? AND id < ?", span.start, span.stop)

        return Index(read, self._folder, self.writes)

    def _sql(self, query: str, *values: object) -> list[Any]:
        with self._named_errors():
            found = self._database.execute(query, list(map(to_column, values)))
            texts = [column[0] in ("path", "location") for column in found.description or ()]
            if not any(texts):
                return found.fetchall()
            return [tuple(from_column(v) if text else v for v, text in zip(row, texts, strict=True)) for row in found]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._named_errors(), self._database:
            yield

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise TamperlensError(f"{self._file or 'A temporary file'} cannot be used: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise TamperlensError(
                f"{self._file} is damaged ({error}): move {self._folder} away, and the next scan rebuilds it."
            ) from error
