"""The view of one analysis: a part of the viewer's page, or a whole page of its own."""

from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from tamperlens import __version__
from tamperlens.decision import why_unjudgeable
from tamperlens.photo.types import Change
from tamperlens.provenance.metadata import read_metadata
from tamperlens.provenance.private import private_details
from tamperlens.results import Analysis
from tamperlens.runtime.calibration import thresholds
from tamperlens.runtime.card import Card, fingerprint
from tamperlens.viewer import pictures
from tamperlens.viewer.layers import build_layers
from tamperlens.viewer.marks import build_marks, orientation_matrix
from tamperlens.viewer.pages import render, showable
from tamperlens.viewer.pairs import render_pairs, without_archive
from tamperlens.viewer.wording import ANSWERS, answer, photo_name, tone


def render_view(analysis: Analysis, card: Card, trust_list: Path | None = None) -> str:
    """The HTML that the viewer puts in its page. `card` is that of the model that made the analysis."""
    return render("view.html", **_context(analysis, card, trust_list, include_private=False, show_hidden=True))


def render_report(analysis: Analysis, card: Card, trust_list: Path | None = None, include_private: bool = False) -> str:
    """A self-contained page. Only with `include_private` does it hold a GPS position, serial numbers, what a PDF
    hides, and an archive's pictures and paths."""
    analysis = analysis if include_private else without_archive(analysis)
    return render("report.html", **_context(analysis, card, trust_list, include_private, include_private))


def _context(
    analysis: Analysis, card: Card, trust_list: Path | None, include_private: bool, show_hidden: bool
) -> dict[str, Any]:
    photo = analysis.photo
    name = showable(PureWindowsPath(photo.path or "").name) or "Photo"  # the folders could name the user
    picture, exact = pictures.stored_picture(photo)
    lower, upper = thresholds(card, analysis.false_alarm_rate)
    private = private_details(read_metadata(photo.uncovered))
    outline, marks = build_marks(analysis)
    judged = not why_unjudgeable(photo.uncovered)
    retyped = any(change.replaced for change in photo.changes)
    record = {
        "File": photo_name(name, photo.page, photo.part),
        "Size": f"{photo.width:,} × {photo.height:,} pixels",
        "SHA-256": photo.sha256 or "None: pixels were passed, not a file",
        "Model": f"{analysis.model} ({fingerprint(card)[:12]})",
        "False alarms": f"{100 * analysis.false_alarm_rate:g}%, set on {(card.calibration or {})['set']}",
        "Score": f"{analysis.score:.4f} (cannot tell above {lower:.4f}, signs of editing above {upper:.4f})"
        if judged and not retyped
        else "Not used",
        "Trust list": trust_list.name if trust_list else "None",
        "Analysed": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, Tamperlens {__version__}",
    }
    return {
        "analysis": analysis,
        "name": name,
        "answer": answer(analysis.verdict, len(analysis.findings)),
        "tone": tone(analysis.verdict, len(analysis.findings)),
        "needle": _needle(analysis, lower, upper) if judged and not retyped else None,
        "picture": picture,
        "exact": exact,
        "turn": orientation_matrix(photo),
        "preview": pictures.as_jpeg(photo.pixels, pictures.PREVIEW_SIDE),
        "thumbnail": pictures.embedded_thumbnail(photo),
        "layers": build_layers(analysis, card.inputs.get("traces", []), judged),
        "outline": outline,
        "marks": marks,
        "pairs": render_pairs(analysis.pairs, photo.pixels),
        "changes": {(one.kind, one.box): _change(one, show_hidden) for one in photo.changes if one.pictures},
        "private": private if include_private else {},
        "withheld": bool(private) and not include_private,
        "record": record,
    }


def _change(change: Change, show_hidden: bool) -> dict[str, Any] | None:
    pair = [pictures.data_address("image/jpeg", picture) for picture in change.pictures]
    return {"secret": change.secret, "pair": pair} if show_hidden else None


def _needle(analysis: Analysis, lower: float, upper: float) -> float:
    """Where the score lies, 0..1, on a bar with a third for each verdict."""
    place = float(np.interp(analysis.score, [0, lower, upper, 1], [0, 1, 2, 3]))
    zone = list(ANSWERS).index(analysis.verdict)
    return float(np.clip(place, zone + 0.06, zone + 0.94)) / 3
