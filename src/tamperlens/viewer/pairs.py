"""Shows a reused picture beside its earlier use, and keeps that use out of a page that may be sent on."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tamperlens.archive.folder import Record
from tamperlens.archive.reuse.alignment import bounds, resample
from tamperlens.archive.reuse.catalogue import Catalogue
from tamperlens.archive.reuse.fingerprint import decode
from tamperlens.archive.reuse.pair import KIND, Pair, name_of
from tamperlens.errors import UsageError
from tamperlens.orientation import Box
from tamperlens.overlay import shrink
from tamperlens.results import Analysis, Location
from tamperlens.viewer.pages import render
from tamperlens.viewer.pictures import PREVIEW_SIDE, as_jpeg

_SIDE = 720
_SHOWN = 12
_WITHHELD = "an archived file"


@dataclass(frozen=True)
class Figure:
    picture: str
    size: tuple[int, int]
    boxes: Sequence[Box]


def render_pairs(pairs: Sequence[Pair], pixels: np.ndarray, size: tuple[int, int] | None = None) -> str:
    """`pixels` is the new photo, or a small copy of it if its own `size` is given."""
    size = size or pixels.shape[1::-1]
    small = np.ascontiguousarray(shrink(pixels, 2 * _SIDE))
    return render("pairs.html", pairs=[_figures(pair, small, size) for pair in pairs[:_SHOWN]]) if pairs else ""


def without_archive(analysis: Analysis) -> Analysis:
    """Without the archive's pictures and paths, which may be another person's."""
    findings = (
        replace(one, summary=_nameless(one.summary, one.other), other=None) if one.kind == KIND and one.other else one
        for one in analysis.findings
    )
    return replace(analysis, findings=tuple(findings), pairs=())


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
            for entry in catalogue.entries("sha256", record["sha256"]):
                if entry.identity[:3] == (record["path"], record["page"], record["part"]):
                    pairs = [pair for pair in catalogue.pairs(entry) if pair.other.path in paths]
                    for view in catalogue.views("photo", entry.id):
                        found[number] = render_pairs(pairs, decode(view.copy), entry.size)
    return found


def _nameless(summary: str, other: Location) -> str:
    return summary.replace(f" in {name_of(other)}", f" in {_WITHHELD}", 1)


def _figures(pair: Pair, small: np.ndarray, size: tuple[int, int]) -> dict[str, object]:
    earlier, to_copy = decode(pair.copy), np.array(pair.to_copy)
    x, y, width, height = pair.box
    step = max(width, height) / _SIDE
    grid = max(1, round(width / step)), max(1, round(height / step))
    to_photo = np.array([[step, 0, x], [0, step, y], [0, 0, 1]])
    to_small = np.diag([*np.divide(small.shape[1::-1], size), 1])
    differences = [bounds(np.linalg.inv(to_photo), here, grid[::-1]) for here, _ in pair.differences]
    return {
        "name": name_of(pair.other),
        "new": Figure(as_jpeg(small, PREVIEW_SIDE), size, [pair.box]),
        "earlier": Figure(
            as_jpeg(earlier, PREVIEW_SIDE), earlier.shape[1::-1], [bounds(to_copy, pair.box, earlier.shape)]
        ),
        "aligned": [
            Figure(as_jpeg(resample(picture, matrix @ to_photo, grid), _SIDE, quality=75), grid, differences)
            for picture, matrix in ((small, to_small), (earlier, to_copy))
        ],
    }
