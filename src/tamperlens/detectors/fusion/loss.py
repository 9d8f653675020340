"""The fusion head's losses."""

import torch
from torch import Tensor
from torch.nn import functional

from tamperlens.detectors.fusion.network import Coarse


def scout_loss(logits: Tensor, mask: Tensor) -> Tensor:
    """The scout looks for small edits, so the cells of a large one count less."""
    cells = functional.avg_pool2d(mask, 4)
    weight = (1 + 2 * cells) / (1 + 6 * cells * cells.mean((1, 2, 3), keepdim=True))
    return functional.binary_cross_entropy_with_logits(logits, cells, weight=weight)


def fusion_losses(
    logits: Tensor, confidence: Tensor, coarse: Coarse, mask: Tensor, border_weight: float, edit_weight: float
) -> dict[str, Tensor]:
    """`logits` and `mask` are (B, 1, h, w); `confidence` is a quarter of that size."""
    cells = functional.avg_pool2d(mask, 4)
    # Supervising edges, as EASA does: cells that the mask's border crosses are learnt as seams, and count more.
    around = functional.avg_pool2d(mask, 6, 4, 1, count_include_pad=False)
    border = ((around > 0) & (around < 1)).float()
    seams = functional.binary_cross_entropy_with_logits(coarse.seams, border, weight=1 + 2 * border)
    weight = (1 + border_weight * functional.interpolate(border, scale_factor=4)) * (1 + (edit_weight - 1) * mask)
    pixel = functional.binary_cross_entropy_with_logits(logits, mask, weight=weight)
    on_cells = functional.binary_cross_entropy_with_logits(
        coarse.suspicion, cells, weight=1 + (edit_weight - 1) * cells
    )

    heat, area = logits.sigmoid(), mask.sum((1, 2, 3))
    forged = (area > 0).float()
    dice = 1 - 2 * (heat * mask).sum((1, 2, 3)) / (heat.sum((1, 2, 3)) + area + 1)

    # The score is the peak of the confidence: it must be high somewhere inside an edit, and low all over an untouched
    # photo. Accusing one is the worse fault, and they are the fewer, so they weigh more.
    inside = torch.where(cells >= 0.5 * cells.amax((1, 2, 3), keepdim=True), confidence, -30).amax((1, 2, 3))
    photo = functional.binary_cross_entropy_with_logits(inside, forged, weight=4 - 3 * forged)
    apart = functional.max_pool2d(cells, 7, 1, 3) == 0
    stray = functional.softplus(torch.where(apart, confidence, -30).amax((1, 2, 3)))
    return {
        "pixel": 2 * pixel,
        "coarse": 0.5 * on_cells,
        "seams": seams,
        "dice": (dice * forged).mean(),
        "photo": 0.2 * photo + 0.05 * (stray * forged).mean(),
    }
