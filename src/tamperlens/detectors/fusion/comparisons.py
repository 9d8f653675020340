"""The fusion head's comparisons between distant parts of a photo. Maps are (B, C, rows, columns)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamperlens.detectors.fusion.layers import resize
from tamperlens.traces.clones.verification import SUMMARY
from tamperlens.traces.maps import span


class MatchDifference(nn.Module):
    """A copy and its source look alike, so what tells them apart is the difference between their features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(width, width, bias=False), nn.ReLU(), nn.Linear(width, width, bias=False))

    def forward(self, cells: Tensor, partner: Tensor) -> Tensor:
        own = cells.permute(0, 2, 3, 1)
        starts = torch.arange(own.shape[0], device=own.device).view(-1, 1, 1) * (own.shape[1] * own.shape[2])
        counterpart = functional.embedding(partner + starts, own.flatten(0, 2))
        return cells + self.mix(own - counterpart).permute(0, 3, 1, 2)


class RegionContrast(nn.Module):
    """Measures each place against the most suspect part and against the innocent rest.

    An edit then fills out to its borders, and a stray spot that is unlike it fades.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(width, width // 2, bias=False)
        self.out = nn.Linear(width // 2 * 2, width, bias=False)

    def forward(self, grid: Tensor, suspicion: Tensor) -> Tensor:
        """`suspicion` is (B, 1, rows, columns) logits."""
        places, logits = self.embed(grid.permute(0, 2, 3, 1)), suspicion.flatten(2)
        weights = torch.cat([logits, functional.logsigmoid(-logits - 2)], 1).softmax(2)
        suspect, innocent = (weights @ places.flatten(1, 2))[:, :, None, None].unbind(1)
        return grid + self.out(torch.cat([places - suspect, places - innocent], 3).abs()).permute(0, 3, 1, 2)


class EdgeAwarePooling(nn.Module):
    """Pools over all that a place can reach without crossing a seam, since one answer must hold for all of that."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(width, 7, 1, bias=False)
        self.out = nn.Conv2d(8, width, 1, bias=False)

    def forward(self, cells: Tensor, suspicion: Tensor, seams: Tensor, size: list[int]) -> Tensor:
        """`suspicion` and `seams` are (B, 1, rows, columns) logits. It pools along rows and columns of `size`."""
        values = torch.cat([4 * suspicion.sigmoid(), self.embed(cells).float()], 1)
        values = functional.interpolate(values, size, mode="bilinear").permute(0, 2, 3, 1)
        crossed = [functional.softplus(seams).cumsum(axis) for axis in (3, 2)]
        across, down = (functional.interpolate(sums, size, mode="bilinear")[:, 0] for sums in crossed)
        reaches = [(-2 * (way[..., None] - way[:, :, None]).abs()).softmax(3) for way in (across, down.transpose(1, 2))]
        with torch.autocast(cells.device.type, enabled=False):
            for reach in 2 * reaches:
                values = (reach @ values).transpose(1, 2)
        return cells + self.out(resize(values.permute(0, 3, 1, 2), cells))


class MatchPooling(nn.Module):
    """Pools each side of a match, so that a seam anywhere around it settles which whole side is the copy."""

    def __init__(self, width: int, channels: list[str]) -> None:
        super().__init__()
        self.match, self.summary = span(channels, "clone", ["match"]), span(channels, "clone", SUMMARY)
        self.embed = nn.Linear(width, width // 4, bias=False)
        self.out = nn.Linear(width // 4, width, bias=False)

    def forward(self, grid: Tensor, traces: Tensor, partner: Tensor) -> Tensor:
        """A side is known by its match's summary, and by the direction in which its partners lie."""
        ones = torch.ones_like(partner[0], dtype=torch.float32)
        places = torch.stack([ones.cumsum(0), ones.cumsum(1)], 2)
        way = (functional.embedding(partner, places.flatten(0, 1)) - places).permute(0, 3, 1, 2)
        clone = traces.permute(0, 3, 1, 2).float()
        marks = torch.cat([way / (way.abs().sum(1, keepdim=True) + 1), 4 * clone[:, self.summary]], 1)
        marks = functional.interpolate(torch.cat([clone[:, self.match], marks], 1), grid.shape[2:], mode="nearest")
        matched, marks = marks[:, :1], marks[:, 1:].flatten(2)
        with torch.autocast(grid.device.type, enabled=False):
            nearness = 6 * marks.transpose(1, 2) @ marks - 3 * (marks * marks).sum(1, keepdim=True)
            weights = (nearness + 8 * matched.flatten(2)).softmax(2)
        pooled = self.out(weights @ self.embed(grid.flatten(2).transpose(1, 2)))
        return grid + matched.to(grid.dtype) * pooled.transpose(1, 2).reshape(grid.shape)
