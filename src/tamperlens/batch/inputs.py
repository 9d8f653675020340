"""Turns the paths of a command into the list of files to scan."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tamperlens.archive.folder import is_scan_picture
from tamperlens.archive.store import Position
from tamperlens.errors import TamperlensError, UsageError
from tamperlens.folders import CONTAINER_SUFFIXES, PICTURE_SUFFIXES, is_hidden_name, walk
from tamperlens.photo.containers import is_container, list_members


@dataclass(frozen=True, slots=True)
class InputFile:
    path: str
    """As given, for the row."""
    location: str
    """Absolute, to read it by and to know it under another spelling."""
    done: frozenset[Position] = frozenset()
    """The photos in it that need no work, provided that its checksum is still `sha256`."""
    sha256: str | None = None


@dataclass
class Inputs:
    files: list[InputFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Hidden entries and known non-images."""
    scan_pictures: dict[str, None] = field(default_factory=dict)
    """Masks and overlays that a scan drew: each one that was named, and the folders of the others."""


def gather(paths: Iterable[str], out: Path | None = None) -> Inputs:
    """Each file, or container's member, once and in order. A file named outright is tried whatever its name."""
    real = cache(os.path.realpath)
    paths = list(paths)
    if out and paths and all(real(path) == real(out) for path in paths):
        raise UsageError(f"{out} is the folder to scan: choose another for --out.")
    inputs, seen = Inputs(), set()
    for given in paths:
        entries = walk(given) if os.path.isdir(given) else [(given, True)]  # noqa: PTH112 - Path takes "" for "."
        for path, wanted in entries:
            folder, name = os.path.split(path)
            location = os.path.join(real(folder), name)  # noqa: PTH118 - pathlib is slow over a million names
            if is_scan_picture(location):
                inputs.scan_pictures[path if path == given else folder] = None
                continue
            for member, is_tried in _members(location, wanted, named=path == given):
                if not is_tried:
                    inputs.skipped.append(path + member)
                elif location + member not in seen:
                    seen.add(location + member)
                    inputs.files.append(InputFile(path + member, location + member))
    return inputs


def _members(location: str, wanted: bool, named: bool) -> list[tuple[str, bool]]:
    """What to add to a file's path for each thing in it, and whether to try that. A plain file is its one thing."""
    name, suffix = os.path.basename(location), os.path.splitext(location)[1].lower()  # noqa: PTH119, PTH122
    wanted |= suffix in CONTAINER_SUFFIXES and not is_hidden_name(name)
    if not wanted or (suffix in PICTURE_SUFFIXES and not named) or not is_container(location):
        return [("", wanted)]
    try:
        members = [(f"!{member}", is_tried) for member, is_tried in list_members(location).items()]
    except TamperlensError, OSError:  # reading it gives the row that names the cause
        return [("", True)]
    return members if any(is_tried for _, is_tried in members) else [("", named)]
