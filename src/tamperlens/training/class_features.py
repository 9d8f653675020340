"""The features of tampered and untouched regions in two dimensions, as in FL-MobileViT's Fig. 4, for any task."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from torch.nn import functional as F
from torch.utils.data import default_collate

from tamperlens.errors import TamperlensError
from tamperlens.photo import Photo
from tamperlens.training.task import Task

FEWEST_PHOTOS = 3
Method = Literal["tsne", "pca"]


@dataclass(frozen=True, eq=False)
class ClassFeatures:
    """Each class's mean feature in each photo: (photos, C) twice."""

    untouched: np.ndarray
    tampered: np.ndarray


@torch.no_grad()
def class_features(task: Task, forgeries: Iterable[tuple[Photo, np.ndarray]]) -> ClassFeatures:
    """Takes photos with masks, as `Task.prepare` does, and leaves out those that lack a class."""
    means = []
    for photo, mask in forgeries:
        example = task.prepare(photo, mask)
        batch = default_collate([{name: np.array(array) for name, array in example.items()}])
        features = task.features(batch)[0].float()
        share = F.adaptive_avg_pool2d(batch["mask"].float(), (features.shape[1], features.shape[2])).flatten()
        weights = torch.stack([1 - share, share], 1)
        if weights.sum(0).min() > 1e-3:
            means.append((features.flatten(1) @ weights / weights.sum(0)).numpy())
    if len(means) < FEWEST_PHOTOS:
        raise TamperlensError(
            f"The plot needs {FEWEST_PHOTOS} forgeries that have tampered and untouched pixels, and found {len(means)}."
        )
    return ClassFeatures(*np.stack(means).transpose(2, 0, 1))


def in_two_dimensions(features: ClassFeatures, method: Method, seed: int = 0) -> ClassFeatures:
    """Both classes under one projection, which never sees the labels."""
    points = np.concatenate([features.untouched, features.tampered])
    if not np.isfinite(points).all() or not np.ptp(points, axis=0).any():
        raise TamperlensError("The model's features are all alike, or not finite: there is nothing to plot.")
    points = np.pad(points, ((0, 0), (0, max(0, 2 - points.shape[1]))))
    perplexity = min(30, (len(points) - 1) / 3)
    state = np.random.RandomState(np.random.MT19937(seed))
    reducer = PCA(2, random_state=state) if method == "pca" else TSNE(perplexity=perplexity, random_state=state)
    return ClassFeatures(*np.split(reducer.fit_transform(points), 2))


def draw(panels: Mapping[str, ClassFeatures], caption: str) -> Figure:
    """One panel a model, by its title, from two-dimensional features."""
    figure = Figure(figsize=(4.5 * len(panels), 4.8), dpi=150, layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, points) in zip(row, panels.items(), strict=True):
        axes.scatter(*points.untouched.T, s=14, c="#0072b2", marker="o", alpha=0.7, label="untouched")
        axes.scatter(*points.tampered.T, s=14, c="#d55e00", marker="^", alpha=0.7, label="tampered")
        axes.set_title(title, parse_math=False)
        axes.set(xticks=[], yticks=[])
    row[0].legend()
    figure.supxlabel(caption, fontsize="small", parse_math=False)
    return figure
