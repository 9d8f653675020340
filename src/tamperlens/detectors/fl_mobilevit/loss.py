"""The weighted cross-entropy and the supervised contrastive loss (Eq. 9 and 11)."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

PAIRS_AT_ONCE = 2**23


def weighted_cross_entropy(logits: Tensor, share: Tensor, tampered_weight: float) -> Tensor:
    """The weighted mean over pixels, given each cell's logit and tampered share, 0..1."""
    logits, tampered, authentic = logits.float(), tampered_weight * share.float(), 1 - share.float()
    return (tampered * F.softplus(-logits) + authentic * F.softplus(logits)).sum() / (tampered + authentic).sum()


def contrastive_loss(embeddings: Tensor, tampered: Tensor, temperature: float, anchors: int | None = None) -> Tensor:
    """The mean of Eq. 9 over the cells of `embeddings`, (B, C, h, w), whose classes are `tampered`, bool (B, 1, h, w).

    A cell's positives are the other cells of its class in its image, and its negatives that image's remaining
    cells. It adds zero if it lacks either. With `anchors`, the mean is over that many cells, drawn uniformly,
    each still against every cell: an unbiased estimate.
    """
    labels = tampered.flatten(1)
    batch, count = labels.shape
    chosen = (torch.randperm(count)[:anchors] if anchors else torch.arange(count)).to(labels.device)
    with torch.autocast(embeddings.device.type, enabled=False):
        cells = embeddings.permute(0, 2, 3, 1).flatten(1, 2).float()
        cells = cells * (cells.square().sum(-1, keepdim=True) + 1e-12).rsqrt()
        chunks = chosen.split(max(1, PAIRS_AT_ONCE // (batch * count)))
        if len(chunks) == 1:
            total = _summed_over_anchors(cells, labels, chosen, temperature)
        else:  # The backward pass computes each chunk again, so that the N×N matrices are never held whole.
            sums = [
                checkpoint(_summed_over_anchors, cells, labels, chunk, temperature, use_reentrant=False)
                for chunk in chunks
            ]
            total = torch.stack(sums).sum()
    return total / (batch * len(chosen))


def _summed_over_anchors(cells: Tensor, labels: Tensor, anchors: Tensor, temperature: float) -> Tensor:
    similarity = (cells[:, anchors] / temperature) @ cells.mT
    alike = labels[:, anchors, None] == labels[:, None]
    # So far below any similarity that it adds nothing. Minus infinity would give NaN where a cell has no negative.
    absent = -1 / temperature - 40
    negatives = similarity.masked_fill(alike, absent).logsumexp(-1, keepdim=True)
    positive = alike & (anchors[:, None] != torch.arange(labels.shape[1], device=labels.device))
    # -log(exp(s) / (exp(s) + exp(n))) = softplus(n - s)
    terms = F.softplus(negatives - similarity) * positive
    return (terms.sum(-1) / positive.sum(-1).clamp_min(1)).sum()
