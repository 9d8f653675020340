"""DINOv2 (Oquab et al. 2023) as a map of features from up to four depths, with low-rank adapters (Hu et al. 2022).

Each kind of weight is held as one stack over all layers, so that the adapters merge in four products a step.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tamperlens.errors import UsageError


class Adapted(nn.Module):
    """One frozen linear map for each layer, a trained update of the given rank, and a frozen gain on each output."""

    weight: Tensor
    bias: Tensor
    gain: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, gain: Tensor, rank: int) -> None:
        super().__init__()
        for name, tensor in (("weight", weight), ("bias", bias), ("gain", gain)):
            self.register_buffer(name, tensor, persistent=False)
        layers, outputs, inputs = weight.shape
        self.down = nn.Parameter(torch.randn(layers, rank, inputs) / math.sqrt(3 * inputs))
        self.up = nn.Parameter(torch.zeros(layers, outputs, rank))

    def forward(self) -> list[tuple[Tensor, Tensor]]:
        weight = (self.weight + self.up @ self.down) * self.gain[..., None]
        if self.training:
            _round(weight, weight.detach().abs().amax(2, keepdim=True) / 64)
        return list(zip(weight.unbind(), (self.bias * self.gain).unbind(), strict=True))


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor
    first: Tensor
    positions: Tensor

    def __init__(self, source: str, rank: int = 0, depths: int = 4) -> None:
        """`source` is a hub name or a folder, in the transformers format. `depths` of its four quarters run."""
        from transformers import Dinov2Model  # slow to import

        super().__init__()
        try:
            vit: Any = Dinov2Model.from_pretrained(source).requires_grad_(False)
        except OSError as error:
            raise UsageError(f"The backbone {source} cannot be loaded: {error}") from error
        if vit.config.use_swiglu_ffn:
            raise UsageError(f"The backbone {source} is too large: choose DINOv2's small, base or large.")
        self.quarter = len(vit.encoder.layer) // 4
        layers, table = vit.encoder.layer[: depths * self.quarter], vit.embeddings.position_embeddings
        side, self.heads = math.isqrt(table.shape[1] - 1), vit.config.num_attention_heads
        for name, tensor in {
            "mean": torch.tensor([123.675, 116.28, 103.53]).view(3, 1, 1),
            "std": torch.tensor([58.395, 57.12, 57.375]).view(3, 1, 1),
            "first": vit.embeddings.cls_token + table[:, :1],
            "positions": table[:, 1:].transpose(1, 2).reshape(1, -1, side, side).contiguous(),
        }.items():
            self.register_buffer(name, tensor, persistent=False)
        self.patches = vit.embeddings.patch_embeddings.projection.requires_grad_(rank > 0)
        self.norms = nn.ModuleList(nn.ModuleList([layer.norm1, layer.norm2]) for layer in layers)
        self.last_norm = vit.layernorm
        linears = [[each for each in layer.modules() if isinstance(each, nn.Linear)] for layer in layers]
        self.maps = nn.ModuleList(
            _stacked((each[part] for each in linears), gains, rank)
            for part, gains in (
                (slice(0, 3), None),  # query, key and value
                (slice(3, 4), [layer.layer_scale1.lambda1 for layer in layers]),
                (slice(4, 5), None),
                (slice(5, 6), [layer.layer_scale2.lambda1 for layer in layers]),
            )
        )

    def forward(self, view: Tensor) -> Tensor:
        """(B, 3, 14 h, 14 w) in 0..255 to (B, h, w, depths × width) in −127..127, so that int8 can hold it."""
        with torch.autocast(view.device.type, enabled=False):  # bfloat16 would round faint noise away
            patches = self.patches((view - self.mean) / self.std)
        rows, columns = patches.shape[2:]
        patches = patches + functional.interpolate(self.positions, (rows, columns), mode="bilinear")
        tokens = torch.cat([self.first.expand(view.shape[0], -1, -1), patches.flatten(2).transpose(1, 2)], 1)
        kept = []
        for depth, (norms, qkv, out, widen, narrow) in enumerate(
            zip(self.norms, *(m() for m in self.maps), strict=True), 1
        ):
            heads = functional.linear(norms[0](tokens), *qkv).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            attended = _attend(*heads.unbind())
            tokens = tokens + functional.linear(attended.transpose(1, 2).flatten(2), *out)
            hidden = functional.gelu(functional.linear(self._as_int8(norms[1](tokens)), *widen))
            tokens = tokens + functional.linear(self._as_int8(hidden), *narrow)
            if depth % self.quarter == 0:
                kept.append(self.last_norm(tokens[:, 1:]))
        return (127 * torch.tanh(torch.cat(kept, 2) / 6)).unflatten(1, (rows, columns))

    def _as_int8(self, tokens: Tensor) -> Tensor:
        """Training meets the rounding of the graph that ships, where it is coarsest."""
        if self.training:
            low, high = tokens.detach().flatten(1).aminmax(dim=1)
            _round(tokens, (high - low).view(-1, 1, 1) / 255)
        return tokens

    @torch.no_grad()
    def merge(self) -> None:
        """Fold the adapters into plain weights, for export."""
        self.maps = nn.ModuleList(_Merged(adapted()) for adapted in self.maps)


class _Merged(nn.Module):
    def __init__(self, maps: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self.weights, self.biases = (
            nn.ParameterList(each.clone() for each in kind) for kind in zip(*maps, strict=True)
        )

    def forward(self) -> list[tuple[Tensor, Tensor]]:
        return list(zip(self.weights, self.biases, strict=True))


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if torch.compiler.is_exporting():  # the exporter's own form has guards that cost a fifth of the backbone's time
        return (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
    return functional.scaled_dot_product_attention(query, key, value)


def _round(values: Tensor, step: Tensor) -> None:
    """In place and unseen by autograd, so that gradients pass straight through."""
    step = step.clamp_min(1e-12)
    values.detach().div_(step).round_().mul_(step)


def _stacked(layers: Iterable[list[nn.Linear]], gains: list[Tensor] | None, rank: int) -> Adapted:
    joined = [
        [torch.cat([each.get_parameter(name) for each in parts]) for name in ("weight", "bias")] for parts in layers
    ]
    weight, bias = map(torch.stack, zip(*joined, strict=True))
    return Adapted(weight, bias, torch.stack(gains) if gains else torch.ones_like(bias), rank)
