"""The layout of a scan's output folder."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from tamperlens.errors import TamperlensError
from tamperlens.results import SCHEMA, with_every_key

Record = dict[str, Any]
"""One row: the JSON form of `Analysis.to_dict` or `error_record`."""

RESULTS = "results.jsonl"
JOURNAL = ".journal.jsonl"
PICTURE_FOLDERS = ("masks", "overlays")


def picture_paths(record: Record) -> tuple[Path, Path]:
    """Where a row's mask and overlay lie, relative to the output folder. An error row has neither."""
    path, page = record["path"], record["page"]
    # The hash keeps equal names in different folders apart.
    digest = hashlib.sha256(path.encode("utf-8", "surrogatepass")).hexdigest()[:16]
    stem = re.sub(r"[^\w-]+", "_", PurePath(path).stem)[:40]
    name = f"{stem}-{digest}" + (f"-p{page}" if page else "") + (f"-{record['part']}" if record.get("part") else "")
    masks, overlays = PICTURE_FOLDERS
    return Path(masks, f"{name}.png"), Path(overlays, f"{name}.jpg")


def read_results(folder: Path) -> Iterator[Record]:
    """The rows of a scan, one at a time. A last row that an interrupted run left torn is not given."""
    file = Path(folder) / RESULTS
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    record = json.loads(line)
                    schema = int(record["schema"])
                except (ValueError, KeyError, TypeError) as error:
                    if not line.strip() or not line.endswith(b"\n"):
                        continue
                    raise TamperlensError(f"{file}, line {number}, is damaged: run the scan again.") from error
                if schema > SCHEMA:
                    raise TamperlensError(f"{file} was written by a newer Tamperlens; upgrade to read it.")
                yield with_every_key(record)
    except OSError as error:
        raise TamperlensError(f"{file} cannot be read: {error.strerror}.") from error
