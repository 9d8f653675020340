"""Adds what a PDF's structure shows to the analysis of one of its pictures or pages."""

from dataclasses import replace

import cv2
import numpy as np

from tamperlens.orientation import upright
from tamperlens.results import Analysis, Finding, Region, Verdict

_RETYPED = "The PDF covers text, and shows other text that looks like it in its place."


def with_pdf_findings(analysis: Analysis, include_private: bool) -> Analysis:
    """The findings end with one for each of the photo's `changes`. Retyped text is an edit whatever the pixels say."""
    photo = analysis.photo
    if photo.covered:
        hidden = upright(photo.covered.mask, photo.orientation)
        layers = {name: _levelled(layer, hidden) for name, layer in analysis.layers.items()}
        analysis = replace(analysis, heatmap=_levelled(analysis.heatmap, hidden), layers=layers)
    findings = (
        Finding(one.kind, f"{one.summary} {one.secret if include_private else ''}".strip(), one.box)
        for one in photo.changes
    )
    analysis = replace(analysis, findings=(*analysis.findings, *findings))
    retyped = tuple(Region(change.box, 1.0, ("overlay",)) for change in photo.changes if change.replaced)
    if not retyped:
        return analysis
    heatmap, mask = analysis.heatmap.copy(), analysis.mask.copy()
    for x, y, width, height in (region.box for region in retyped):
        heatmap[y : y + height, x : x + width] = mask[y : y + height, x : x + width] = True
    regions = retyped + analysis.regions
    return replace(
        analysis, verdict=Verdict.TAMPERED, reason=_RETYPED, score=1.0, heatmap=heatmap, mask=mask, regions=regions
    )


def _levelled(values: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """A map with one value under each cover, so that it cannot trace the letters there."""
    labels = cv2.connectedComponents(cv2.resize(hidden.astype(np.uint8), values.shape[::-1]))[1]
    inside = labels > 0
    means = np.bincount(labels[inside], values[inside]) / np.maximum(np.bincount(labels[inside]), 1)
    levelled = values.copy()
    levelled[inside] = means[labels[inside]]
    return levelled
