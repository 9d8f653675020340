"""Per-image metrics, in their plain forms: one fixed threshold, every pixel, no flipping."""

import numpy as np

from tamperlens.orientation import Box

THRESHOLD = 0.5


def auc(positives: np.ndarray, negatives: np.ndarray) -> float | None:
    """The chance that a positive outscores a negative, a tie counting half. None when a class is empty.

    Exact. Sorting each class's values, without their indices, is many times faster than ranking them together.
    """
    if not (positives.size and negatives.size):
        return None
    few, many = sorted((positives, negatives), key=np.size)
    values, counts = np.unique(few, return_counts=True)
    ordered = np.sort(many)
    twice_below = int(counts @ (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")))
    twice_pairs = 2 * few.size * many.size
    return (twice_below if few is positives else twice_pairs - twice_below) / twice_pairs


def overlap(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """F1, IoU, precision and recall of the edited class, for bool (H, W) masks. `truth` must not be blank."""
    hits, said, true = (int(np.count_nonzero(mask)) for mask in (found & truth, found, truth))
    return {
        "f1": 2 * hits / (said + true),
        "iou": hits / (said + true - hits),
        "precision": hits / said if said else 0.0,
        "recall": hits / true,
    }


def pixel_metrics(heatmap: np.ndarray, truth: np.ndarray) -> dict[str, float | None]:
    """`overlap` at the fixed threshold, and `auc`, for (H, W) probabilities."""
    return {**overlap(heatmap > THRESHOLD, truth), "auc": auc(heatmap[truth], heatmap[~truth])}


def box_iou(first: Box, second: Box) -> float:
    width, height = (
        max(0, min(first[i] + first[i + 2], second[i] + second[i + 2]) - max(first[i], second[i])) for i in (0, 1)
    )
    shared = width * height
    return shared / (first[2] * first[3] + second[2] * second[3] - shared) if shared else 0.0
