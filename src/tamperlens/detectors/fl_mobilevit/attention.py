"""Focused linear attention (Eq. 1 to 6), and the softmax attention that it replaces."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tamperlens.detectors.fl_mobilevit.depthwise import FullPrecisionConv2d

EPSILON = 1e-6


def focus(x: Tensor, power: float) -> Tensor:
    """Eq. 1 and 3: turn each token, (..., C), toward its strongest channels and keep its length."""
    x = F.relu(x) + EPSILON
    # Eq. 1 ignores the scale inside the power. Taking it out keeps the power and its norm within range.
    powered = (x / x.detach().amax(-1, keepdim=True)) ** power
    return powered * (x.norm(dim=-1, keepdim=True) / powered.norm(dim=-1, keepdim=True))


def linear_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Eq. 5 with KᵀV first, on (..., N, d). Means stand for both sums, so that nothing grows with N."""
    summary = key.mT @ value / key.shape[-2]
    denominator = query @ key.mean(-2, keepdim=True).mT
    return query @ summary / denominator.clamp_min(EPSILON)


class SoftmaxAttention(nn.Module):
    """MobileViT's own multi-head attention. Tokens lie on their grid: (B, h, w, C) in and out."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.output(self.attend(self.query(tokens), self.key(tokens), self.value(tokens)))  # Eq. 2

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        mixed = F.scaled_dot_product_attention(self.split_heads(query), self.split_heads(key), self.split_heads(value))
        return mixed.transpose(1, 2).reshape(value.shape)

    def split_heads(self, tokens: Tensor) -> Tensor:
        """(B, h, w, C) to (B, heads, N, C / heads)."""
        return tokens.flatten(1, 2).unflatten(-1, (self.heads, -1)).transpose(1, 2)


class FocusedAttention(SoftmaxAttention):
    """Eq. 6, with the denominator of Eq. 5. Its cost is linear in the number of tokens."""

    def __init__(self, width: int, heads: int, power: float = 3) -> None:
        super().__init__(width, heads)
        self.power = power
        self.depthwise = FullPrecisionConv2d(width, width, 5, padding=2, groups=width)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        local = self.depthwise(value.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        # Half precision holds neither EPSILON nor the product of two large tokens.
        with torch.autocast(value.device.type, enabled=False):
            query, key = focus(query.float(), self.power), focus(key.float(), self.power)
            mixed = linear_attention(*map(self.split_heads, (query, key, value.float())))
        return mixed.to(value.dtype).transpose(1, 2).reshape(value.shape) + local
