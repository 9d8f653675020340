"""From a score to a verdict, and from regions to its reason and findings, in plain words."""

import cv2
import numpy as np

from tamperlens.detectors.text.predict import CLUES as TEXT_CLUES
from tamperlens.photo import Photo
from tamperlens.results import Finding, Location, Region, Verdict
from tamperlens.traces.maps import TRACES

_LEAST_SIDE = 64
_CLUES = {name: trace.clue for name, trace in TRACES.items()} | {
    "appearance": "its look and borders resemble those of known edits",
    **TEXT_CLUES,
}


def why_unjudgeable(photo: Photo) -> str | None:
    """The reason why no score could mean anything for this photo, if there is one."""
    if photo.rendered and photo.changes:
        return "This is a page of the PDF, not a picture: its structure was checked, and its pixels cannot be judged."
    if photo.rendered:
        return (
            "The PDF holds no picture to judge. It was checked for covered text and for changes in later saves, "
            "and neither was found."
        )
    if min(photo.width, photo.height) < _LEAST_SIDE:
        return (
            f"The photo is too small to judge: {photo.width}×{photo.height} pixels, and each side needs {_LEAST_SIDE}."
        )
    step = max(1, round((photo.width * photo.height) ** 0.5 / 500))
    grey = cv2.cvtColor(np.ascontiguousarray(photo.pixels[::step, ::step]), cv2.COLOR_RGB2GRAY)
    contrast = cv2.morphologyEx(cv2.blur(grey, (3, 3)), cv2.MORPH_GRADIENT, None)
    if (contrast > 6).sum() < 30:
        return "The photo is too flat to judge: it has next to no edges or texture."
    return None


def decide(score: float, thresholds: tuple[float, float]) -> Verdict:
    lower, upper = thresholds
    return Verdict.TAMPERED if score > upper else Verdict.INCONCLUSIVE if score > lower else Verdict.NO_EVIDENCE


def explain(verdict: Verdict, regions: tuple[Region, ...]) -> str:
    if verdict is Verdict.NO_EVIDENCE:
        return "No sign of a local edit was found. That does not prove that the photo is authentic."
    clues = _clues(regions[0])
    if verdict is Verdict.INCONCLUSIVE:
        return f"A region stands out ({clues}), but no more than in some authentic photos."
    if len(regions) == 1:
        return f"One region looks edited: {clues}."
    return f"{len(regions)} regions look edited. The clearest: {clues}."


def region_finding(region: Region) -> Finding:
    if TEXT_CLUES.keys() & region.evidence:
        summary = f"Text here looks changed, with a score of {region.score:.2f}: {_clues(region)}."
        return Finding("text_edit", summary, region.box)
    if source := region.source_box:
        summary = f"A copy of the area at ({source[0]}, {source[1]}), with a score of {region.score:.2f}."
        return Finding("copy", summary, region.box, Location(box=source))
    return Finding("edit", f"This area stands out, with a score of {region.score:.2f}: {_clues(region)}.", region.box)


def _clues(region: Region) -> str:
    return ", and ".join(_CLUES[name] for name in region.evidence)
