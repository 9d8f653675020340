"""Writes files whole or not at all, and never over one that is not ours to replace."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from tamperlens.errors import TamperlensError, UsageError

_SCRATCH = ".tamperlens-{}.part"
_SIGNATURE_BYTES = 4096


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Name the cause when a disk is full or a folder is closed to us."""
    try:
        yield
    except OSError as error:
        raise cannot_write(target, error.strerror or error) from error


def cannot_write(target: Path, cause: object) -> TamperlensError:
    return TamperlensError(f"{target} cannot be written: {cause}. Mend that, then run the same command again.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` if the block ends without an error."""
    with writing(path), scratch_folder(path.parent) as scratch:
        yield (draft := scratch / path.name)
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # there is no earlier file, or the disk keeps no permissions
            shutil.copymode(path, draft)
        draft.replace(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder for drafts. It is locked while in use, so one that a killed run left can be told apart."""
    parent.mkdir(parents=True, exist_ok=True)
    _clear_drafts_once(parent.absolute())
    scratch = parent / _SCRATCH.format(secrets.token_hex(8))
    try:
        with FileLock(scratch / ".lock"):
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def clear_drafts(folder: Path) -> None:
    """Remove what killed runs left in a folder. The system drops a process's locks however it ends."""
    for scratch in folder.glob(_SCRATCH.format("?" * 16) + "/"):
        with suppress(OSError):  # its writer is still at work, or is another user
            FileLock(scratch / ".lock", blocking=False).acquire().lock.release()
            shutil.rmtree(scratch)


_clear_drafts_once = cache(clear_drafts)  # listing a large folder for each file written would take quadratic time


def check_output(path: Path, signature: bytes, inputs: Iterable[str | Path] = (), suffixes: Sequence[str] = ()) -> None:
    """Find out before a long run, not after it, whether its result may and can be saved at `path`.

    A file that is there must not be an input, and must be empty or an earlier output of the same kind: one that has
    the regular expression `signature` near its start or its end.
    """
    if suffixes and path.suffix.lower() not in suffixes:
        raise UsageError(f"{path} must be a file whose name ends in {' or '.join(suffixes)}.")
    try:
        if path.exists():
            if not path.is_file():
                raise UsageError(f"{path} is a folder or a device: give the name of a file.")
            if any(Path(other).exists() and path.samefile(other) for other in inputs):
                raise UsageError(f"{path} is an input, and will not be overwritten: choose another name.")
            if path.stat().st_size and not has_signature(path, signature):
                raise UsageError(
                    f"{path} is not an earlier output of this kind, and will not be overwritten: "
                    "choose another name, or delete it."
                )
        with scratch_folder(path.parent):
            clear_drafts(path.parent)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror or error}.") from error


def has_signature(path: Path, signature: bytes) -> bool:
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
        file.seek(max(len(start), path.stat().st_size - _SIGNATURE_BYTES))
        return bool(re.search(signature, start + file.read()))
