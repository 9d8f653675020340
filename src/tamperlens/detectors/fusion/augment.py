"""Changes to a batch of the head's inputs. They run on the training device, where they cost next to nothing."""

import torch
from torch import Tensor

from tamperlens.traces.clones.verification import CHANNELS, QUARTERS
from tamperlens.traces.jpeg import HISTORY
from tamperlens.traces.maps import span

Batch = dict[str, Tensor]


def turned(batch: Batch, channels: list[str], rows: bool, columns: bool, swap: bool) -> Batch:
    """Mirror the rows, mirror the columns, and swap the axes. Cached backbone features only change places."""

    def turn(grid: Tensor) -> Tensor:
        """(B, rows, columns, ...)."""
        grid = grid.flip([axis for axis, chosen in ((1, rows), (2, columns)) if chosen])
        return grid.transpose(1, 2) if swap else grid

    new = {name: turn(grid) for name, grid in batch.items() if name != "mask"}
    device, cells = batch["residual"].device, batch["partner"][:1]
    quarters = turn(torch.arange(4, device=device).view(1, 2, 2)).flatten()
    new["residual"] = new["residual"].unflatten(3, (4, 3))[:, :, :, quarters].flatten(3)
    order, sides = torch.arange(len(channels), device=device), span(channels, "clone", QUARTERS)
    order[sides] = order[sides][quarters]
    new["traces"] = new["traces"][..., order]
    new["partner"] = turn(torch.arange(cells.numel(), device=device).view_as(cells)).flatten().argsort()[new["partner"]]
    new["mask"] = turn(batch["mask"][:, 0])[:, None]
    return {name: grid.contiguous() for name, grid in new.items()}


def without(batch: Batch, channels: list[str], history: Tensor, clones: Tensor, partners: Tensor) -> Batch:
    """As if these clues had shown nothing, in the examples that each bool (B,) picks."""
    traces, partner = batch["traces"], batch["partner"]
    lost = {f"jpeg_history.{name}": history for name in HISTORY} | {f"clone.{name}": clones for name in CHANNELS}
    traces = traces * ~torch.stack([lost.get(name, history & False) for name in channels], 1)[:, None, None]
    alone = torch.arange(partner[0].numel(), device=partner.device).view_as(partner[0])
    return batch | {"traces": traces, "partner": torch.where((clones | partners).view(-1, 1, 1), alone, partner)}


def recoloured(view: Tensor) -> Tensor:
    """Other tones for each (B, H, W, 3) view, so that a tuned backbone does not know the training photos by heart."""
    view, lots = view.float(), torch.randn(len(view), 1, 1, 6, device=view.device)
    grey = view.mean(3, keepdim=True)
    saturation, contrast, brightness, tint = (
        (0.25 * lots[..., :1]).exp(),
        (0.12 * lots[..., 1:2]).exp(),
        lots[..., 2:3],
        lots[..., 3:],
    )
    return ((grey - 128 + saturation * (view - grey)) * contrast + 128 + 8 * brightness + 4 * tint).clamp(0, 255)
