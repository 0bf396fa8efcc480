"""The Transformer, with each layer's input normalised, which trains without a long warm-up."""

import torch
from torch import Tensor, nn

from kgnmt.network.parts import Dropout, Step, output_norm
from kgnmt.settings import Size
from rescoring.neural.source_cache import Sources


def positions(start: int, stop: int, like: Tensor) -> Tensor:
    half = like.shape[-1] // 2
    rates = 10_000 ** (-torch.arange(half, device=like.device) / half)
    angles = torch.arange(start, stop, device=like.device)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)


class Attention(nn.Module):
    """Inputs are (batch, time, width), and masks (batch, time) with True for a real unit."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads, self.norm = size.heads, nn.LayerNorm(size.width)
        self.query, self.output = (nn.Linear(size.width, size.width) for _ in range(2))
        self.key_value = nn.Linear(size.width, 2 * size.width, bias=False)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Self-attention. Without a mask, each unit sees those up to itself."""
        x = self.norm(x)
        return self.output(self.mixed(self.query(x), self.key_value(x), mask))

    def mixed(self, queries: Tensor, memory: Tensor, mask: Tensor | None) -> Tensor:
        keys, values = map(self._by_head, memory.chunk(2, -1))
        if self.training and queries.is_cpu:  # where the fused kernel's gradient is 8 times slower
            found = self.weights(queries, memory, mask) @ values
        else:
            found = nn.functional.scaled_dot_product_attention(
                self._by_head(queries),
                keys,
                values,
                attn_mask=None if mask is None else mask[:, None, None],
                is_causal=mask is None,
            )
        return found.transpose(1, 2).flatten(2)

    def weights(self, queries: Tensor, memory: Tensor, mask: Tensor | None) -> Tensor:
        """(batch, heads, queries, keys)"""
        keys = self._by_head(memory.chunk(2, -1)[0])
        scores = self._by_head(queries) @ keys.mT * keys.shape[-1] ** -0.5
        seen = scores.new_ones(scores.shape[2:]).tril() > 0 if mask is None else mask[:, None, None]
        return (scores + torch.where(seen, 0, -torch.inf).to(scores.dtype)).softmax(-1)

    def step(self, x: Tensor, past: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
        """Self-attention for one more unit of each row. `past` is (time, rows, keys and values)."""
        x = self.norm(x)
        longer = past.new_empty(len(past) + 1, len(x), past.shape[2])
        torch.index_select(past, 1, parents, out=longer[:-1])
        longer[-1] = self.key_value(x)
        keys, values = longer.unflatten(2, (2, self.heads, -1)).unbind(2)
        queries = self.query(x).view(keys.shape[1:]) * keys.shape[-1] ** -0.5
        weights = (keys * queries).sum(-1, keepdim=True).softmax(0)
        return self.output((values * weights).sum(0).flatten(1)), longer

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


def feed_forward(size: Size) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(size.width),
        nn.Linear(size.width, size.feed_forward),
        nn.ReLU(inplace=True),
        nn.Linear(size.feed_forward, size.width),
    )


class Layer(nn.Module):
    def __init__(self, size: Size, reads_source: bool) -> None:
        super().__init__()
        self.own, self.feed_forward = Attention(size), feed_forward(size)
        if reads_source:
            self.source = Attention(size)


class Stack(nn.Module):
    def __init__(self, size: Size, dropout: float, layers: int, reads_source: bool) -> None:
        super().__init__()
        self.layers = [Layer(size, reads_source) for _ in range(layers)]
        self.stack = nn.ModuleList(self.layers)  # torch's list forgets its items' type
        self.norm = output_norm(size.width) if reads_source else nn.LayerNorm(size.width)
        self.drop = Dropout(dropout)


class Encoder(Stack):
    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__(size, dropout, size.encoder_layers, reads_source=False)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.drop(x + positions(0, x.shape[1], x))
        for layer in self.layers:
            x = x + self.drop(layer.own(x, mask))
            x = x + self.drop(layer.feed_forward(x))
        return self.norm(x)


class Decoder(Stack):
    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__(size, dropout, size.decoder_layers, reads_source=True)

    def start(self, encoded: Tensor, mask: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """What is read of each source, and the past before the first unit."""
        memories = [layer.source.key_value(encoded) for layer in self.layers]
        return memories, [memory.new_empty(0, len(mask), memory.shape[2]) for memory in memories]

    def forward(self, x: Tensor, encoded: Tensor, mask: Tensor) -> Tensor:
        x = self.drop(x + positions(0, x.shape[1], x))
        for layer, memory in zip(self.layers, self.start(encoded, mask)[0], strict=True):
            x = x + self.drop(layer.own(x, None))
            queries = layer.source.query(layer.source.norm(x))
            x = x + self.drop(layer.source.output(layer.source.mixed(queries, memory, mask)))
            x = x + self.drop(layer.feed_forward(x))
        return self.norm(x)

    def step(
        self, x: Tensor, past: list[Tensor], parents: Tensor, sources: Sources, aligns: bool
    ) -> Step:
        x, longer = x + positions(len(past[0]), len(past[0]) + 1, x), []
        mask = sources.mask
        for layer, own_past, memory in zip(self.layers, past, sources.memories, strict=True):
            found, own_past = layer.own.step(x, own_past, parents)
            longer.append(own_past)
            x += found
            queries = sources.spread(layer.source.query(layer.source.norm(x)))
            x += layer.source.output(sources.gather(layer.source.mixed(queries, memory, mask)))
            x += layer.feed_forward(x)
        attention = (
            sources.gather(layer.source.weights(queries, memory, mask).mean(1)) if aligns else None
        )
        return Step(self.norm(x), longer, attention)
