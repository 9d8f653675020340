"""The two-stream network of Fig. 1."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tamperlens.detectors.fl_mobilevit.design import WIDTHS, Design
from tamperlens.detectors.fl_mobilevit.heads import Aspp, SegmentationHead
from tamperlens.detectors.fl_mobilevit.stream import Stream

LOW_STRIDE = 4


def srm_kernels() -> Tensor:
    """The three fixed high-pass filters, (3, 1, 5, 5)."""
    line = torch.tensor([1.0, -2, 1])
    square = torch.tensor(
        [[-1, 2, -2, 2, -1], [2, -6, 8, -6, 2], [-2, 8, -12, 8, -2], [2, -6, 8, -6, 2], [-1, 2, -2, 2, -1]]
    )
    kernels = F.pad(line[None] / 2, (1, 1, 2, 2)), F.pad(-torch.outer(line, line) / 4, (1, 1, 1, 1)), square / 12
    return torch.stack(kernels)[:, None]


class Srm(nn.Module):
    """An RGB image, (B, 3, H, W), to three noise residuals, each summed over the colours."""

    kernels: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("kernels", srm_kernels(), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        # A residual is about one grey level, which is what bfloat16 would round away.
        with torch.autocast(image.device.type, enabled=False):
            summed = F.pad(image.float().sum(1, keepdim=True), (2, 2, 2, 2), mode="reflect")
            residuals = F.conv2d(summed, self.kernels.float())
        return residuals.to(image.dtype).contiguous(memory_format=torch.channels_last)


class FlMobileVit(nn.Module):
    """RGB in 0..1, (B, 3, H, W) with sides divisible by 64, to logits, (B, 1, H/4, W/4)."""

    def __init__(self, design: Design, focused: bool = True, aspp: bool = True) -> None:
        super().__init__()
        stages = WIDTHS[design.backbone].stages
        self.low_channels = 2 * stages[2]
        self.high_channels = design.head_width if aspp else 2 * stages[-1]
        self.srm = Srm()
        self.rgb_stream = Stream(design, focused)
        self.noise_stream = Stream(design, focused)
        self.aspp = Aspp(2 * stages[-1], design.head_width) if aspp else nn.Identity()
        skip = self.low_channels if design.low_level_skip else None
        self.head = SegmentationHead(self.high_channels, design.head_width, skip)

    def levels(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Both streams' stride-4 maps side by side, and their fused last maps."""
        image = image.contiguous(memory_format=torch.channels_last)
        rgb_low, rgb_high = self.rgb_stream(image)
        noise_low, noise_high = self.noise_stream(self.srm(image))
        return torch.cat([rgb_low, noise_low], 1), self.aspp(torch.cat([rgb_high, noise_high], 1))

    def forward(self, image: Tensor) -> Tensor:
        return self.head(*self.levels(image))
