"""Turns the paths of a command into the list of files to scan."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tamperlens.archive.folder import is_scan_picture
from tamperlens.archive.store import Position
from tamperlens.errors import UsageError
from tamperlens.folders import walk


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
    skipped: int = 0
    """Hidden entries and known non-images."""
    scan_pictures: dict[str, None] = field(default_factory=dict)
    """Masks and overlays that a scan drew: each one that was named, and the folders of the others."""


def gather(paths: Iterable[str], out: Path | None = None) -> Inputs:
    """Each file once, in order. A file that is named outright is tried whatever its name."""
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
            if not wanted:
                inputs.skipped += 1
            elif is_scan_picture(location):
                inputs.scan_pictures[path if path == given else folder] = None
            elif location not in seen:
                seen.add(location)
                inputs.files.append(InputFile(path, location))
    return inputs
