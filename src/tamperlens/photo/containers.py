"""Reads the members of ZIP archives, office documents and e-mails, in memory. `claim.zip!door.jpg` names one."""

import email
import email.policy
import hashlib
import io
import mimetypes
import os
import re
import weakref
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from tamperlens.errors import TamperlensError
from tamperlens.folders import CONTAINER_SUFFIXES, PICTURE_SUFFIXES, is_hidden_name
from tamperlens.photo.limits import cut_off, named_faults
from tamperlens.photo.signatures import HEAD, container_kind, identify

MAX_MEMBERS = 10_000
MAX_DEPTH = 3
MAX_MEMBER_BYTES = 500_000_000
MAX_EMAIL_BYTES = 100_000_000
_FREE_BYTES, _MAX_RATIO = 1_000_000_000, 20
_MAX_DIRECTORY = 300 * MAX_MEMBERS
_OFFICE_PICTURE = re.compile(r"(.*/)?(media|embeddings|Pictures)/")


class _Member(NamedTuple):
    size: int
    read: Callable[[int], bytes]
    """Up to so many bytes of it."""


class _Container:
    """A file's or a member's own members. It keeps the one last opened inside it, since they are read in order."""

    def __init__(self, file: IO[bytes]) -> None:
        self.size = file.seek(0, os.SEEK_END)
        file.seek(0)
        kind = container_kind(file.read(HEAD))
        if not kind:
            raise TamperlensError("Only an archive, an office document or an e-mail has members.")
        with named_faults(kind):
            self.members = _named(_of_zip(file, self.size) if kind == "ZIP" else _of_email(file, self.size))
        self._last: tuple[str, _Container] | None = None

    def inner(self, name: str) -> _Container:
        last = self._last
        if not last or last[0] != name:
            last = self._last = name, _Container(io.BytesIO(self.read(name)))
        return last[1]

    def read(self, name: str, depth: int = 1) -> bytes:
        if member := self.members.get(name):
            if not container_kind(head := member.read(HEAD)):
                identify(head)  # spares unpacking a long video
            if member.size > MAX_MEMBER_BYTES:
                raise TamperlensError(f"The member is too large: the limit is {MAX_MEMBER_BYTES // 10**6} MB.")
            return member.read(member.size)
        for outer, rest in splits(name) if depth < MAX_DEPTH else ():
            if outer in self.members:
                return self.inner(outer).read(rest, depth + 1)
        raise TamperlensError(f"The file holds no member named {name}.")


def splits(path: str) -> list[tuple[str, str]]:
    """The ways to read it as `container!member`."""
    return [(path[: found.start()], path[found.end() :]) for found in re.finditer("!", path)]


def locate(path: str) -> tuple[str, str | None]:
    """The file on disk that a path names, and the member in it. A file's own name may have a `!` too."""
    if "!" in path and not os.path.lexists(path):
        return next((pair for pair in splits(path) if os.path.isfile(pair[0])), (path, None))  # noqa: PTH113
    return path, None


def checksum_at(path: str) -> str | None:
    """The SHA-256 of the file or member at a path, if one can be read there."""
    file, member = locate(path)
    with suppress(OSError, ValueError, TamperlensError):
        if Path(file).is_file():
            with io.BytesIO(read_member(file, member)) if member else Path(file).open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest()
    return None


def is_container(path: str) -> bool:
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return bool(container_kind(file.read(HEAD)))
    return False


def read_member(source: str | bytes, name: str) -> bytes:
    return _open(source).read(name)


def pictures_in(source: str | bytes) -> list[str]:
    """At least one member."""
    if found := [name for name, wanted in list_members(source).items() if wanted]:
        return found
    raise TamperlensError("The archive, document or e-mail holds no picture and no PDF.")


def list_members(source: str | bytes) -> dict[str, bool]:
    """Each member, however nested, and whether it may be a picture rather than one to skip. Past a limit, an error."""
    top, found, used = _open(source), {}, Counter[str]()

    def descend(container: _Container, prefix: str, depth: int) -> None:
        used["members"] += len(container.members)
        _check_count(used["members"])
        kinds = {name: _kind(name, member) for name, member in container.members.items()}
        used["bytes"] += sum(container.members[name].size for name, kind in kinds.items() if kind)
        if used["bytes"] > _FREE_BYTES + _MAX_RATIO * top.size:
            raise _PastLimit(f"The archive unpacks to too much: the limit is 1 GB plus {_MAX_RATIO} times its size.")
        for name, kind in kinds.items():
            if kind == "container" and depth == MAX_DEPTH:
                raise _PastLimit(f"The archive is nested too deeply: the limit is {MAX_DEPTH} levels.")
            try:
                inner = container.inner(name) if kind == "container" else None
            except _PastLimit:
                raise
            except TamperlensError:  # reading it will name the cause
                inner = None
            if inner and inner.members:
                descend(inner, f"{prefix}{name}!", depth + 1)
            else:
                found[prefix + name] = bool(kind) and not inner

    descend(top, "", 1)
    return found


class _PastLimit(TamperlensError):
    """It refuses the outermost container."""


def _check_count(members: int) -> None:
    if members > MAX_MEMBERS:
        raise _PastLimit(f"The archive has too many members: the limit is {MAX_MEMBERS:,}.")


def _kind(name: str, member: _Member) -> str | None:
    """`picture`, `container`, or None to skip it. An attachment's name is often missing or wrong."""
    path = PurePosixPath(name)
    if any(map(is_hidden_name, path.parts)):
        return None
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return "picture"
    try:
        head = member.read(HEAD)
    except TamperlensError:
        return "picture" if path.suffix.lower() in CONTAINER_SUFFIXES else None
    with suppress(TamperlensError):
        return "container" if container_kind(head) else identify(head) and "picture"
    return None


def _open(source: str | bytes) -> _Container:
    if isinstance(source, bytes):
        return _Container(io.BytesIO(source))
    status = Path(source).stat()
    return _open_file(source, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, os.getpid()))


@lru_cache(maxsize=1)
def _open_file(path: str, state: object) -> _Container:
    """Kept open for the next member, while the file is the same and no fork shares its position."""
    file = Path(path).open("rb")  # noqa: SIM115
    try:
        container = _Container(file)
    except BaseException:
        file.close()
        raise
    weakref.finalize(container, file.close)
    return container


def _named(members: Iterable[tuple[str, _Member]]) -> dict[str, _Member]:
    """By names that are distinct, and that point nowhere else when a program takes them for paths."""
    named, seen = {}, Counter[str]()
    for given, member in members:
        name = "/".join(part for part in re.split(r"[/\\]", given.replace("\0", "")) if part.strip(".")) or "unnamed"
        unique, (stem, suffix) = name, os.path.splitext(name)  # noqa: PTH122
        while unique in named:
            seen[name] += 1
            unique = f"{stem} ({seen[name] + 1}){suffix}"
        named[unique] = member
        _check_count(len(named))
    return named


def _of_zip(file: IO[bytes], size: int) -> Iterator[tuple[str, _Member]]:
    file.seek(max(0, size - 66_000))
    tail = file.read()
    # zipfile would build its whole list first. The end record gives that list's size; ZIP64's goes before it.
    at, at64 = tail.rfind(b"PK\5\6"), tail.rfind(b"PK\6\6")
    listed = tail[at64 + 40 : at64 + 48] if tail[at - 20 : at - 16] == b"PK\6\7" else tail[at + 12 : at + 16]
    if at < 0:
        raise cut_off("ZIP")
    if int.from_bytes(listed, "little") > _MAX_DIRECTORY:
        _check_count(MAX_MEMBERS + 1)
    archive = zipfile.ZipFile(file)
    if min((entry.header_offset for entry in archive.infolist()), default=0):
        raise cut_off("ZIP")  # the end record was that of an archive stored in it
    is_office = bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))
    for entry in archive.infolist():
        if not entry.is_dir() and (not is_office or _OFFICE_PICTURE.match(entry.filename)):
            yield entry.filename, _Member(entry.file_size, partial(_unzip, archive, entry))


def _unzip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, count: int) -> bytes:
    if entry.flag_bits & 1:
        raise TamperlensError("The archive is protected by a password.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others are unpacked without a bound
        raise TamperlensError("The archive uses a rare kind of compression: unpack it, and scan the folder.")
    with named_faults("ZIP"), archive.open(entry) as member:
        return member.read(count)


def _of_email(file: IO[bytes], size: int) -> Iterator[tuple[str, _Member]]:
    """Attachments and inline pictures, those of attached messages too."""
    if size > MAX_EMAIL_BYTES:
        raise TamperlensError(f"The e-mail is too large: the limit is {MAX_EMAIL_BYTES // 10**6} MB.")
    file.seek(0)
    data = file.read().removeprefix(b"\xef\xbb\xbf")
    _check_count(data.count(b"\n--") // 2)
    for part in email.message_from_bytes(data, policy=email.policy.default).walk():
        name = part.get_filename()
        if not part.is_multipart() and (name or part.get_content_maintype() != "text"):
            content = cast(bytes, part.get_payload(decode=True))
            name = name or f"attachment{mimetypes.guess_extension(part.get_content_type()) or ''}"
            yield name, _Member(len(content), partial(_head, content))


def _head(content: bytes, count: int) -> bytes:
    return content[:count]
