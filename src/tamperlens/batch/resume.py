"""Works out which of a scan's files a results folder already answers for."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tamperlens.archive.store import Origin, Store, StoredRow
from tamperlens.batch.inputs import InputFile
from tamperlens.photo.containers import checksum_at, locate


class Plan(NamedTuple):
    file: InputFile
    origin: Origin = Origin()
    kept: Sequence[StoredRow] = ()
    """The rows of an earlier run that still hold."""

    @property
    def complete(self) -> bool:
        return bool(self.kept) and len(self.kept) == self.kept[0].origin.photos


def plan(store: Store, files: Sequence[InputFile], settings: str) -> list[Plan]:
    """`settings` is the key of this scan's."""
    cwd = str(Path.cwd())
    files = [_keep_apart(store, file, cwd) for file in files]
    given = {file.path for file in files}
    plans, touched = [], []
    for file in files:
        origin = Origin(file.location, cwd, _stamp(file.location), settings)
        # A file keeps its rows when it is given under another spelling, such as ./photos for photos.
        rows = store.current(file.path) or [row for row in store.current(None, file.location) if row.path not in given]
        kept = [row for row in rows if row.origin.settings == settings and row.origin.finished]
        kept = list(filter(store.has_pictures, kept))
        if any(row.origin.stamp != origin.stamp for row in kept):  # perhaps only touched, copied or restored
            sha256 = checksum_at(file.location)
            kept = [row for row in kept if row.origin.stamp == origin.stamp or (sha256 and row.sha256 == sha256)]
        for row in kept:
            if (row.origin.location, row.origin.stamp) != (origin.location, origin.stamp):
                spelt_in = cwd if row.path == file.path else row.origin.cwd
                touched.append((row, row.origin._replace(location=origin.location, cwd=spelt_in, stamp=origin.stamp)))
        if kept:
            file = InputFile(kept[0].path, file.location, frozenset(row.position for row in kept), kept[0].sha256)
        plans.append(Plan(file, origin, kept))
    store.set_origins(touched)
    store.drop_folder_errors()
    return plans


def _keep_apart(store: Store, file: InputFile, cwd: str) -> InputFile:
    """The file under its absolute path, if a scan run from elsewhere gave its relative one to another photo."""
    row = next(iter(store.current(file.path)), None)
    if not row or row.origin.cwd == cwd or row.origin.location in (None, file.location):
        return file
    if not store.current(file.location):
        moved = _stamp(str(row.origin.location)) is None
        if moved or (row.sha256 and row.sha256 == checksum_at(file.location)):
            return file
    return InputFile(file.location, file.location)


def _stamp(location: str) -> str | None:
    """The change time is there because a copy or an editor can put the modification time back."""
    try:
        status = Path(locate(location)[0]).stat()
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
