"""Puts what was predicted for parts of a photo back in the whole photo's coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from tamperlens.detectors.prediction import Prediction
from tamperlens.layout.rectangles import window
from tamperlens.orientation import Box
from tamperlens.photo import Photo
from tamperlens.results import Finding
from tamperlens.traces.cells import CELL, cell_shape

UNJUDGED = -20.0
"""The confidence of what was left out, as a logit."""


def placed(parts: Sequence[tuple[Box, Prediction]], photo: Photo) -> Prediction:
    """Outside the parts, the heat map is 0 and each layer has its mean, so that no region stands out against it."""
    cells = cell_shape((photo.height, photo.width))
    heatmap, confidence = np.zeros((photo.height, photo.width), np.float32), np.full(cells, UNJUDGED, np.float32)
    partner = np.full((*cells, 2), np.nan, np.float32)
    layers: dict[str, np.ndarray] = {}
    for (x, y, width, height), found in parts:
        heatmap[window((x, y, width, height))] = found.heatmap
        rows, columns = cell_shape((height, width))
        left, top = min(round(x / CELL), cells[1] - columns), min(round(y / CELL), cells[0] - rows)
        span = window((left, top, columns, rows))
        own = cv2.resize(np.maximum(found.confidence, UNJUDGED), (columns, rows))
        own.flat[own.argmax()] = found.confidence.max()  # which a resize may have flattened
        np.maximum(confidence[span], own, out=confidence[span])
        if found.partner is not None:
            partner[span] = found.partner + np.array([left, top]) * CELL
        for name, layer in found.layers.items():
            layers.setdefault(name, np.full(cells, np.nan, np.float32))[span] = cv2.resize(layer, (columns, rows))
    return Prediction(
        heatmap,
        confidence,
        {name: np.nan_to_num(layer, nan=np.nanmean(layer)) for name, layer in layers.items()},
        partner,
        findings=tuple(_moved(finding, box) for box, found in parts for finding in found.findings),
        notes=tuple(dict.fromkeys(note for _, found in parts for note in found.notes)),
    )


def placed_region(found: Prediction, box: Box, photo: Photo) -> Prediction:
    """`placed` for the area that a user picked, with a note that says so."""
    note = "Only the pixels of the area at ({}, {}), {}×{} in size, were analysed.".format(*box)
    return placed([(box, replace(found, notes=(note, *found.notes)))], photo)


def _moved(finding: Finding, origin: Box) -> Finding:
    def move(box: Box | None) -> Box | None:
        return box and (box[0] + origin[0], box[1] + origin[1], box[2], box[3])

    other = finding.other and replace(finding.other, box=move(finding.other.box))
    return replace(finding, box=move(finding.box), other=other)
