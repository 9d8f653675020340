"""Writes rows as a CSV table whose cells a spreadsheet takes for text, never for formulas."""

import codecs
import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from tamperlens.archive.folder import Record
from tamperlens.outputs import replacing

COLUMNS = (
    *("path", "page", "part", "status", "verdict", "score", "regions", "boxes", "width", "height"),
    *("c2pa", "reason", "notes", "error", "model", "sha256", "false_alarm_rate", "findings"),
)
SIGNATURE = rb"\A\xef\xbb\xbfpath,page(,(%b))+\r\n" % "|".join(COLUMNS).encode()
"""The header of an earlier table. One to which someone has added a column is theirs."""

# Where the list separator is a semicolon, a spreadsheet splits there and not at our commas and quotes.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@＝＋－＠])|^(?=[\t\r\n'])")
_NUMBER_OR_DATE = re.compile(r"\d[\d\s.,:/%eE+-]*|\.\d+|true|false", re.IGNORECASE)


def as_text(cell: str) -> str:
    """The cell, with an apostrophe before what would be read as a formula, a number or a date."""
    return f"'{cell}" if _NUMBER_OR_DATE.fullmatch(cell) else _FORMULA.sub("'", cell)


def _cells(record: Record, columns: Sequence[str]) -> list[object]:
    derived = {
        "regions": len(record["regions"]) if record["status"] == "ok" else None,
        "boxes": " ".join(str(region["box"]) for region in record["regions"]),
        "findings": " ".join(f"{finding['kind']}: {finding['summary']}" for finding in record["findings"]),
        "c2pa": (record["provenance"] or {}).get("c2pa"),
        "notes": " ".join(record["notes"]),
    }
    return [as_text(cell) if isinstance(cell, str) else cell for cell in map((record | derived).get, columns)]


@contextmanager
def spreadsheet(path: Path) -> Iterator[Callable[[Record], object]]:
    """Gives the call that adds a row. The table takes the place of an earlier one only when it is complete."""
    with replacing(path) as draft, draft.open("wb") as file:
        yield start_table(file)


def start_table(file: IO[bytes], columns: Sequence[str] = COLUMNS) -> Callable[[Record], object]:
    """Writes the header, and gives the call that adds a row."""
    file.write(codecs.BOM_UTF8)  # Excel reads UTF-8 only after this
    table = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
    table.writerow(columns)
    return lambda record: table.writerow(_cells(record, columns))
