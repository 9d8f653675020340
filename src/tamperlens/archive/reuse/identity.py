"""Tells a file that is scanned again, or was moved, from another copy of it."""

import os
from contextlib import suppress
from pathlib import Path, PurePath

from tamperlens.archive.reuse.catalogue import Catalogue, Entry, Identity
from tamperlens.photo import containers


def at(photo: Identity, location: str | None) -> Identity:
    """With the file's location and its time."""
    with suppress(OSError, ValueError):
        if location:
            return photo._replace(location=location, modified=Path(containers.locate(location)[0]).stat().st_mtime_ns)
    return photo._replace(location=location)


def locate(path: str | os.PathLike[str]) -> str:
    """As a scan locates a file: a link to a folder is followed, and a link to a file is a file of its own."""
    return str(Path(os.path.realpath(Path(path).parent), Path(path).name))


def holds(path: str | None, sha256: str | None) -> bool:
    """Whether a file with that checksum lies at the path."""
    return bool(path and sha256 and containers.checksum_at(path) == sha256)


def own_entry(catalogue: Catalogue, photo: Identity) -> Entry | None:
    """Where the catalogue holds this very photo."""
    if not photo.location:
        return None
    for entry in catalogue.entries("location", photo.location):
        if entry.identity[1:4] == photo[1:4]:
            return entry
    copies = [entry for entry in catalogue.entries("sha256", photo.sha256) if entry.identity[1:3] == photo[1:3]]
    # In its own results folder, a path names one row from wherever the scan is run.
    moved = [
        entry
        for entry in copies
        if (catalogue.writes and entry.identity.path == photo.path) or _has_moved(entry.identity, photo)
    ]
    return max(moved, key=lambda entry: _shared_end(entry.identity, photo), default=None)


def other_versions(catalogue: Catalogue, photo: Identity) -> set[int]:
    """What stood at this photo's location before the file changed, or before a release numbered its parts anew."""
    return {
        entry.id
        for entry in catalogue.entries("location", photo.location)
        if entry.identity.sha256 != photo.sha256
        or (entry.identity.page == photo.page and not 0 < (entry.identity.part or 0) < (photo.part or 0))
    }


def _has_moved(old: Identity, new: Identity) -> bool:
    """Of two files with the same bytes: the old is gone, and the new has its name, and its time or its folder.

    Without the last, a photo that is sent in again after the first was deleted would pass for moved.
    """
    was, now = Path(old.location or old.path or ""), Path(new.location or "")
    if was.name != now.name or os.path.lexists(containers.locate(str(was))[0]):
        return False
    if containers.locate(str(now))[1]:  # folders inside two containers often share a name
        return old.modified == new.modified
    return old.modified == new.modified or (was.parent.name == now.parent.name and not was.parent.exists())


def _shared_end(old: Identity, new: Identity) -> int:
    ends = (PurePath(one.location or "").parts[::-1] for one in (old, new))
    return sum(was == now for was, now in zip(*ends, strict=False))
