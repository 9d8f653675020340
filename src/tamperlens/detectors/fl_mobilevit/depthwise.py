"""A depthwise convolution that mixed precision leaves alone."""

import torch
from torch import Tensor, nn


class FullPrecisionConv2d(nn.Conv2d):
    """On a CPU, strided and 5×5 depthwise convolutions train two to five times slower in bfloat16 than in float32.

    A dilated one gets wrong gradients there.
    """

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.to(self.weight.dtype)).to(x.dtype)
