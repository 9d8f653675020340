"""The fusion head. It works on three grids: the pixels, the traces' 8×8 cells, and the backbone's tokens.

A coarse stage scores each place by its own clues. A refinement then weighs that against the photo as a whole.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamperlens.detectors.fusion.comparisons import EdgeAwarePooling, MatchDifference, MatchPooling, RegionContrast
from tamperlens.detectors.fusion.layers import Attention, Dilated, resize, to_tokens, unit


class Coarse(NamedTuple):
    cells: Tensor
    tokens: Tensor
    fine: Tensor
    """The pixel stream's features, at a quarter of the photo's size."""
    suspicion: Tensor
    """The logit that each cell is edited."""
    seams: Tensor
    """The logit that an edit's border crosses it."""


class Refinement(nn.Module):
    def __init__(self, channels: list[str], width: int, context_width: int) -> None:
        super().__init__()
        self.within = EdgeAwarePooling(width)
        self.lift = unit(width + 1, context_width, 1)
        self.side = MatchPooling(context_width, channels)
        self.tokens_against = RegionContrast(context_width)
        self.context = nn.Sequential(Attention(context_width), Attention(context_width))
        self.lower = unit(context_width, width, 1)
        self.cells_against = RegionContrast(width)
        self.comparison = MatchDifference(width)
        self.settle = Dilated(width, (2, 1))

    def forward(self, coarse: Coarse, traces: Tensor, partner: Tensor) -> Tensor:
        """Each cell's final features."""
        tokens, suspicion = coarse.tokens, coarse.suspicion.detach()
        cells = self.within(coarse.cells, suspicion, coarse.seams, [2 * side for side in tokens.shape[2:]])
        seen = to_tokens(torch.cat([cells, suspicion.sigmoid().to(cells.dtype)], 1), tokens)
        tokens = self.side(tokens + self.lift(seen), traces, partner)
        tokens = self.context(self.tokens_against(tokens, to_tokens(suspicion, tokens)))
        cells = self.cells_against(cells, suspicion) + resize(self.lower(tokens), cells)
        return self.settle(self.comparison(cells, partner))


class FusionHead(nn.Module):
    def __init__(
        self, channels: list[str], feature_width: int, width: int, context_width: int, pixel_depth: int
    ) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(12, 16, 3, padding=1), nn.ReLU(inplace=True), unit(16, 32, 2, 2))
        self.at_half = Dilated(16, (1,) * (pixel_depth // 3))
        self.at_quarter = Dilated(32, (1,) * (pixel_depth - pixel_depth // 3))
        self.deepen = unit(32, 32, 2, 2)
        self.enter = unit(32 + len(channels), width, 1)
        self.local = Dilated(width, (1, 2))
        self.first_comparison = MatchDifference(width)
        self.early = nn.Sequential(unit(width, 16), nn.Conv2d(16, 1, 1)) if pixel_depth else None
        self.tokens = nn.Linear(feature_width, context_width)
        self.lift = unit(width, context_width, 1)
        self.context = nn.Sequential(Attention(context_width), Attention(context_width))
        self.lower = unit(context_width, width, 1)
        self.fuse = Dilated(width, (1, 4))
        self.second_comparison = MatchDifference(width)
        self.settle = Dilated(width, (2, 1))
        # Stored weights know the coarse classifier as `draft`, and the refinement as `review`.
        self.draft = nn.Conv2d(width, 1, 1)
        self.seams = nn.Sequential(unit(width, 16), nn.Conv2d(16, 1, 1))
        self.review = Refinement(channels, width, context_width)
        self.judge = nn.Conv2d(width, 2 + 16, 1)
        self.detail = nn.Conv2d(32, 16, 1)
        self.sharpen = nn.Sequential(nn.ReLU(), unit(16, 16), nn.Conv2d(16, 4, 3, padding=1))
        for layer, prior in ((self.draft, -2), (self.judge, -2), (self.seams[1], -4)):
            nn.init.constant_(layer.get_parameter("bias")[:1], prior)
        for layer in (*self.at_half, *self.at_quarter):  # nearly nothing, since a ReLU at 0 passes no gradient
            nn.init.constant_(layer.get_parameter("1.weight"), 0.01)

    def encode(self, residual: Tensor, traces: Tensor, partner: Tensor) -> tuple[Tensor, Tensor]:
        """What the pixels and traces show by themselves: features on the cells, and at a quarter of the size."""
        half = self.stem[:2](residual.permute(0, 3, 1, 2).float() / 127)
        fine = self.at_quarter(self.stem[2](self.at_half(half)))
        cells = self.enter(torch.cat([self.deepen(fine), traces.permute(0, 3, 1, 2).to(fine.dtype)], 1))
        return self.first_comparison(self.local(cells), partner), fine

    def forward(self, residual: Tensor, traces: Tensor, partner: Tensor, features: Tensor) -> Coarse:
        """Takes `inputs.head_inputs`, batched; all-zero `features` stand for none."""
        return self.fused(*self.encode(residual, traces, partner), partner, features)

    def fused(self, cells: Tensor, fine: Tensor, partner: Tensor, features: Tensor) -> Coarse:
        tokens = self.tokens(features.to(fine.dtype)).permute(0, 3, 1, 2) / 64
        tokens = self.context(tokens + self.lift(to_tokens(cells, tokens)))
        cells = self.fuse(cells + resize(self.lower(tokens), cells))
        cells = self.settle(self.second_comparison(cells, partner))
        return Coarse(cells, tokens, fine, self.draft(cells).float(), self.seams(cells).float())

    def conclude(self, coarse: Coarse, traces: Tensor, partner: Tensor) -> tuple[Tensor, Tensor]:
        """The logits (B, 1, H/2, W/2) that a pixel is edited, and the `confidence` logits (B, 1, H/8, W/8), whose peak
        says how sure the edit is.
        """
        judged, fine = self.judge(self.review(coarse, traces, partner)), coarse.fine
        rough, sureness, hints = judged[:, :1], judged[:, 1:2], judged[:, 2:]
        sharp = functional.pixel_shuffle(self.sharpen(resize(hints, fine) + self.detail(fine)), 2).float()
        confidence = functional.avg_pool2d((rough + sureness).float(), 3, 1, 1, count_include_pad=False)
        return resize(rough.float(), sharp) + sharp, confidence


class Conclusion(nn.Module):
    """`FusionHead.conclude` as a graph of its own, so that screening a large photo can stop at the coarse stage."""

    def __init__(self, head: FusionHead) -> None:
        super().__init__()
        self.head = head

    def forward(
        self,
        cells: Tensor,
        tokens: Tensor,
        fine: Tensor,
        suspicion: Tensor,
        seams: Tensor,
        traces: Tensor,
        partner: Tensor,
    ) -> tuple[Tensor, Tensor]:
        return self.head.conclude(Coarse(cells, tokens, fine, suspicion, seams), traces, partner)
