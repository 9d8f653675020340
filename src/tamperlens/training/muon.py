"""Muon (Jordan et al. 2024), scaled to share AdamW's learning rate (Liu et al. 2025).

Torch's own Muon takes neither convolutions nor the biases that AdamW must still update.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_THINNEST = 16  # matrices with fewer rows or columns are left to AdamW


class Muon(torch.optim.AdamW):
    """AdamW, but a weight matrix moves along its orthogonalised momentum, whose decay is the first of `betas`."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            alike = defaultdict(list)  # matrices of one shape move together, in a few large products
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _THINNEST:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                self._move(weights, group)
        super().step()
        return loss

    @torch.no_grad()
    def _move(self, weights: list[Tensor], group: dict[str, Any]) -> None:
        decay, looks_ahead = group["betas"][0], []
        for weight in weights:
            state, gradient = self.state[weight], weight.grad
            assert gradient is not None
            if not state:  # AdamW loads no state without a step
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            looks_ahead.append(gradient.lerp(state["momentum"].lerp_(gradient, 1 - decay), decay))
            weight.grad = None
        directions = _orthogonalise(torch.stack(looks_ahead).flatten(2))
        directions = directions * (group["lr"] * 0.2 * max(directions.shape[1:]) ** 0.5)
        for weight, direction in zip(weights, directions, strict=True):
            weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction.reshape(weight.shape))


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value of each (n, rows, columns) near 1."""
    if matrix.shape[1] > matrix.shape[2]:
        return _orthogonalise(matrix.mT).mT
    # Not in bfloat16, as the reference code is: many CPUs emulate that.
    matrix = matrix / (matrix.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.mT
        matrix = matrix.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
