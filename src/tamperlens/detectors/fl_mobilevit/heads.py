"""What follows the streams: ASPP, the segmentation head and the projection head."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tamperlens.detectors.fl_mobilevit.stream import convolution

ASPP_RATES = (6, 12, 18)


def resize(x: Tensor, size: tuple[int, ...]) -> Tensor:
    return x if x.shape[-2:] == size else F.interpolate(x, size, mode="bilinear")


class Aspp(nn.Module):
    """Atrous spatial pyramid pooling: a 1×1 branch, three dilated ones and the global mean."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([convolution(inputs, width, activation=nn.ReLU)])
        self.branches.extend(convolution(inputs, width, 3, dilation=rate, activation=nn.ReLU) for rate in ASPP_RATES)
        # No batch normalisation here: a batch of one photo would give it one value a channel.
        self.pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(inputs, width, 1), nn.ReLU())
        self.merge = convolution((len(self.branches) + 1) * width, width, activation=nn.ReLU)

    def forward(self, x: Tensor) -> Tensor:
        maps = [branch(x) for branch in self.branches]
        return self.merge(torch.cat([*maps, torch.zeros_like(maps[0]) + self.pooled(x)], 1))


class SegmentationHead(nn.Module):
    """DeepLab's: a 3×3 convolution, then a 1×1 classifier. With `skip` channels it joins the low-level map first."""

    def __init__(self, inputs: int, width: int, skip: int | None) -> None:
        super().__init__()
        self.skip = convolution(skip, width // 2, activation=nn.ReLU) if skip else None
        self.mix = convolution(inputs + (width // 2 if skip else 0), width, 3, activation=nn.ReLU)
        # One logit: the difference of the two that a two-class softmax would take.
        self.classifier = nn.Conv2d(width, 1, 1)

    def features(self, low: Tensor, high: Tensor) -> Tensor:
        if self.skip is not None:
            high = torch.cat([resize(high, low.shape[-2:]), self.skip(low)], 1)
        return self.mix(high)

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        return resize(self.classifier(self.features(low, high)), low.shape[-2:])


class ProjectionHead(nn.Sequential):
    """Conv-BatchNorm-Conv. Only the contrastive loss reads it."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(convolution(inputs, inputs, activation=nn.ReLU), nn.Conv2d(inputs, width, 1))
