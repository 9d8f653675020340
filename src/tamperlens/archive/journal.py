"""Reads the journal that release 0.1.0 kept beside its rows, to migrate its folders to the store."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

JOURNAL = ".journal.jsonl"


def read_journal(folder: Path) -> dict[tuple[str, str | None], list[Any]]:
    """By a row's path and checksum: how many rows its file gave, then the fields of its `Origin`."""
    entries = {}
    with suppress(FileNotFoundError), (folder / JOURNAL).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):  # a torn entry's file is scanned again
                entry = json.loads(line)
                entries[entry["path"], entry["sha256"]] = [
                    entry[key] for key in ("rows", "location", "cwd", "stamp", "key")
                ]
    return entries
