"""Shows a row as its scan recorded it, over the original file if that is unchanged. No model runs.

These jobs decode users' files, so the server gives them to a worker process.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from tamperlens.archive.folder import Record, picture_paths
from tamperlens.archive.originals import OriginalLost, find_original
from tamperlens.archive.reuse.pair import KIND
from tamperlens.archive.reuse.search import Archive
from tamperlens.batch.layer_file import LayerFile, read_layers
from tamperlens.decision import region_finding
from tamperlens.errors import TamperlensError, named_memory_errors
from tamperlens.photo import Photo, load_photo
from tamperlens.results import Analysis, Finding, Region, Verdict
from tamperlens.viewer.layers import build_layers, stored_layers
from tamperlens.viewer.listing import name_of
from tamperlens.viewer.pages import render
from tamperlens.viewer.pairs import recorded_pairs, without_archive
from tamperlens.viewer.pictures import read_own_picture
from tamperlens.viewer.report import Showing, view_context

_PARTS = TypeAdapter(tuple[tuple[Region, ...], tuple[Finding, ...]])


@dataclass(frozen=True)
class Recorded:
    folder: Path
    record: Record
    others: Collection[str]
    """The paths of the rows that are listed with it."""

    @named_memory_errors()
    def view(self, archive: Archive | None) -> str:
        return render("view.html", **self._context(archive, Showing(hidden=True, links=self.others)))

    @named_memory_errors()
    def case_entry(self, archive: Archive | None, private: bool, number: int, review: str) -> str:
        """`review` is the HTML of its decision."""
        showing = Showing(private=private, hidden=private, brief=True, prefix=f"row{number}-")
        return render("case_entry.html", number=number, review=review, **self._context(archive, showing))

    def _context(self, archive: Archive | None, showing: Showing) -> dict[str, Any]:
        kept, overlay = read_layers(self.folder, self.record), self.folder / picture_paths(self.record)[1]
        try:
            photo, lost = self._original(), None
        except TamperlensError as error:
            photo, lost = self._stand_in(overlay, error)
        analysis = self._analysis(photo, kept)
        if archive and not lost and not analysis.pairs and any(one.kind == KIND for one in analysis.findings):
            named = {one.other.path for one in analysis.findings if one.other}
            pairs = tuple(pair for pair in archive.check(analysis).pairs if pair.other.path in named)
            analysis = replace(analysis, pairs=pairs)
        if not showing.hidden:
            quotes = [*(kept.quotes if kept else ()), *(change.secret for change in photo.changes)]
            analysis = without_archive(_without_quotes(analysis, quotes), self.others)
        if kept and not lost:
            layers = build_layers(analysis, kept.setup.traces, showing.brief)
        else:
            layers = stored_layers(analysis, None if lost else read_own_picture(overlay), bool(lost), showing.brief)
        setup = kept.setup if kept else None
        return view_context(analysis, setup, name_of(self.record), layers, replace(showing, lost=lost))

    def _original(self) -> Photo:
        record = self.record
        photo = load_photo(find_original(self.folder, record), record["page"], record["part"])
        if (photo.sha256, photo.width, photo.height) != (record["sha256"], record["width"], record["height"]):
            raise OriginalLost("The file no longer gives the picture that was scanned.")
        return photo

    def _stand_in(self, overlay: Path, cause: TamperlensError) -> tuple[Photo, str]:
        """The stored picture, and what to say of it."""
        pixels, shown = read_own_picture(overlay), "This is the picture that the scan stored."
        if pixels is None:
            pixels, shown = np.full((1, 1, 3), 40, np.uint8), "The scan’s picture is gone too."
        said = f"{cause} {shown} Findings and decisions are about the earlier file."
        return Photo(pixels, sha256=self.record["sha256"]), said

    def _analysis(self, photo: Photo, kept: LayerFile | None) -> Analysis:
        """Its heat map is coarser than the photo."""
        record, shape = self.record, (self.record["height"], self.record["width"])
        regions, findings = _PARTS.validate_python((record["regions"], record["findings"]))
        mask = read_own_picture(self.folder / picture_paths(record)[0], "L") if regions else None
        pairs = []
        with suppress(TamperlensError):  # a history folder has no fingerprints
            pairs = recorded_pairs(self.folder, record)
        return Analysis(
            photo=photo,
            verdict=Verdict(record["verdict"]),
            notes=tuple(record["notes"]),
            heatmap=kept.heatmap if kept else np.zeros((1, 1), np.float32),
            mask=mask > 0 if mask is not None and mask.shape == shape else np.zeros(shape, bool),
            regions=regions,
            findings=findings or tuple(map(region_finding, regions)),  # release 0.1.0 kept only regions
            layers=kept.layers if kept else {},
            pairs=tuple(pairs),
            **{key: record[key] for key in ("model", "false_alarm_rate", "reason", "score", "provenance")},
        )


def open_archive(folder: Path | None) -> Archive | None:
    """What the worker keeps between jobs."""
    return Archive(folder) if folder else None


def _without_quotes(analysis: Analysis, quotes: Collection[str]) -> Analysis:
    """A scan with `--include-private` has put what a PDF hides into the findings."""
    findings = list(analysis.findings)
    for quote in filter(None, quotes):
        findings = [replace(one, summary=one.summary.replace(quote, "").strip()) for one in findings]
    return replace(analysis, findings=tuple(findings))
