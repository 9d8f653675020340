"""The edge attention branch: one distribution over the patches, which should lie on the edit's border."""

from torch import Tensor, nn


class EdgeAttention(nn.Module):
    """Each head has its own square projections for queries and keys; here they are stacked by rows."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.query, self.key = (nn.Linear(width, heads * width, bias=False) for _ in range(2))
        self.heads = heads

    def forward(self, embedding: Tensor) -> Tensor:
        """(B, width, g, g) to (B, 1, g, g) log-probabilities; each image's probabilities sum to 1.

        The paper averages scaled dot products over all queries and heads before its softmax. That is linear, so the
        mean query stands for them all, and the heads' products add up to one product over all their rows.
        """
        batch, width, rows, columns = embedding.shape
        tokens = embedding.flatten(2).transpose(1, 2)
        query = self.query(tokens.mean(1, keepdim=True))
        scores = (self.key(tokens).float() * query.float()).sum(-1) / (self.heads * width**0.5)
        return scores.log_softmax(-1).reshape(batch, 1, rows, columns)

    def widened(self, weight: Tensor) -> Tensor:
        """Release 0.1.0 split one square matrix between the heads. Repeating each one's rows gives the same scores."""
        if len(weight) == self.key.out_features:
            return weight
        return weight.unflatten(0, (self.heads, -1)).repeat(1, self.heads, 1).flatten(0, 1) * self.heads**-0.25
