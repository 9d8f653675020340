"""Writes rows as a CSV table whose cells a spreadsheet takes for text, never for formulas."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from tamperlens.batch.output import Record, writing
from tamperlens.errors import UsageError

COLUMNS = (
    *("path", "page", "part", "status", "verdict", "score", "regions", "boxes", "width", "height"),
    *("c2pa", "reason", "notes", "error", "model", "sha256"),
)

# Where the list separator is a semicolon, a spreadsheet splits there and not at our commas and quotes.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@＝＋－＠])|^(?=[\t\r\n'])")
_NUMBER_OR_DATE = re.compile(r"\d[\d\s.,:/%eE+-]*|\.\d+|true|false", re.IGNORECASE)


def as_text(cell: str) -> str:
    """The cell, with an apostrophe before what would be read as a formula, a number or a date."""
    return f"'{cell}" if _NUMBER_OR_DATE.fullmatch(cell) else _FORMULA.sub("'", cell)


def _cells(record: Record) -> list[object]:
    derived = {
        "regions": len(record["regions"]) if record["status"] == "ok" else None,
        "boxes": " ".join(str(region["box"]) for region in record["regions"]),
        "c2pa": (record["provenance"] or {}).get("c2pa"),
        "notes": " ".join(record["notes"]),
    }
    return [as_text(cell) if isinstance(cell, str) else cell for cell in map((record | derived).get, COLUMNS)]


@contextmanager
def spreadsheet(path: Path) -> Iterator[Callable[[Record], None]]:
    """Gives the call that adds a row. The table takes the place of an earlier one only when it is complete."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder: --csv needs the name of a file.")
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Excel reads UTF-8 only after a byte-order mark.
        file = draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from error
    table = csv.writer(file)

    def add(record: Record) -> None:
        with writing(path):
            table.writerow(_cells(record))

    try:
        table.writerow(COLUMNS)
        yield add
        with writing(path):
            file.close()
            draft.replace(path)
    finally:
        with suppress(OSError):
            file.close()
        draft.unlink(missing_ok=True)
