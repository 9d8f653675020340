"""A very small network that looks over a large photo, so that the head need only look where it points."""

import torch
from torch import Tensor, nn

from tamperlens.detectors.fusion.layers import Dilated, unit


class Scout(nn.Module):
    def __init__(self, channels: int, width: int = 16) -> None:
        super().__init__()
        self.stem = nn.Sequential(unit(4, width, 2, 2), unit(width, width, 2, 2))
        self.cells = nn.Sequential(
            unit(width + channels, width, 1), Dilated(width, (1, 2, 4, 1)), nn.Conv2d(width, 1, 1)
        )

    def forward(self, green: Tensor, planes: Tensor) -> Tensor:
        """Takes `inputs.scout_inputs`, batched, and gives the logit (B, 1, rows, columns) that each cell is edited."""
        return self.cells(torch.cat([self.stem(green.float() / 127), planes], 1)).float()
