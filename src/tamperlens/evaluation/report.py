"""Runs every method on every data set, and gathers the JSON form of the results."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product
from typing import Any

from tamperlens import __version__
from tamperlens.datasets.dataset import Dataset
from tamperlens.errors import UsageError
from tamperlens.evaluation.degradations import Degradation
from tamperlens.evaluation.methods import FolderMethod, Method
from tamperlens.evaluation.scoring import score_samples
from tamperlens.evaluation.summary import summarise

SCHEMA = 1
Progress = Callable[[Iterable[Any], int], Iterable[Any]]


def evaluate(
    datasets: Sequence[Dataset],
    methods: Sequence[Method],
    degradations: Sequence[Degradation] = (Degradation(),),
    workers: int | None = 1,
    progress: Progress = lambda items, total: items,
) -> dict[str, Any]:
    """`results` holds one entry for each data set, degradation and method, in that order."""
    if any(step.steps for step in degradations) and any(isinstance(one, FolderMethod) for one in methods):
        raise UsageError("Saved predictions cannot be degraded: the tool that made them would have to run again.")
    samples = [sample for dataset in datasets for sample in dataset.samples]
    stream = iter(list(progress(score_samples(samples, degradations, methods, workers), len(samples))))
    names = [dataset.name for dataset in datasets]
    results = []
    for dataset in datasets:
        scored = list(islice(stream, len(dataset.samples)))
        labels = [{"path": dataset.relative(s.image), "group": s.group, "kind": s.kind} for s in dataset.samples]
        name = dataset.name if names.count(dataset.name) == 1 else f"{dataset.root.parent.name}/{dataset.name}"
        for column, (degradation, method) in enumerate(product(degradations, methods)):
            rows = [label | measured[column] for label, measured in zip(labels, scored, strict=True)]
            heading = {
                "dataset": name,
                "layout": dataset.layout,
                "model": method.name,
                "degradation": str(degradation),
            }
            orphans = [dataset.relative(path) for path in dataset.orphans]
            results.append(heading | summarise(rows, method) | {"orphans": orphans, "images": rows})
    models = {method.name: method.details for method in methods}
    return {"schema": SCHEMA, "version": __version__, "models": models, "results": results}
