"""The fusion head. It works on three grids: the pixels, the traces' 8×8 cells, and the backbone's tokens.

It drafts an opinion from each place's own evidence, and then reviews that draft against the photo as a whole.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamperlens.detectors.fusion.comparisons import EdgeAwarePooling, MatchDifference, MatchPooling, RegionContrast
from tamperlens.detectors.fusion.layers import Attention, Dilated, resize, to_tokens, unit
from tamperlens.traces.maps import CHANNELS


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
    def __init__(self, width: int, context_width: int) -> None:
        super().__init__()
        self.within = EdgeAwarePooling(width)
        self.lift = unit(width + 1, context_width, 1)
        self.side = MatchPooling(context_width)
        self.tokens_against = RegionContrast(context_width)
        self.context = nn.Sequential(Attention(context_width), Attention(context_width))
        self.lower = unit(context_width, width, 1)
        self.cells_against = RegionContrast(width)
        self.comparison = MatchDifference(width)
        self.settle = Dilated(width, (2, 1))

    def forward(self, draft: Coarse, traces: Tensor, partner: Tensor) -> Tensor:
        """Each cell's final features."""
        tokens, suspicion = draft.tokens, draft.suspicion.detach()
        cells = self.within(draft.cells, suspicion, draft.seams, [2 * side for side in tokens.shape[2:]])
        seen = to_tokens(torch.cat([cells, suspicion.sigmoid().to(cells.dtype)], 1), tokens)
        tokens = self.side(tokens + self.lift(seen), traces, partner)
        tokens = self.context(self.tokens_against(tokens, to_tokens(suspicion, tokens)))
        cells = self.cells_against(cells, suspicion) + resize(self.lower(tokens), cells)
        return self.settle(self.comparison(cells, partner))


class FusionHead(nn.Module):
    def __init__(self, feature_width: int, width: int = 48, context_width: int = 128) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(12, 16, 3, padding=1), nn.ReLU(inplace=True), unit(16, 32, 2, 2))
        self.deepen = unit(32, 32, 2, 2)
        self.enter = unit(32 + CHANNELS, width, 1)
        self.local = Dilated(width, (1, 2))
        self.first_comparison = MatchDifference(width)
        self.tokens = nn.Linear(feature_width, context_width)
        self.lift = unit(width, context_width, 1)
        self.context = nn.Sequential(Attention(context_width), Attention(context_width))
        self.lower = unit(context_width, width, 1)
        self.fuse = Dilated(width, (1, 4))
        self.second_comparison = MatchDifference(width)
        self.settle = Dilated(width, (2, 1))
        self.draft = nn.Conv2d(width, 1, 1)
        self.seams = nn.Sequential(unit(width, 16), nn.Conv2d(16, 1, 1))
        self.review = Refinement(width, context_width)
        self.judge = nn.Conv2d(width, 2 + 16, 1)
        self.detail = nn.Conv2d(32, 16, 1)
        self.sharpen = nn.Sequential(nn.ReLU(), unit(16, 16), nn.Conv2d(16, 4, 3, padding=1))
        for layer, prior in ((self.draft, -2), (self.judge, -2), (self.seams[1], -4)):
            nn.init.constant_(layer.get_parameter("bias")[:1], prior)

    def forward(self, grain: Tensor, traces: Tensor, partner: Tensor, features: Tensor) -> Coarse:
        """Takes `detectors.fusion.inputs.head_inputs`, batched; all-zero `features` stand for none."""
        fine = self.stem(grain.permute(0, 3, 1, 2).float() / 127)
        cells = self.enter(torch.cat([self.deepen(fine), traces.permute(0, 3, 1, 2).to(fine.dtype)], 1))
        cells = self.first_comparison(self.local(cells), partner)
        tokens = self.tokens(features.to(fine.dtype)).permute(0, 3, 1, 2) / 64
        tokens = self.context(tokens + self.lift(to_tokens(cells, tokens)))
        cells = self.fuse(cells + resize(self.lower(tokens), cells))
        cells = self.settle(self.second_comparison(cells, partner))
        return Coarse(cells, tokens, fine, self.draft(cells).float(), self.seams(cells).float())

    def conclude(self, draft: Coarse, traces: Tensor, partner: Tensor) -> tuple[Tensor, Tensor]:
        """The logits (B, 1, H/2, W/2) that a pixel is edited, and the `evidence` logits (B, 1, H/8, W/8), whose peak
        says how sure the edit is.
        """
        judged, fine = self.judge(self.review(draft, traces, partner)), draft.fine
        coarse, sureness, hints = judged[:, :1], judged[:, 1:2], judged[:, 2:]
        residual = functional.pixel_shuffle(self.sharpen(resize(hints, fine) + self.detail(fine)), 2).float()
        evidence = functional.avg_pool2d((coarse + sureness).float(), 3, 1, 1, count_include_pad=False)
        return resize(coarse.float(), residual) + residual, evidence


class Conclusion(nn.Module):
    """`FusionHead.conclude` as a graph of its own, so that scouting a large photo can stop at the draft."""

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
