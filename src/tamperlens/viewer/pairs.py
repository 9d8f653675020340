"""Shows a reused picture beside its earlier use, and keeps that use out of a page that may be sent on."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tamperlens.archive.folder import Record
from tamperlens.archive.reuse.alignment import bounds, resample
from tamperlens.archive.reuse.catalogue import Catalogue, Entry
from tamperlens.archive.reuse.fingerprint import decode
from tamperlens.archive.reuse.pair import KIND, Pair, name_of
from tamperlens.archive.triage import row_id
from tamperlens.errors import UsageError
from tamperlens.orientation import Box
from tamperlens.overlay import shrink
from tamperlens.results import Analysis, Location
from tamperlens.viewer.pages import render
from tamperlens.viewer.pictures import as_jpeg

_SIDE = 720
_SHOWN = 12
_WITHHELD = "an archived file"


@dataclass(frozen=True)
class Figure:
    picture: str
    size: tuple[int, int]
    boxes: Sequence[Box]


def render_pairs(pairs: Sequence[Pair], pixels: np.ndarray, size: tuple[int, int], links: Collection[str] = ()) -> str:
    """`pixels` is the new photo of that `size`, or a small copy. `links` are the paths whose rows can be opened."""
    if not pairs:
        return ""
    small = np.ascontiguousarray(shrink(pixels, 2 * _SIDE))
    return render("pairs.html", pairs=[_figures(pair, small, size, links) for pair in pairs[:_SHOWN]])


def without_archive(analysis: Analysis, kept: Collection[str] = ()) -> Analysis:
    """Without the archive's pictures and paths, which may be another person's; but for the `kept` paths."""
    findings = (
        replace(one, summary=_nameless(one.summary, one.other), other=None)
        if one.kind == KIND and one.other and one.other.path not in kept
        else one
        for one in analysis.findings
    )
    return replace(analysis, findings=tuple(findings), pairs=tuple(p for p in analysis.pairs if p.other.path in kept))


def withhold_paths(records: Sequence[Record]) -> None:
    """Take the names of files that are not among the rows out of the rows' summaries."""
    paths: Collection[str] = {record["path"] for record in records}
    for finding in (one for record in records for one in record["findings"]):
        if finding["kind"] == KIND and finding["other"]["path"] not in paths:
            finding["summary"] = _nameless(finding["summary"], Location(**finding["other"]))


def stored_pairs(folder: Path, records: Sequence[Record], most: int) -> dict[int, str]:
    """The HTML of the pairs within a results folder, by the row's place in the list, for the first `most` with any."""
    paths, found = {record["path"] for record in records}, {}
    reused = [(n, row) for n, row in enumerate(records) if any(one["kind"] == KIND for one in row["findings"])]
    with suppress(UsageError), closing(Catalogue(folder, writes=False)) as catalogue:  # a history folder has none
        for number, record in reused[:most]:
            for entry in _entries(catalogue, record):
                pairs = [pair for pair in catalogue.pairs(entry) if pair.other.path in paths]
                for view in catalogue.views("photo", entry.id):
                    found[number] = render_pairs(pairs, decode(view.copy), entry.size)
    return found


def recorded_pairs(folder: Path, record: Record) -> list[Pair]:
    """A row's pairs within its own results folder."""
    if not any(one["kind"] == KIND for one in record["findings"]):
        return []
    with closing(Catalogue(folder, writes=False)) as catalogue:
        return next((catalogue.pairs(entry) for entry in reversed(_entries(catalogue, record))), [])


def _entries(catalogue: Catalogue, record: Record) -> list[Entry]:
    place = record["path"], record["page"], record["part"]
    return [entry for entry in catalogue.entries("sha256", record["sha256"]) if entry.identity[:3] == place]


def _nameless(summary: str, other: Location) -> str:
    return summary.replace(f" in {name_of(other)}", f" in {_WITHHELD}", 1)


def _figures(pair: Pair, small: np.ndarray, size: tuple[int, int], links: Collection[str]) -> dict[str, object]:
    other, earlier, to_copy = pair.other, decode(pair.copy), np.array(pair.to_copy)
    x, y, width, height = pair.box
    step = max(width, height) / _SIDE
    grid = max(1, round(width / step)), max(1, round(height / step))
    to_photo = np.array([[step, 0, x], [0, step, y], [0, 0, 1]])
    to_small = np.diag([*np.divide(small.shape[1::-1], size), 1])
    differences = [bounds(np.linalg.inv(to_photo), here, grid[::-1]) for here, _ in pair.differences]
    return {
        "name": name_of(other),
        "row": other.path in links and row_id(str(other.path), other.page, other.part),
        "new": Figure(as_jpeg(small, _SIDE, quality=75), size, [pair.box]),
        "earlier": Figure(
            as_jpeg(earlier, _SIDE, quality=75), earlier.shape[1::-1], [bounds(to_copy, pair.box, earlier.shape)]
        ),
        "aligned": [
            Figure(as_jpeg(resample(picture, matrix @ to_photo, grid), _SIDE, quality=75), grid, differences)
            for picture, matrix in ((small, to_small), (earlier, to_copy))
        ],
    }
