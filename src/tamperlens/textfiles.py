"""Reads the tables, recipes and paths that people write, as spreadsheets and Windows leave them."""

import codecs
import csv
import io
import json
import os
import re
import tomllib
import unicodedata
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from tamperlens.errors import TamperlensError

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs"}

# Comments and the other kinds of string are matched only to step over them. What is left for the group is a
# double-quoted string whose backslashes are not all `\\`, `\"` or `\uXXXX`: a Windows path.
_TOML_STRING = re.compile(
    r"""\#.*|'''[\s\S]*?'''|\"\"\"[\s\S]*?\"\"\"|'[^'\n]*'|"(?:[^"\\\n]|\\[\\"]|\\u[0-9a-fA-F]{4})*"|"([^"\n]*)\""""
)


def read_text(path: Path) -> str:
    """The text of a UTF-8 or UTF-16 file, without its byte-order mark and with `\\n` line ends."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise TamperlensError(f"{path} cannot be read: {error.strerror}.") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise TamperlensError(f"{path} is a workbook or an archive, not text: save it as CSV UTF-8.")
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TamperlensError(f"{path}, line {line}: the encoding is not UTF-8; save the file as UTF-8.") from error
    if "\0" in text:
        raise TamperlensError(f"{path} is not UTF-8 text: it holds zero bytes.")
    return re.sub(r"\r\n?", "\n", text)


def read_table(path: Path) -> list[dict[str, str]]:
    """The rows of a CSV file, by lower-cased header. Cells are stripped, and blank rows dropped."""
    text = read_text(path)
    declared = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)  # Excel's own hint
    separator = declared[1] if declared else _separator(text, path)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader][1 if declared else 0 :]
    except csv.Error as error:
        raise TamperlensError(f"{path}, line {reader.line_num}: {error}; check its quotes.") from error
    lines = [(number, cells) for number, cells in lines if any(cells)]
    if not lines:
        raise TamperlensError(f"{path} is empty: it needs a header row.")
    header = [name.lower() for name in lines[0][1]]
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise TamperlensError(f"{path} has two columns named {repeated[0]!r}.")
    rows = []
    for number, cells in lines[1:]:
        if any(cells[len(header) :]):
            raise TamperlensError(
                f"{path}, line {number}: more cells than the header's {len(header)}; "
                f"put quotes around a cell that holds {separator!r}."
            )
        rows.append({name: cell for name, cell in zip(header, cells + [""] * len(header), strict=False) if name})
    return rows


def _separator(text: str, path: Path) -> str:
    header = next((line for line in text.split("\n") if line.strip(' ,;\t"')), "")
    found = [separator for separator in _SEPARATORS if separator in re.sub(r'"[^"]*"', "", header).strip()]
    if len(found) > 1:
        raise TamperlensError(f"The header of {path} mixes {' and '.join(map(_SEPARATORS.__getitem__, found))}.")
    return found[0] if found else ","


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file with its keys lower-cased. `"data\\train"` is read as a path, not as holding a tab."""
    text = _TOML_STRING.sub(
        lambda found: found[0] if found[1] is None else json.dumps(found[1], ensure_ascii=False), read_text(path)
    )
    try:
        return dict(_lower_keys(tomllib.loads(text), path))
    except tomllib.TOMLDecodeError as error:
        raise TamperlensError(f"{path} is not valid TOML: {error}.") from error


def _lower_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {}
    for key, item in value.items():
        if key.lower() in lowered:
            raise TamperlensError(f"{path} sets {key.lower()!r} twice, in different letter case.")
        lowered[key.lower()] = _lower_keys(item, path)
    return lowered


def written_path(text: str, base: Path) -> Path:
    """The file that `text` means, relative to `base`, forgiving backslashes and letter case. It may not exist."""
    if os.path.lexists(base / text):
        return base / text
    if os.name != "nt" and re.fullmatch("[A-Za-z]:", PureWindowsPath(text).drive):
        raise TamperlensError(f"{text} names a Windows drive: write it relative to {base}.")
    found = base
    for part in Path(os.path.expanduser(text.replace("\\", "/"))).parts:  # noqa: PTH111 - never raises, unlike Path's
        if not os.path.lexists(found / part) and os.access(found, os.R_OK) and found.is_dir():
            matches = _names(found.absolute(), found.stat().st_mtime_ns).get(_folded(part), [part])
            if len(matches) > 1:
                raise TamperlensError(f"{text} is ambiguous: {' and '.join(matches)} differ only in letter case.")
            part = matches[0]
        found = found / part
    return found


@lru_cache(maxsize=16)
def _names(folder: Path, modified: int) -> dict[str, list[str]]:
    """A folder's entries by folded name. `modified` only keeps the cache fresh."""
    names: dict[str, list[str]] = {}
    for entry in sorted(folder.iterdir()):
        names.setdefault(_folded(entry.name), []).append(entry.name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
