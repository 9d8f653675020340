"""Cuts a heat map into regions, and says what singles each one out."""

import cv2
import numpy as np

from tamperlens.detectors.prediction import Prediction, to_score
from tamperlens.detectors.text.predict import changed_words
from tamperlens.orientation import Box
from tamperlens.results import Region
from tamperlens.traces.cells import CELL
from tamperlens.traces.maps import TRACES

_MOST = 20


def find_regions(found: Prediction, least_score: float) -> tuple[np.ndarray, tuple[Region, ...]]:
    """The bool mask and its regions, surest first. The surest is kept whatever its score."""
    heatmap = found.heatmap
    hot = (heatmap >= min(0.5, 0.8 * heatmap.max())).view(np.uint8)
    outlines = sorted(cv2.findContours(hot, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    scored = [(_score(outline, found), outline) for outline in outlines[: -5 * _MOST - 1 : -1]]
    scored.sort(key=lambda pair: -pair[0])
    kept = scored[:1] + [pair for pair in scored[1:_MOST] if pair[0] > least_score]
    mask = cv2.fillPoly(np.zeros_like(hot), [outline for _, outline in kept], 1)
    mask &= hot
    return mask.view(bool), tuple(_describe(outline, score, found) for score, outline in kept)


def _cells(outline: np.ndarray, coarse: np.ndarray, found: Prediction) -> np.ndarray:
    """The region on the grid of a coarse map; never empty."""
    scale = np.divide(coarse.shape[1::-1], found.heatmap.shape[::-1])
    return cv2.fillPoly(np.zeros(coarse.shape[:2], np.uint8), [((outline + 0.5) * scale).astype(np.int32)], 1) > 0


def _score(outline: np.ndarray, found: Prediction) -> float:
    return to_score(found.confidence[_cells(outline, found.confidence, found)].max())


def _describe(outline: np.ndarray, score: float, found: Prediction) -> Region:
    if words := changed_words(found, _cells(outline, found.confidence, found)):
        return Region(words.box, score, words.clues)
    source = _source(outline, found)
    evidence = ["clone"] if source else []
    for name, trace in TRACES.items():
        layer = found.layers.get(name)
        if layer is not None and layer[_cells(outline, layer, found)].mean() > layer.mean() + trace.margin:
            evidence.append(name)
    return Region(cv2.boundingRect(outline), score, tuple(evidence) or ("appearance",), source)


def _source(outline: np.ndarray, found: Prediction) -> Box | None:
    """Where the region came from, if one transform carries a good part of it onto verified partners outside it.

    A symmetric thing matches itself, and so does a region that covers both sides of a copy.
    """
    if found.partner is None:
        return None
    inside = _cells(outline, found.partner, found)
    matched = inside & ~np.isnan(found.partner[..., 0])
    columns, rows = np.clip(found.partner[matched] // CELL, 0, np.subtract(inside.shape[::-1], 1)).astype(int).T
    matched[matched.nonzero()] = ~inside[rows, columns]
    needed = max(3, 0.3 * inside.sum())
    if matched.sum() < needed:
        return None
    centres = np.argwhere(matched)[:, ::-1] * np.float32(CELL) + (CELL - 1) / 2
    tolerance = max(4.0, max(found.heatmap.shape) / 150)
    affine, inliers = cv2.estimateAffine2D(np.float32(centres), found.partner[matched], ransacReprojThreshold=tolerance)
    if affine is None or inliers.sum() < needed or not np.isfinite(affine).all():  # partners in a line fix no transform
        return None
    moved = outline[:, 0] @ affine[:, :2].T + affine[:, 2]
    return cv2.boundingRect(np.clip(np.rint(moved), 0, np.subtract(found.heatmap.shape[::-1], 1)).astype(np.int32))
