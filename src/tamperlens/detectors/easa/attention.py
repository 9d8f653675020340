"""SAM's attention, rearranged to be quick on a CPU. It computes the same function, with the same weights."""

from typing import Any

import torch
from torch import Tensor, nn


class FoldedAttention(nn.Module):
    """Folds the relative position bias into the product of queries and keys.

    The bias is a term for the key's row plus one for its column. So each query carries its terms, each key a one-hot
    row and column, and no n×n bias is made. Given such a bias, torch's CPU kernel trains in float32, and slowly.
    """

    def __init__(self, original: nn.Module) -> None:
        super().__init__()
        self.original = original

    def forward(self, hidden_states: Tensor) -> tuple[Tensor, Tensor | None]:
        """(B, side, side, width) to the same, as transformers' `SamVisionAttention` takes and gives it."""
        sam: Any = self.original
        if hidden_states.is_cuda:  # there, the fused kernel takes the bias and saves memory
            return sam(hidden_states)
        batch, side, _, width = hidden_states.shape
        heads = sam.num_attention_heads
        parts = sam.qkv(hidden_states).reshape(batch, side, side, 3, heads, -1).unbind(3)
        query, key, value = (part.permute(0, 3, 1, 2, 4) for part in parts)
        by_row = torch.einsum("bnhwc,hkc->bnhwk", query, sam.get_rel_pos(side, side, sam.rel_pos_h))
        by_column = torch.einsum("bnhwc,wkc->bnhwk", query, sam.get_rel_pos(side, side, sam.rel_pos_w))
        one_hot = torch.eye(side, dtype=key.dtype)
        query = torch.cat([query * sam.scale, by_row, by_column], -1)
        key = torch.cat([key, one_hot[:, None].expand_as(by_row), one_hot.expand_as(by_column)], -1)
        weights = (query.flatten(2, 3) @ key.flatten(2, 3).mT).softmax(-1)
        mixed = (weights @ value.flatten(2, 3)).transpose(1, 2).reshape(batch, side, side, width)
        return sam.proj(mixed), None
