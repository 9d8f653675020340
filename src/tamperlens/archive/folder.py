"""The files of a results folder that users read: `results.jsonl`, masks, overlays and layers."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from tamperlens.errors import TamperlensError, UsageError
from tamperlens.results import SCHEMA, with_every_key

type Record = dict[str, Any]
"""One row: the JSON form of `Analysis.to_dict` or `error_record`."""

RESULTS = "results.jsonl"
HISTORY = "history"
REUSE = "reuse"
PICTURE_FOLDERS = ("masks", "overlays", "layers")
_PICTURE_NAME = re.compile(r".*-[0-9a-f]{16}(-p\d+)?(-\d+)?\.(png|jpg|npz)")
GALLERY_STAMP = ".gallery-{}.svg"
"""A picture that a gallery loads to learn that the rows are still those that it lists."""


def picture_paths(record: Record) -> tuple[Path, Path]:
    """Where a row's mask and overlay lie, relative to the output folder. An error row has neither."""
    path, page = record["path"], record["page"]
    # The hash keeps equal names in different folders apart.
    digest = hashlib.sha256(path.encode("utf-8", "surrogatepass")).hexdigest()[:16]
    stem = re.sub(r"[^\w-]+", "_", PurePath(path).stem)[:40]
    name = f"{stem}-{digest}" + (f"-p{page}" if page else "") + (f"-{record['part']}" if record.get("part") else "")
    masks, overlays, _ = PICTURE_FOLDERS
    return Path(masks, f"{name}.png"), Path(overlays, f"{name}.jpg")


def layers_path(record: Record) -> Path:
    return Path(PICTURE_FOLDERS[2], picture_paths(record)[0].with_suffix(".npz").name)


def row_files(record: Record) -> tuple[Path, ...]:
    return *picture_paths(record), layers_path(record)


def outdate_galleries(folder: Path) -> None:
    for stamp in folder.glob(GALLERY_STAMP.format("*")):
        stamp.unlink(missing_ok=True)


def is_scan_picture(location: str) -> bool:
    """Whether a file is a mask, an overlay or a file of layers that some scan drew."""
    if not _PICTURE_NAME.fullmatch(location):
        return False
    folder = Path(location).parent
    return folder.name in PICTURE_FOLDERS and (folder.parent / RESULTS).exists()


def require_results(folder: Path) -> None:
    if not (folder / RESULTS).is_file():
        raise UsageError(f"{folder} holds no {RESULTS}: give a folder that `scan --out` wrote.")


def read_results(folder: str | Path) -> Iterator[Record]:
    """The rows of a scan, one at a time. A last row that an interrupted run left torn is not given.

    While a scan runs, the file can hold a row and its replacement. Only the latter is given.
    """
    file = Path(folder) / RESULTS
    try:
        with file.open("rb") as lines:
            newest = {}
            for number, (line, record) in enumerate(parse_lines(lines, file), 1):
                if record:
                    newest[record["path"], record["page"], record.get("part")] = number
                elif line.strip() and line.endswith(b"\n"):
                    raise TamperlensError(f"{file}, line {number}, is damaged: run the scan again.")
            wanted = set(newest.values())
            lines.seek(0)
            yield from (with_every_key(json.loads(line)) for number, line in enumerate(lines, 1) if number in wanted)
    except OSError as error:
        raise TamperlensError(f"{file} cannot be read: {error.strerror}.") from error


def parse_lines(lines: Iterable[bytes], file: Path) -> Iterator[tuple[bytes, Record | None]]:
    """Each line, with its row; or with None if it is torn, damaged or not ours."""
    for line in lines:
        row = None
        with suppress(ValueError):
            row = json.loads(line)
        match row:
            case {"schema": int(schema)} if schema > SCHEMA:
                raise newer_format(file)
            case {"schema": int(), "path": str(), "page": int() | None, "status": str()}:
                yield line, row
            case _:
                yield line, None


def newer_format(file: Path) -> UsageError:
    return UsageError(f"{file} was written by a newer Tamperlens; upgrade to use it.")
