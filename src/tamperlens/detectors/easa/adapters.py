"""The two adapters of a ViT block: one after its attention, one beside its MLP."""

from torch import Tensor, nn


class Adapter(nn.Module):
    """Down-projection, GELU, up-projection, on (..., width). It gives zero until it is trained."""

    def __init__(self, width: int, ratio: float) -> None:
        super().__init__()
        narrow = max(1, round(width * ratio))
        self.down, self.up = nn.Linear(width, narrow), nn.Linear(narrow, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.up(nn.functional.gelu(self.down(tokens)))


class AdaptedAttention(nn.Module):
    """SAM's attention, then an adapter with a skip of its own."""

    def __init__(self, attention: nn.Module, adapter: Adapter) -> None:
        super().__init__()
        self.attention, self.adapter = attention, adapter

    def forward(self, hidden_states: Tensor) -> tuple[Tensor, Tensor | None]:
        tokens, weights = self.attention(hidden_states)
        return tokens + self.adapter(tokens), weights


class AdaptedMlp(nn.Module):
    """SAM's MLP, and a scaled adapter that reads the same input."""

    def __init__(self, mlp: nn.Module, adapter: Adapter, scale: float) -> None:
        super().__init__()
        self.mlp, self.adapter, self.scale = mlp, adapter, scale

    def forward(self, tokens: Tensor) -> Tensor:
        return self.mlp(tokens).add(self.adapter(tokens), alpha=self.scale)
