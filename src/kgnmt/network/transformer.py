"""The pre-norm Transformer, which trains without a long warm-up.

The names of the modules' attributes are keys in stored weights.
"""

import torch
from torch import Tensor, nn

from kgnmt.network.attention import MultiHeadAttention
from kgnmt.network.parts import Dropout, Step, output_norm
from kgnmt.settings import Size
from rescoring.neural.source_cache import Sources


def positions(start: int, stop: int, like: Tensor) -> Tensor:
    """Return sinusoidal encodings of the positions from `start` up to `stop`, one a row.

    They have the width and the device of `like`, with the sines first and then the cosines.
    """
    half_width = like.shape[-1] // 2
    frequencies = 10_000 ** (-torch.arange(half_width, device=like.device) / half_width)
    angles = torch.arange(start, stop, device=like.device)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], 1)


class TransformerLayer(nn.Module):
    """The sublayers of one encoder or decoder layer. The encoder or decoder applies them.

    Attributes:
        own: Self-attention.
        feed_forward: The feed-forward sublayer, with its layer normalisation.
        source: Cross-attention over the source. Only a decoder's layer has it.
    """

    def __init__(self, size: Size, is_decoder: bool) -> None:
        super().__init__()
        self.own = MultiHeadAttention(size)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(size.width),
            nn.Linear(size.width, size.feed_forward),
            nn.ReLU(inplace=True),
            nn.Linear(size.feed_forward, size.width),
        )
        if is_decoder:
            self.source = MultiHeadAttention(size)


class TransformerStack(nn.Module):
    """The modules that the encoder and the decoder both have.

    Attributes:
        layers: The layers, as a plain list, because torch's list forgets its items' type.
        stack: The same layers, registered with torch.
        norm: The final layer normalisation.
    """

    def __init__(self, size: Size, dropout: float, layer_count: int, is_decoder: bool) -> None:
        super().__init__()
        self.layers = [TransformerLayer(size, is_decoder) for _ in range(layer_count)]
        self.stack = nn.ModuleList(self.layers)
        self.norm = output_norm(size.width) if is_decoder else nn.LayerNorm(size.width)
        self.dropout = Dropout(dropout)


class TransformerEncoder(TransformerStack):
    """A Transformer encoder of the given size and dropout rate."""

    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__(size, dropout, size.encoder_layers, is_decoder=False)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """Encode the embeddings `x`, (batch, time, width), into states of the same shape.

        `mask` is (batch, time), and False at padding.
        """
        x = self.dropout(x + positions(0, x.shape[1], x))
        for layer in self.layers:
            x = x + self.dropout(layer.own(x, mask))
            x = x + self.dropout(layer.feed_forward(x))
        return self.norm(x)


class TransformerDecoder(TransformerStack):
    """A Transformer decoder of the given size and dropout rate."""

    def __init__(self, size: Size, dropout: float) -> None:
        super().__init__(size, dropout, size.decoder_layers, is_decoder=True)

    def start(self, encoded: Tensor, mask: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Prepare to decode from the encoder's states and their mask.

        Returns:
            Each layer's cross-attention keys and values, and the first `past`: each layer's empty
            self-attention cache.
        """
        memories = [layer.source.key_value(encoded) for layer in self.layers]
        empty_caches = [memory.new_empty(0, len(mask), memory.shape[2]) for memory in memories]
        return memories, empty_caches

    def forward(self, x: Tensor, encoded: Tensor, mask: Tensor) -> Tensor:
        """Return the states for whole target embeddings `x`, both (batch, time, width).

        `encoded` and `mask` are the encoder's states and their mask.
        """
        x = self.dropout(x + positions(0, x.shape[1], x))
        memories, _ = self.start(encoded, mask)
        for layer, memory in zip(self.layers, memories, strict=True):
            self_attention = layer.own
            cross_attention = layer.source
            x = x + self.dropout(self_attention(x, mask=None))
            queries = cross_attention.query(cross_attention.norm(x))
            context = cross_attention.attend(queries, memory, mask)
            x = x + self.dropout(cross_attention.output(context))
            x = x + self.dropout(layer.feed_forward(x))
        return self.norm(x)

    def step(
        self, x: Tensor, past: list[Tensor], parents: Tensor, sources: Sources, need_attention: bool
    ) -> Step:
        """Decode one more unit of each row.

        Args:
            x: The embedding of each row's newest unit, (rows, width).
            past: Each layer's self-attention cache from the previous step, or from `start`.
            parents: For each row, the row of `past` that it continues.
            sources: The memories from `start`, and which source each row translates.
            need_attention: Whether to return the last layer's cross-attention, averaged over heads.

        Returns:
            The output states, the next `past`, and the attention or None.
        """
        position = len(past[0])
        x = x + positions(position, position + 1, x)
        new_past = []
        for layer, cache, memory in zip(self.layers, past, sources.memories, strict=True):
            self_attention = layer.own
            cross_attention = layer.source
            attended, new_cache = self_attention.step(x, cache, parents)
            new_past.append(new_cache)
            x += attended
            # (sentences, their rows, width), so that a sentence's rows share its memory.
            queries = sources.spread(cross_attention.query(cross_attention.norm(x)))
            context = sources.gather(cross_attention.attend(queries, memory, sources.mask))
            x += cross_attention.output(context)
            x += layer.feed_forward(x)
        attention = None
        if need_attention:
            weights = cross_attention.attention_weights(queries, memory, sources.mask)
            attention = sources.gather(weights.mean(1))
        return Step(self.norm(x), new_past, attention)
