"""The fusion head. It works on three grids: the pixels, the traces' 8×8 cells, and the backbone's tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamperlens.traces.maps import CHANNELS


def _unit(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (size - stride) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _resize(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[2:], mode="bilinear")


class Dilated(nn.ModuleList):
    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__(_unit(width, width, dilation=dilation) for dilation in dilations)

    def forward(self, cells: Tensor) -> Tensor:
        for unit in self:
            cells = cells + unit(cells)
        return cells


class AgainstPartner(nn.Module):
    """A copy and its source look alike, so what tells them apart is the difference between their evidence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(width, width, bias=False), nn.ReLU(), nn.Linear(width, width, bias=False))

    def forward(self, cells: Tensor, partner: Tensor) -> Tensor:
        own = cells.permute(0, 2, 3, 1)
        starts = torch.arange(own.shape[0], device=own.device).view(-1, 1, 1) * (own.shape[1] * own.shape[2])
        twin = functional.embedding(partner + starts, own.flatten(0, 2))
        return cells + self.mix(own - twin).permute(0, 3, 1, 2)


class Attention(nn.Module):
    """Lets each token weigh its evidence against the rest of the photo, and share it with the rest of its object."""

    def __init__(self, width: int, heads: int = 2) -> None:
        super().__init__()
        self.heads = heads
        self.nearby = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, grid: Tensor) -> Tensor:
        grid = (grid + self.nearby(grid)).permute(0, 2, 3, 1)
        tokens = grid.flatten(1, 2)
        query, key, value = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # Spelt out, since the fused kernel trains at half this speed on a CPU.
        weights = (query * key.shape[-1] ** -0.5 @ key.transpose(2, 3)).softmax(3)
        tokens = tokens + self.out((weights @ value).transpose(1, 2).flatten(2))
        return (tokens + self.mlp(tokens)).reshape(grid.shape).permute(0, 3, 1, 2)


class FusionHead(nn.Module):
    def __init__(self, feature_width: int, width: int = 48, context_width: int = 128) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(12, 16, 3, padding=1), nn.ReLU(inplace=True), _unit(16, 32, 2, 2))
        self.deepen = _unit(32, 32, 2, 2)
        self.enter = _unit(32 + CHANNELS, width, 1)
        self.local = Dilated(width, (1, 2))
        self.first_comparison = AgainstPartner(width)
        self.tokens = nn.Linear(feature_width, context_width)
        self.lift = _unit(width, context_width, 1)
        self.context = nn.Sequential(Attention(context_width), Attention(context_width))
        self.lower = _unit(context_width, width, 1)
        self.fuse = Dilated(width, (1, 4))
        self.second_comparison = AgainstPartner(width)
        self.settle = Dilated(width, (2, 1))
        self.judge = nn.Conv2d(width, 2 + 16, 1)
        self.detail = nn.Conv2d(32, 16, 1)
        self.sharpen = nn.Sequential(nn.ReLU(), _unit(16, 16), nn.Conv2d(16, 4, 3, padding=1))
        nn.init.constant_(self.judge.get_parameter("bias")[:1], -2)

    def forward(self, grain: Tensor, traces: Tensor, partner: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Takes `runtime.fusion.inputs.head_inputs`, batched; all-zero `features` stand for none.

        Returns the logits (B, 1, H/2, W/2) that a pixel is edited, and the `evidence` logits (B, 1, H/8, W/8), whose
        peak says how sure the edit is.
        """
        cells, fine = self.encode(grain, traces, partner, features)
        judged = self.judge(cells)
        coarse, sureness, hints = judged[:, :1], judged[:, 1:2], judged[:, 2:]
        residual = functional.pixel_shuffle(self.sharpen(_resize(hints, fine) + self.detail(fine)), 2).float()
        evidence = functional.avg_pool2d((coarse + sureness).float(), 3, 1, 1, count_include_pad=False)
        return _resize(coarse.float(), residual) + residual, evidence

    def encode(self, grain: Tensor, traces: Tensor, partner: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The fused features of each cell, and the pixel stream's at a quarter of the size."""
        fine = self.stem(grain.permute(0, 3, 1, 2).float() / 127)
        cells = self.enter(torch.cat([self.deepen(fine), traces.permute(0, 3, 1, 2).to(fine.dtype)], 1))
        cells = self.first_comparison(self.local(cells), partner)
        tokens = self.tokens(features.to(fine.dtype)).permute(0, 3, 1, 2) / 64
        tokens = self.context(tokens + self.lift(_resize(functional.avg_pool2d(cells, 2, ceil_mode=True), tokens)))
        cells = self.fuse(cells + _resize(self.lower(tokens), cells))
        return self.settle(self.second_comparison(cells, partner)), fine
