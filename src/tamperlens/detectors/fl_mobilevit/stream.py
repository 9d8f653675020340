"""One feature extractor (Fig. 2): MV2 blocks, then FLatten MobileViT blocks."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from tamperlens.detectors.fl_mobilevit.attention import FocusedAttention, SoftmaxAttention
from tamperlens.detectors.fl_mobilevit.depthwise import FullPrecisionConv2d
from tamperlens.detectors.fl_mobilevit.design import WIDTHS, Design

HEADS = 4
DEPTHS = (2, 4, 3)
PATCH = 2

MakeAttention = Callable[[int, int], nn.Module]


def convolution(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    *,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
    activation: type[nn.Module] = nn.SiLU,
) -> nn.Sequential:
    """Convolution, batch normalisation and an activation."""
    kind = FullPrecisionConv2d if groups > 1 and max(stride, dilation) > 1 else nn.Conv2d
    layer = kind(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, groups, bias=False)
    return nn.Sequential(OrderedDict(convolution=layer, normalization=nn.BatchNorm2d(outputs), activation=activation()))


class InvertedResidual(nn.Module):
    """The MV2 block."""

    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        wide = inputs * expansion
        self.skips = stride == 1 and inputs == outputs
        self.expand = convolution(inputs, wide)
        self.depthwise = convolution(wide, wide, 3, stride=stride, dilation=dilation, groups=wide)
        self.reduce = convolution(wide, outputs, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        y = self.reduce(self.depthwise(self.expand(x)))
        return x + y if self.skips else y


class TransformerLayer(nn.Module):
    def __init__(self, width: int, attention: MakeAttention) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = attention(width, HEADS)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.attention(self.attention_norm(tokens))
        return tokens + self.mlp(self.mlp_norm(tokens))


class MobileVitBlock(nn.Module):
    """Local convolutions, a transformer across 2×2 patches, and a fusion with the input."""

    def __init__(self, channels: int, width: int, depth: int, attention: MakeAttention) -> None:
        super().__init__()
        self.local = convolution(channels, channels, 3)
        self.embed = nn.Conv2d(channels, width, 1, bias=False)
        self.transformer = nn.Sequential(*(TransformerLayer(width, attention) for _ in range(depth)))
        self.norm = nn.LayerNorm(width)
        self.project = convolution(width, channels)
        self.fusion = convolution(2 * channels, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        pixels = self.embed(self.local(x)).permute(0, 2, 3, 1)
        batch, height, width, channels = pixels.shape
        rows, columns = height // PATCH, width // PATCH
        # Pixels that hold the same place in their patches attend to each other: four sequences a photo.
        tokens = pixels.reshape(batch, rows, PATCH, columns, PATCH, channels).permute(0, 2, 4, 1, 3, 5)
        tokens = self.norm(self.transformer(tokens.flatten(0, 2)))
        pixels = tokens.unflatten(0, (batch, PATCH, PATCH)).permute(0, 3, 1, 4, 2, 5).reshape(pixels.shape)
        return self.fusion(torch.cat([x, self.project(pixels.permute(0, 3, 1, 2))], 1))


class Stream(nn.Module):
    """(B, 3, H, W), sides divisible by 64, to the low-level map (stride 4) and the high-level map."""

    def __init__(self, design: Design, focused: bool) -> None:
        super().__init__()
        channels, tokens, expansion = WIDTHS[design.backbone]
        attention: MakeAttention = (
            partial(FocusedAttention, power=design.focusing_power) if focused else SoftmaxAttention
        )
        self.stem = convolution(3, channels[0], 3, stride=2)
        self.early = nn.Sequential(
            InvertedResidual(channels[0], channels[1], expansion),
            InvertedResidual(channels[1], channels[2], expansion, stride=2),
            InvertedResidual(channels[2], channels[2], expansion),
            InvertedResidual(channels[2], channels[2], expansion),
        )
        self.late = nn.Sequential()
        for stage, full_stride in enumerate((8, 16, 32)):
            inputs, outputs = channels[stage + 2 : stage + 4]
            stride = 2 if full_stride <= design.output_stride else 1
            dilation = max(1, full_stride // design.output_stride // 2)
            entry = InvertedResidual(inputs, outputs, expansion, stride, dilation)
            block = MobileVitBlock(outputs, tokens[stage], DEPTHS[stage], attention)
            self.late.append(nn.Sequential(OrderedDict(entry=entry, block=block)))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        low = self.early(self.stem(image))
        return low, self.late(low)
