"""Runs every method on every data set, and sums the rows up into the JSON form of the results."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product
from typing import Any

from tamperlens import __version__
from tamperlens.datasets.dataset import Dataset
from tamperlens.errors import UsageError
from tamperlens.evaluation import intervals
from tamperlens.evaluation.degradations import Degradation
from tamperlens.evaluation.intervals import Estimate
from tamperlens.evaluation.methods import FolderMethod, Method
from tamperlens.evaluation.scoring import Row, score_samples
from tamperlens.results import Verdict
from tamperlens.runtime.calibration import DEFAULT_RATE, lowest_rate, rank

SCHEMA = 1
Progress = Callable[[Iterable[Any], int], Iterable[Any]]
_MARKED = 0.01  # of a heat map
SIZES = {"under 0.5%": 0.005, "0.5 to 2%": 0.02, "2 to 10%": 0.1, "10 to 30%": 0.3, "30% or more": math.inf}
"""Bands of the edit's share of the image, by their upper ends."""


def evaluate(
    datasets: Sequence[Dataset],
    methods: Sequence[Method],
    degradations: Sequence[Degradation] = (Degradation(),),
    workers: int | None = 1,
    progress: Progress = lambda items, total: items,
    rate: float = DEFAULT_RATE,
) -> dict[str, Any]:
    """`results` holds one entry for each data set, degradation and method, in that order."""
    if any(step.steps for step in degradations) and any(isinstance(one, FolderMethod) for one in methods):
        raise UsageError("Saved predictions cannot be degraded: the tool that made them would have to run again.")
    samples = [sample for dataset in datasets for sample in dataset.samples]
    stream = iter(list(progress(score_samples(samples, degradations, methods, workers), len(samples))))
    names = [dataset.name for dataset in datasets]
    tables = []  # for each data set, and each degradation and method, the rows
    for dataset in datasets:
        labels = [{"path": dataset.relative(s.image), "group": s.group, "kind": s.kind} for s in dataset.samples]
        columns = zip(*islice(stream, len(labels)), strict=True)
        tables.append([[label | row for label, row in zip(labels, column, strict=True)] for column in columns])
    thresholds = [_threshold(run, rate) for run in zip(*tables, strict=True)]
    results = []
    for dataset, table in zip(datasets, tables, strict=True):
        name = dataset.name if names.count(dataset.name) == 1 else f"{dataset.root.parent.name}/{dataset.name}"
        orphans = [dataset.relative(path) for path in dataset.orphans]
        for (degradation, method), rows, threshold in zip(
            product(degradations, methods), table, thresholds, strict=True
        ):
            heading = {
                "dataset": name,
                "layout": dataset.layout,
                "model": method.name,
                "degradation": str(degradation),
                "matched_threshold": threshold,
            }
            results.append(heading | summarise(rows, method, threshold) | {"orphans": orphans, "images": rows})
    models = {method.name: method.details for method in methods}
    return {"schema": SCHEMA, "version": __version__, "models": models, "results": results}


def _threshold(sets: Iterable[Sequence[Row]], rate: float) -> float | None:
    """The score that `rate` of the authentic images of all sets exceed; None if too few have one."""
    scores = sorted(_score(row) for rows in sets for row in _authentic(rows))
    if lowest_rate(len(scores)) > rate:
        return None
    return threshold if math.isfinite(threshold := scores[-rank(len(scores), rate)]) else None


def _authentic(rows: Sequence[Row]) -> list[Row]:
    """None if all of them failed, as when a tool was run on the forgeries alone."""
    authentic = [row for row in rows if not row["forged"]]
    return [] if all(row["error"] for row in authentic) else authentic


def _score(row: Row) -> float:
    """A failed image gets the worst one."""
    return row["score"] if row["error"] is None else -math.inf if row["forged"] else math.inf


def summarise(rows: Sequence[Row], method: Method, threshold: float | None) -> dict[str, Any]:
    """The figures of the whole set, of each kind of sample and of each size of region."""
    rows = sorted(rows, key=lambda row: row["path"])
    sizes = [None if row["area"] is None else next(n for n, end in SIZES.items() if row["area"] < end) for row in rows]
    kinds = [row["kind"] for row in rows]

    def by(labels: list[str | None], names: list[str]) -> dict[str, Any]:
        parts = {name: [row for row, label in zip(rows, labels, strict=True) if label == name] for name in names}
        return {name: _figures(part, method, threshold) for name, part in parts.items() if part}

    return _figures(rows, method, threshold) | {
        "by_kind": by(kinds, sorted({kind for kind in kinds if kind})),
        "by_size": by(sizes, list(SIZES)),
    }


def _figures(rows: Sequence[Row], method: Method, threshold: float | None) -> dict[str, Any]:
    """A figure that does not apply is None. A failed image counts as the wrong answer."""
    forged = [row for row in rows if row["forged"]]
    authentic = _authentic(rows)
    counts = {
        "forged": len(forged),
        "authentic": len(rows) - len(forged),
        "failed": sum(row["error"] is not None for row in rows),
        "mask_problems": sum(row["mask_problem"] is not None for row in rows),
    }

    def mean(key: str) -> Estimate | None:
        known = [row for row in forged if row[key] is not None]
        return intervals.mean([row[key] for row in known], [row["group"] for row in known])

    def share(part: list[Row], counted: Callable[[Row], bool]) -> Estimate | None:
        if not method.gives_verdicts:
            return None
        return intervals.share([counted(row) for row in part], [row["group"] for row in part])

    ranked = forged + authentic
    scores = list(map(_score, ranked))
    caught = [] if threshold is None else [_score(row) > threshold for row in forged]
    copies = [row for row in forged if row["source_iou"] is not None and method.gives_regions]
    metrics = {f"pixel_{key}": mean(key) for key in ("f1", "iou", "auc", "precision", "recall")} | {
        "reported_f1": mean("reported_f1") if method.gives_regions else None,
        "image_auc": intervals.image_auc(scores, [row["forged"] for row in ranked], [row["group"] for row in ranked]),
        "detection_rate": share(forged, lambda row: row["verdict"] == Verdict.TAMPERED),
        "matched_detection_rate": intervals.share(caught, [row["group"] for row in forged]),
        "false_alarm_rate": share(authentic, lambda row: row["verdict"] in (Verdict.TAMPERED, None)),
        "forged_inconclusive": share(forged, lambda row: row["verdict"] == Verdict.INCONCLUSIVE),
        "authentic_inconclusive": share(authentic, lambda row: row["verdict"] == Verdict.INCONCLUSIVE),
        "authentic_marked": share(authentic, lambda row: row["marked"] is None or row["marked"] > _MARKED),
        "source_found": share(copies, lambda row: row["source_iou"] >= 0.5),
    }
    return {"counts": counts, "metrics": metrics}
