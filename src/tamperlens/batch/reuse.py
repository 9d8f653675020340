"""Compares a scan's photos with those before them. Workers finish in any order; this keeps to the input's."""

import json
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict

from tamperlens.archive.folder import Record
from tamperlens.archive.reuse.catalogue import Catalogue, Identity
from tamperlens.archive.reuse.fingerprint import Fingerprint, fingerprint
from tamperlens.archive.reuse.identity import at, holds, own_entry
from tamperlens.archive.reuse.search import find_pairs
from tamperlens.archive.store import Store, StoredRow, without_reuse
from tamperlens.errors import TamperlensError
from tamperlens.photo import load_photo
from tamperlens.runtime.blas import one_blas_thread


class Reuse:
    """A fingerprint is held before its row is stored, and let go after the row has its findings.

    So a run may die between any two writes.
    """

    def __init__(self, own: Catalogue, store: Store | None, archive: Catalogue | None) -> None:
        self._own, self._store, self._archive = own, store, archive
        self._known = own.known()

    def hold(self, record: Record, location: str, new: Fingerprint) -> None:
        self._own.hold(_identity(record, location), new)

    def settle(self, record: Record, location: str) -> Record:
        """The row with its `reuse` findings. All before it in the input must have been settled."""
        if record["status"] != "ok":
            return record
        photo = _identity(record, location)
        own = own_entry(self._own, photo)
        if not (new := self._own.held(photo) or self._lacking(_row_of(self._store, photo))):
            if own and own.identity != photo:
                self._own.relocate(own, photo)
            return record
        with one_blas_thread():
            archived = find_pairs(self._archive, photo, new) if self._archive else []
            pairs = find_pairs(self._own, photo, new, found=archived)
            found = json.loads(json.dumps([asdict(one) for pair in archived + pairs for one in pair.findings()]))
            record = without_reuse(record)
            record["findings"] += found
            if self._store:
                self._store.amend(record)
            self._own.add(photo, new, own, pairs)
        return record

    def catch_up(self, store: Store, scanned: Collection[str]) -> None:
        """Take in the stored rows whose files are not among the `scanned` locations, if they are not in yet."""
        for photo in self._own.waiting():
            if photo.location not in scanned:
                if row := _row_of(store, photo):
                    self.settle(store.record(row), str(photo.location))
                elif new := self._own.held(photo):
                    self._own.add(photo, new, own_entry(self._own, photo))
        for row in store.rows():
            if row.origin.location not in scanned and (new := self._lacking(row)):
                self._own.add(_identity(store.record(row), row.origin.location), new, None)

    def _lacking(self, row: StoredRow | None) -> Fingerprint | None:
        """For a row that an earlier release stored without a fingerprint: from its file, or else from its overlay."""
        if not (self._store and row and row.status == "ok") or (row.sha256, *row.position) in self._known:
            return None
        record = self._store.record(row)
        size, file = (record["width"], record["height"]), row.origin.location or row.path
        with suppress(TamperlensError):
            if holds(file, row.sha256) and (new := fingerprint(load_photo(file, *row.position))).size == size:
                return new
        with suppress(TamperlensError):
            return fingerprint(load_photo(self._store.folder / row.pictures[1])).standing_for(size)
        return None


@contextmanager
def open_reuse(store: Store | None, archive: Catalogue | None) -> Iterator[Reuse]:
    with closing(Catalogue(store.folder if store else None)) as own:
        yield Reuse(own, store, archive)


def _identity(record: Record, location: str | None) -> Identity:
    return at(Identity(record["path"], record["page"], record["part"], record["sha256"]), location)


def _row_of(store: Store | None, photo: Identity) -> StoredRow | None:
    rows = store.current(photo.path) if store else []
    return next((row for row in rows if (*row.position, row.sha256) == photo[1:4]), None)
