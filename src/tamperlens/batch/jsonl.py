"""Files of JSON lines that stay usable when a run dies in mid-write."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Span = tuple[int, int]
"""Where a line starts, and its length in bytes."""


def whole_lines(file: Path) -> Iterator[tuple[Span, dict[str, Any]]]:
    """Each line that is a complete JSON object with a `path`; torn and damaged lines are passed over."""
    if not file.exists():
        return
    start = 0
    with file.open("rb") as lines:
        for line in lines:
            try:
                value = json.loads(line)
            except ValueError:
                value = None
            if line.endswith(b"\n") and isinstance(value, dict) and isinstance(value.get("path"), str):
                yield (start, len(line)), value
            start += len(line)


def read_lines(file: Path, spans: Iterable[Span]) -> Iterator[bytes]:
    with file.open("rb") as lines:
        for start, length in spans:
            lines.seek(start)
            yield lines.read(length)


def append(file: Path, values: Iterable[dict[str, Any]]) -> None:
    with file.open("ab") as lines:
        lines.write("".join(json.dumps(value) + "\n" for value in values).encode())


def keep_only(file: Path, spans: Iterable[Span]) -> dict[Span, Span]:
    """Drop every other line, in one step that either happens or does not. Says where the kept lines now are."""
    moved, end = {}, 0
    for span in sorted(spans):
        moved[span] = (end, span[1])
        end += span[1]
    if all(old == new for old, new in moved.items()):  # only a tail goes, which needs no free space
        with file.open("ab") as lines:
            lines.truncate(end)
        return moved
    draft = file.with_name(f"{file.name}.part")
    try:
        with draft.open("wb") as lines:
            lines.writelines(read_lines(file, moved))
            lines.flush()
            os.fsync(lines.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    return moved
