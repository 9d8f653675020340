"""Scores a network during training, on its own output grid. `evaluate` gives the full-size figures."""

import torch
from torch import Tensor

from tamperlens.evaluation.metrics import auc, overlap


def summed_scores(logits: Tensor, masks: Tensor) -> Tensor:
    """For (B, 1, h, w) each: the sums of per-photo F1 and AUC, and the count of photos that have both classes."""
    sums = torch.zeros(3)
    for scores, truth in zip(logits.numpy(), masks.numpy() > 0.5, strict=True):
        if (area := auc(scores[truth], scores[~truth])) is not None:
            sums += torch.tensor([overlap(scores > 0, truth)["f1"], area, 1.0])
    return sums
