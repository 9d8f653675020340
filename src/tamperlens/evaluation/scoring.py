"""Scores each image on its own, so that order, company and worker count cannot matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np

from tamperlens.datasets.dataset import Dataset
from tamperlens.datasets.masks import read_mask
from tamperlens.datasets.sample import Sample
from tamperlens.errors import TamperlensError, UsageError, named_memory_errors
from tamperlens.evaluation.degradations import Degradation
from tamperlens.evaluation.methods import Answer, Method
from tamperlens.evaluation.metrics import THRESHOLD, box_iou, overlap, pixel_metrics
from tamperlens.orientation import Box
from tamperlens.parallel import cores, map_in_processes
from tamperlens.photo import Photo, load_photo

Row = dict[str, Any]

_MEASURES = (
    "score",
    "verdict",
    "f1",
    "iou",
    "precision",
    "recall",
    "auc",
    "reported_f1",
    "source_iou",
    "marked",
    "note",
    "error",
)


@dataclass(frozen=True, eq=False)
class Truth:
    forged: bool
    mask: np.ndarray | None = None
    """bool (H, W), never blank. None for an authentic photo, and where `problem` says why."""
    source: Box | None = None
    problem: str | None = None


def read_truth(sample: Sample, photo: Photo) -> Truth:
    if not sample.forged:
        return Truth(False)
    try:
        mask = Dataset.load_mask(sample, photo)
    except TamperlensError as error:
        return Truth(True, problem=str(error))
    if not mask.any():
        return Truth(True, problem="The forgery's mask is blank.") if sample.labelled else Truth(False)
    try:
        source = read_mask(sample.source_mask, sample.mask_colour, photo) if sample.source_mask else None
    except TamperlensError as error:
        return Truth(True, mask, problem=str(error))
    return Truth(True, mask, cv2.boundingRect(source.view(np.uint8)) if source is not None and source.any() else None)


def at_size(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An (h, w) map brought to the truth's size. The truth itself is never resampled."""
    if values.shape == shape[:2]:
        return values
    return cv2.resize(values.astype(np.float32), (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def score_samples(
    samples: Sequence[Sample], degradations: Sequence[Degradation], methods: Sequence[Method], workers: int | None
) -> Iterator[list[Row]]:
    """For each sample in order, a row for each degradation and, within it, each method."""
    failed = partial(_all_failed, len(degradations) * len(methods))
    workers = min(workers or cores(), len(samples))
    return map_in_processes(partial(score_sample, degradations, methods), samples, workers, on_crash=failed)


def score_sample(degradations: Sequence[Degradation], methods: Sequence[Method], sample: Sample) -> list[Row]:
    try:
        photo = load_photo(sample.image)
    except TamperlensError as error:
        return _all_failed(len(degradations) * len(methods), sample, error)
    truth = read_truth(sample, photo)
    rows = []
    for degradation in degradations:
        seen = None
        for method in methods:
            try:
                with named_memory_errors():
                    seen = seen or degradation.apply(photo)
                    rows.append(_measure(truth, method.answer(sample, seen), degradation))
            except UsageError:
                raise
            except TamperlensError as error:
                rows.append(_failure(truth, sample, error))
    return rows


def _all_failed(count: int, sample: Sample, error: TamperlensError) -> list[Row]:
    return [_failure(Truth(sample.forged), sample, error)] * count


def _blank_row(truth: Truth) -> Row:
    area = None if truth.mask is None else int(np.count_nonzero(truth.mask)) / truth.mask.size
    return {"forged": truth.forged, "area": area, "mask_problem": truth.problem} | dict.fromkeys(_MEASURES)


def _measure(truth: Truth, answer: Answer, degradation: Degradation) -> Row:
    row = _blank_row(truth) | {"score": float(answer.score), "verdict": answer.verdict, "note": answer.note}
    row["marked"] = np.count_nonzero(answer.heatmap > THRESHOLD) / answer.heatmap.size
    if truth.mask is None:
        return row
    row |= pixel_metrics(at_size(degradation.turned_back(answer.heatmap), truth.mask.shape), truth.mask)
    if answer.mask is not None:
        row["reported_f1"] = overlap(
            at_size(degradation.turned_back(answer.mask), truth.mask.shape) > THRESHOLD, truth.mask
        )["f1"]
    if truth.source and answer.source_boxes is not None and "turn" not in dict(degradation.steps):
        down, across = np.divide(answer.heatmap.shape, truth.mask.shape)
        x, y, width, height = truth.source
        source = round(x * across), round(y * down), round(width * across), round(height * down)
        row["source_iou"] = max((box_iou(box, source) for box in answer.source_boxes), default=0.0)
    return row


def _failure(truth: Truth, sample: Sample, error: TamperlensError) -> Row:
    """A forgery with no answer scores 0 on everything, rather than leaving the means."""
    row = _blank_row(truth) | {"error": str(error)}
    if truth.mask is not None or (truth.forged and sample.mask and not truth.problem):
        row |= dict.fromkeys(("f1", "iou", "precision", "recall", "auc", "reported_f1"), 0.0)
        row["source_iou"] = 0.0 if sample.source_mask and not truth.problem else None
    return row
