"""Finds the photos in a folder tree."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from tamperlens.errors import TamperlensError

CONTAINER_SUFFIXES = frozenset(".zip .eml .docx .docm .xlsx .xlsm .pptx .pptm .ppsx .odt .ods .odp".split())  # noqa: SIM905
PICTURE_SUFFIXES = frozenset(
    ".jpg .jpeg .png .tif .tiff .webp .gif .bmp .heic .heif .avif .jxl .dng .pdf".split()  # noqa: SIM905
)
# Only what is known not to be a picture is skipped. Any other name is tried, since content decides the format.
_OTHER_SUFFIXES = CONTAINER_SUFFIXES | frozenset(
    """.txt .md .rtf .log .csv .tsv .json .jsonl .xml .yaml .yml .toml .ini .cfg .html .htm .css .js .py .sh .bat
    .db .sqlite .lnk .url .exe .dll .lock .md5 .sha256 .xmp .aae .c2pa .pem .doc .xls .ppt
    .msg .gz .tar .7z .rar .mov .mp4 .m4v .avi .mkv .webm .3gp .mp3 .m4a .wav""".split()  # noqa: SIM905
)
_SYSTEM_NAMES = frozenset({"__macosx", "@eadir", "$recycle.bin", "system volume information", "icon\r"})


def walk(folder: str) -> Iterator[tuple[str, bool]]:
    """Every entry under `folder` in sorted order, and whether it may be a photo rather than one to skip.

    A hidden folder is one skipped entry. Links are followed, each folder once.
    A folder that cannot be listed is given as a possible photo, so that reading it reports the cause.
    """
    seen = set()

    def descend(path: str) -> Iterator[tuple[str, bool]]:
        if (real := os.path.realpath(path)) in seen:
            return
        seen.add(real)
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError:
            yield path, True
            return
        for entry in entries:
            if _hidden(entry):
                yield entry.path, False
            elif os.path.isdir(entry):  # noqa: PTH112 - unlike the entry's own test, it bears a loop of links
                yield from descend(entry.path)
            else:
                yield entry.path, Path(entry.name).suffix.lower() not in _OTHER_SUFFIXES

    return descend(folder)


def _hidden(entry: os.DirEntry[str]) -> bool:
    attributes = getattr(entry.stat(follow_symlinks=False), "st_file_attributes", 0) if os.name == "nt" else 0
    marked = bool(attributes & stat.FILE_ATTRIBUTE_HIDDEN)
    return marked or is_hidden_name(entry.name)


def is_hidden_name(name: str) -> bool:
    """`~$` begins the lock file of an open office document."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def find_photos(folder: Path) -> list[Path]:
    """The files under `folder` that may be photos, sorted; hidden files and known non-images are left out."""
    if not Path(folder).is_dir():
        raise TamperlensError(f"{folder} is not a folder.")
    return [Path(path) for path, wanted in walk(os.fspath(folder)) if wanted]
