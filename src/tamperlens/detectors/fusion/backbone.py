"""DINOv2 (Oquab et al. 2023), frozen, as a map of features from four depths."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

DEPTHS = 4


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor
    first: Tensor
    positions: Tensor

    def __init__(self, source: str) -> None:
        """`source` is a hub name or a folder, in the transformers format."""
        from transformers import Dinov2Model  # slow to import, and needed only to build the graph once

        super().__init__()
        self.vit = Dinov2Model.from_pretrained(source, attn_implementation="eager").requires_grad_(False)
        self.register_buffer("mean", torch.tensor([123.675, 116.28, 103.53]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor([58.395, 57.12, 57.375]).view(3, 1, 1))
        table = self.vit.embeddings.position_embeddings
        side = math.isqrt(table.shape[1] - 1)
        self.register_buffer("first", self.vit.embeddings.cls_token + table[:, :1])
        self.register_buffer("positions", table[:, 1:].transpose(1, 2).reshape(1, -1, side, side).contiguous())

    def forward(self, view: Tensor) -> Tensor:
        """(1, 3, 14 h, 14 w) in 0..255 to (1, h, w, 4 × width) in −127..127, so that int8 can hold it."""
        patches = self.vit.embeddings.patch_embeddings.projection((view - self.mean) / self.std)
        rows, columns = patches.shape[2:]
        patches = patches + functional.interpolate(self.positions, (rows, columns), mode="bilinear")
        tokens, kept = torch.cat([self.first, patches.flatten(2).transpose(1, 2)], 1), []
        layers = self.vit.encoder.layer
        for depth, layer in enumerate(layers, 1):
            tokens = layer(tokens)
            if depth % (len(layers) // DEPTHS) == 0:
                kept.append(self.vit.layernorm(tokens[:, 1:]))
        return (127 * torch.tanh(torch.cat(kept, 2) / 6)).reshape(1, rows, columns, -1)
