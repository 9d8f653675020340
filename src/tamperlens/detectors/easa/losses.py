"""EASA's two losses, and the edge label."""

from torch import Tensor
from torch.nn import functional


def mask_loss(logits: Tensor, mask: Tensor, positive_weight: float) -> Tensor:
    """Binary cross-entropy in which edited pixels count `positive_weight` times."""
    return functional.binary_cross_entropy_with_logits(
        logits.float(), mask, pos_weight=mask.new_tensor(positive_weight)
    )


def edge_label(mask: Tensor, grid: int, radius: int) -> Tensor:
    """(B, 1, h, w) in 0..1 to (B, 1, grid, grid): the band within `radius` of the mask's border, summing to 1.

    The picture's frame is no border. A mask without one gives zeros.
    """
    inside = (mask > 0.5).float()
    near_inside, near_outside = (
        functional.max_pool2d(side, 2 * radius + 1, 1, radius) for side in (inside, 1 - inside)
    )
    band = functional.adaptive_avg_pool2d(near_inside * near_outside, grid)
    return band / band.sum((2, 3), keepdim=True).clamp_min(1e-12)


def edge_loss(log_edges: Tensor, label: Tensor) -> Tensor:
    """KL(label ‖ edges), averaged over the batch. A label of zeros adds nothing."""
    return functional.kl_div(log_edges, label, reduction="batchmean")
