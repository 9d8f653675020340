"""Scores a network during training, on its own output grid. `evaluate` gives the full-size figures."""

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor


def summed_scores(logits: Tensor, masks: Tensor) -> Tensor:
    """For (B, 1, h, w) each: the sums of per-photo F1 and AUC, and the count of photos that have both classes."""
    sums = torch.zeros(3)
    for scores, truth in zip(logits.flatten(1), masks.flatten(1) > 0.5, strict=True):
        if truth.any() and not truth.all():
            found = scores > 0
            f1 = 2 * (found & truth).sum() / (found.sum() + truth.sum())
            sums += torch.tensor([float(f1), float(roc_auc_score(truth, scores)), 1.0])
    return sums
