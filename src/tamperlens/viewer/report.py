"""The view of one analysis: a part of the viewer's page, or a whole page of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from tamperlens.archive.triage import tone
from tamperlens.batch.layer_file import Setup
from tamperlens.photo.types import Change
from tamperlens.provenance.metadata import read_metadata
from tamperlens.provenance.private import private_details
from tamperlens.results import Analysis, Verdict
from tamperlens.runtime.card import Card
from tamperlens.viewer import pictures
from tamperlens.viewer.layers import Layer, build_layers, is_judged
from tamperlens.viewer.marks import build_marks, orientation_matrix
from tamperlens.viewer.pages import render, showable
from tamperlens.viewer.pairs import render_pairs, without_archive
from tamperlens.viewer.wording import ANSWERS, answer, photo_name

_BRIEF_SIDE = 1600


@dataclass(frozen=True)
class Showing:
    """What a view holds."""

    private: bool = False
    """The GPS position and serial numbers."""
    hidden: bool = False
    """What a PDF hides."""
    brief: bool = False
    """A smaller photo, as one of many in a page."""
    prefix: str = ""
    """For the ids of its elements, in such a page."""
    links: Collection[str] = ()
    """The paths of the other rows that it can lead to."""
    lost: str | None = None
    """Says why the analysis has a stand-in for its photo."""


def render_view(analysis: Analysis, card: Card, trust_list: Path | None = None) -> str:
    """The HTML that the viewer puts in its page. `card` is that of the model that made the analysis."""
    return render("view.html", **_fresh_context(analysis, card, trust_list, Showing(hidden=True)))


def render_report(analysis: Analysis, card: Card, trust_list: Path | None = None, include_private: bool = False) -> str:
    """A self-contained page. Only with `include_private` does it hold a GPS position, serial numbers, what a PDF
    hides, and an archive's pictures and paths."""
    analysis = analysis if include_private else without_archive(analysis)
    showing = Showing(private=include_private, hidden=include_private)
    return render("report.html", **_fresh_context(analysis, card, trust_list, showing))


def _fresh_context(analysis: Analysis, card: Card, trust_list: Path | None, showing: Showing) -> dict[str, Any]:
    photo, setup = analysis.photo, Setup.of(card, analysis.false_alarm_rate, trust_list)
    name = showable(PureWindowsPath(photo.path or "").name) or "Photo"  # the folders could name the user
    layers = build_layers(analysis, setup.traces)
    context = view_context(analysis, setup, photo_name(name, photo.page, photo.part), layers, showing)
    context["record"]["Analysed"] = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, Tamperlens {setup.version}"
    return context


def view_context(
    analysis: Analysis, setup: Setup | None, name: str, layers: list[Layer], showing: Showing
) -> dict[str, Any]:
    """What the view's templates need. A row of an earlier release has no `setup`."""
    photo, (height, width) = analysis.photo, analysis.mask.shape
    if showing.brief:
        picture, exact = pictures.as_jpeg(photo.stored, _BRIEF_SIDE, quality=85), False
    else:
        picture, exact = pictures.stored_picture(photo)
    private = private_details(read_metadata(photo.uncovered))
    outline, marks = build_marks(analysis)
    scored = is_judged(analysis) and not any("overlay" in region.evidence for region in analysis.regions)
    return {
        "analysis": analysis,
        "name": name,
        "showing": showing,
        "size": (width, height),
        "answer": answer(analysis.verdict, len(analysis.findings)),
        "tone": tone(analysis.verdict, len(analysis.findings)),
        "weak": [region.box for region in analysis.regions if analysis.verdict == Verdict.INCONCLUSIVE],
        "needle": _needle(analysis, *setup.thresholds) if setup and scored else None,
        "picture": picture,
        "exact": exact,
        "stored_size": (width, height) if showing.lost else photo.stored.shape[1::-1],
        "turn": orientation_matrix(photo),
        "preview": pictures.as_jpeg(photo.pixels, pictures.PREVIEW_SIDE),
        "thumbnail": pictures.embedded_thumbnail(photo),
        "layers": layers,
        "outline": outline,
        "marks": marks,
        "pairs": render_pairs(analysis.pairs, photo.pixels, (width, height), showing.links),
        "changes": {(one.kind, one.box): _change(one, showing.hidden) for one in photo.changes if one.pictures},
        "private": private if showing.private else {},
        "withheld": bool(private) and not showing.private,
        "record": {"File": name, "Size": f"{width:,} × {height:,} pixels"} | _record(analysis, setup, scored),
    }


def _record(analysis: Analysis, setup: Setup | None, scored: bool) -> dict[str, str]:
    record = {
        "SHA-256": analysis.photo.sha256 or "None: pixels were passed, not a file",
        "Model": analysis.model,
        "Score": f"{analysis.score:.4f}" if scored else "Not used",
    }
    if not setup:
        return record
    limits = " (cannot tell above {:.4f}, signs of editing above {:.4f})".format(*setup.thresholds)
    return record | {
        "Model": f"{analysis.model} ({setup.fingerprint[:12]})",
        "Score": record["Score"] + limits * scored,
        "False alarms": f"{100 * analysis.false_alarm_rate:g}%, set on {setup.calibrated_on}",
        "Trust list": setup.trust_list or "None",
        "Analysed": f"By Tamperlens {setup.version}",
    }


def _change(change: Change, show_hidden: bool) -> dict[str, Any] | None:
    pair = [pictures.data_address("image/jpeg", picture) for picture in change.pictures]
    return {"secret": change.secret, "pair": pair} if show_hidden else None


def _needle(analysis: Analysis, lower: float, upper: float) -> float:
    """Where the score lies, 0..1, on a bar with a third for each verdict."""
    place = float(np.interp(analysis.score, [0, lower, upper, 1], [0, 1, 2, 3]))
    zone = list(ANSWERS).index(analysis.verdict)
    return float(np.clip(place, zone + 0.06, zone + 0.94)) / 3
