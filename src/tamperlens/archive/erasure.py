"""Removes a file from a results folder: its rows, pictures, fingerprints and decisions, and findings that name it."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tamperlens.archive.decisions import Decisions
from tamperlens.archive.folder import RESULTS, require_results
from tamperlens.archive.reuse.catalogue import Catalogue
from tamperlens.archive.reuse.identity import locate
from tamperlens.archive.store import Store, StoredRow, open_store
from tamperlens.errors import UsageError


class Erased(NamedTuple):
    rows: int
    copies: list[str]
    """The paths of rows that stay, whose files have the same bytes."""


def erase_files(folder: Path, paths: Sequence[str]) -> Erased:
    """Each path is a row's, or leads from here to where its file was. If one is unknown, nothing is erased."""
    require_results(folder)
    with open_store(folder) as store, closing(Catalogue(folder)) as catalogue:
        rows = set()
        for path in paths:
            found = store.every_row(path) or store.every_row(None, locate(path)) or _members(store, path)
            if not found:
                raise UsageError(f"{folder} has no row for {path}: give the path as {RESULTS} has it.")
            rows.update(found)
        # The rows go last, so that the same command can finish what a killed one began.
        Decisions(folder).erase({name for row in rows for name in (row.path, row.origin.location) if name})
        catalogue.erase({row.path for row in rows})
        store.erase({row.path for row in rows})
        checksums = {row.sha256 for row in rows} - {None}
        return Erased(len(rows), sorted({row.path for row in store.rows() if row.sha256 in checksums}))


def _members(store: Store, container: str) -> list[StoredRow]:
    path, location = f"{container}!", f"{locate(container)}!"
    paths = {
        row.path
        for row in store.rows()
        if row.path.startswith(path) or (row.origin.location or "").startswith(location)
    }
    return [row for member in paths for row in store.every_row(member)]
