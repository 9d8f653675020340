"""Opens a source of any kind, and hands it to the reader of its format."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from tamperlens.errors import TamperlensError, named_memory_errors
from tamperlens.photo import containers, jpeg, jxl, plain, raw, tiff
from tamperlens.photo.limits import MAX_BYTES, check_pixels, named_faults
from tamperlens.photo.pixels import from_array, from_image, noted, orientation_of
from tamperlens.photo.signatures import HEAD, container_kind, identify
from tamperlens.photo.types import Contents, Photo, Place

type Source = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
_READERS = {"JPEG": jpeg.read, "TIFF": tiff.read, "JPEG XL": jxl.read, raw.KIND: raw.read}


class Unreadable(TamperlensError):
    """The system would not give the file's bytes, so the fault may pass without the file changing."""


class PhotoFile:
    """An encoded file, read once. `places` lists its photos from the headers alone, and `load` decodes one.

    A container's `member` may be named in the path, after a `!`. Without one, its first picture is taken.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes, member: str | None = None) -> None:
        self.path = None if isinstance(source, bytes) else os.fspath(source)
        self._notes: tuple[str, ...] = ()
        with _named_system_faults():
            self._data = self._read(source if isinstance(source, bytes) else os.fspath(source), member)
        self._kind = identify(self._data)
        self._contents: Contents = {}
        self.sha256 = hashlib.sha256(self._data).hexdigest()

    def _read(self, source: str | bytes, member: str | None) -> bytes:
        if isinstance(source, str) and not member:
            source, member = containers.locate(source)
        if member:
            data = containers.read_member(source, member)
            if container_kind(data):
                containers.pictures_in(data)  # names the cause, if it cannot be opened
                raise TamperlensError(f"{member} has members itself: name one, after a “!”.")
            return data
        if not (container_kind(source) if isinstance(source, bytes) else containers.is_container(source)):
            return source if isinstance(source, bytes) else _read(Path(source))
        first, *rest = containers.pictures_in(source)
        others = f", the first of {len(rest) + 1} that may be pictures," if rest else ""
        self._notes = (f"The file’s member {first}{others} was analysed.",)
        return self._read(source, first)

    def places(self, page: int | None = None) -> list[Place]:
        """At least one, in page order. Where `page` has any, a PDF's other pages are left unread."""
        with named_faults(self._kind):
            self._contents = self._read_headers(page) or self._read_headers(None)
        return list(self._contents)

    def load(self, place: Place) -> Photo:
        check_pixels(place.pixels)
        with named_faults(self._kind):
            photo = self._contents[place]()
        photo = replace(photo, notes=photo.notes + self._notes)
        return replace(photo, path=self.path, page=place.page, part=place.part, sha256=self.sha256)

    def _read_headers(self, page: int | None) -> Contents:
        if reader := _READERS.get(self._kind):
            return reader(self._data)
        if self._kind == "PDF":
            from tamperlens.photo import pdf  # PDFium is slow to load

            return pdf.read(self._data, page)
        return plain.read(self._data, self._kind)


def _read(path: Path) -> bytes:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        os.scandir(path).close()  # if it cannot be listed, that is the cause to name
        raise TamperlensError("This is a folder, not a photo.")
    if not stat.S_ISREG(status.st_mode):
        raise TamperlensError("This is a pipe or a device, not a regular file.")
    with path.open("rb", buffering=0) as file:
        identify(file.read(HEAD))  # spares reading a long video to the end
        if status.st_size > MAX_BYTES:
            raise TamperlensError(f"The file is too large: the limit is {MAX_BYTES // 10**9} GB.")
        file.seek(0)
        return file.readall()


@contextmanager
def _named_system_faults() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise Unreadable(f"The file cannot be read: {getattr(error, 'strerror', None) or error}.") from error


@named_memory_errors()
def load_photo(
    source: Source | Photo, page: int | None = None, part: int | None = None, member: str | None = None
) -> Photo:
    """Decode one photo, or raise a `TamperlensError` that names the cause.

    Of a file with several it takes the first and says so, unless `page` and `part`, counted from 1, pick another.
    `member` picks one of an archive, an office document or an e-mail. A `Photo` is returned as it is.
    """
    if isinstance(source, Photo | np.ndarray | Image.Image):
        photo = _from_pixels(source)
        if not _is_at(photo, page, part):
            raise TamperlensError("Only a file has other pages: pass the file's path or its bytes.")
        return photo
    if isinstance(source, bytearray | memoryview):
        source = bytes(source)
    if not isinstance(source, str | os.PathLike | bytes):
        raise TamperlensError(f"A photo must be a path, bytes, a PIL image or an array, not {type(source).__name__}.")
    file = PhotoFile(source, member)
    places = file.places(page)
    chosen = [place for place in places if _is_at(place, page, part)]
    if not chosen:
        wanted = f"photo {part}" if part is not None else "photo"
        where = f" on page {page}" if page is not None else ""
        there = sum(_is_at(place, page, None) for place in places)
        hint = f"the last there is photo {there}" if there else f"the file's last is on page {places[-1].page or 1}"
        raise TamperlensError(f"There is no {wanted}{where}: {hint}.")
    photo = file.load(chosen[0])
    if len(chosen) == 1:
        return photo
    if page is None:
        return noted(photo, f"The file holds {len(chosen)} photos; only the first, on page {photo.page}, was analysed.")
    return noted(photo, f"Page {page} holds {len(chosen)} photos; only the first was analysed.")


def _is_at(found: Place | Photo, page: int | None, part: int | None) -> bool:
    return page in (None, found.page or 1) and part in (None, found.part or 1)


def _from_pixels(source: Photo | np.ndarray | Image.Image) -> Photo:
    if isinstance(source, Photo):
        return source
    return _from_numpy(source) if isinstance(source, np.ndarray) else _from_pillow(source)


def _from_numpy(array: np.ndarray) -> Photo:
    """The photo never shares the caller's array, which may be reused."""
    photo = from_array(array)
    return replace(photo, stored=photo.stored.copy()) if np.may_share_memory(photo.stored, array) else photo


def _from_pillow(image: Image.Image) -> Photo:
    with named_faults("image"):
        photo = from_image(image)
        if getattr(image, "is_animated", False):
            photo = noted(photo, "The image has several frames; only the current one was analysed.")
    if image.format in ("JPEG", "MPO"):
        photo = noted(photo, "A PIL image has lost part of its JPEG history: pass the file's path or bytes instead.")
    return replace(photo, orientation=orientation_of(image))
