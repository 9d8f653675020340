"""The fusion head's ordinary layers. Maps are (B, C, rows, columns)."""

from torch import Tensor, nn
from torch.nn import functional


def unit(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (size - stride) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def resize(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[2:], mode="bilinear")


def to_tokens(cells: Tensor, tokens: Tensor) -> Tensor:
    return resize(functional.avg_pool2d(cells, 2, ceil_mode=True), tokens)


class Dilated(nn.ModuleList):
    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__(unit(width, width, dilation=dilation) for dilation in dilations)

    def forward(self, cells: Tensor) -> Tensor:
        for layer in self:
            cells = cells + layer(cells)
        return cells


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
