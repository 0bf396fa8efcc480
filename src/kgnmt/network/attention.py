"""The Transformer's multi-head attention."""

import torch
from torch import Tensor, nn

from kgnmt.settings import Size


class MultiHeadAttention(nn.Module):
    """Multi-head attention of the given size, which normalises its input first.

    Inputs are (batch, time, width). A mask is (batch, time) over the keys, and False at padding;
    None stands for a causal mask. A memory is the output of `key_value`.

    Attributes:
        heads: The number of heads.
        norm: The layer normalisation of the input.
        query: The query projection.
        output: The output projection.
        key_value: The key and value projections, side by side.
    """

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads = size.heads
        self.norm = nn.LayerNorm(size.width)
        self.query = nn.Linear(size.width, size.width)
        self.output = nn.Linear(size.width, size.width)
        self.key_value = nn.Linear(size.width, 2 * size.width, bias=False)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Return the self-attention output for `x` under `mask`."""
        x = self.norm(x)
        return self.output(self.attend(self.query(x), self.key_value(x), mask))

    def attend(self, queries: Tensor, memory: Tensor, mask: Tensor | None) -> Tensor:
        """Return each query's context vector from `memory` under `mask`, before `output`."""
        keys, values = map(self._split_heads, memory.chunk(2, -1))
        if self.training and queries.is_cpu:  # where the fused kernel's gradient is 8 times slower
            context = self.attention_weights(queries, memory, mask) @ values
        else:
            context = nn.functional.scaled_dot_product_attention(
                self._split_heads(queries),
                keys,
                values,
                attn_mask=None if mask is None else mask[:, None, None],
                is_causal=mask is None,
            )
        return context.transpose(1, 2).flatten(2)

    def attention_weights(self, queries: Tensor, memory: Tensor, mask: Tensor | None) -> Tensor:
        """Return the weights of `queries` on `memory` under `mask`: (batch, heads, query, key)."""
        keys = self._split_heads(memory.chunk(2, -1)[0])
        scores = self._split_heads(queries) @ keys.mT * keys.shape[-1] ** -0.5
        if mask is None:
            is_visible = scores.new_ones(scores.shape[2:]).tril() > 0
        else:
            is_visible = mask[:, None, None]
        bias = torch.where(is_visible, 0, -torch.inf).to(scores.dtype)
        return (scores + bias).softmax(-1)

    def step(self, x: Tensor, cache: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
        """Run causal self-attention for one more unit of each row.

        Args:
            x: The input for each row's newest unit, (rows, width).
            cache: The keys and values of the earlier units, (time, previous rows, 2 * width).
            parents: For each row, the row of `cache` that it continues.

        Returns:
            The output, (rows, width), and the cache with the newest unit appended.
        """
        x = self.norm(x)
        new_cache = cache.new_empty(len(cache) + 1, len(x), cache.shape[2])
        torch.index_select(cache, 1, parents, out=new_cache[:-1])
        new_cache[-1] = self.key_value(x)
        # Each is (time, rows, heads, head width).
        keys, values = new_cache.unflatten(2, (2, self.heads, -1)).unbind(2)
        queries = self.query(x).view(keys.shape[1:]) * keys.shape[-1] ** -0.5
        weights = (keys * queries).sum(-1, keepdim=True).softmax(0)
        context = (values * weights).sum(0).flatten(1)
        return self.output(context), new_cache

    def _split_heads(self, x: Tensor) -> Tensor:
        """From (batch, time, width) to (batch, heads, time, head width)."""
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)
