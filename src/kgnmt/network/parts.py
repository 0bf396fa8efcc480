"""The layers that both the Transformer and the recurrent network are built from."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from kgnmt.graph.linker import NONE
from kgnmt.text.side import Side

BYTE_VALUES = 256


class Dropout(nn.Module):
    """Dropout with `probability`, rounded to 256ths so that one random byte decides each value.

    On a CPU, torch's dropout draws a whole random number for each value, which makes a training
    step about a sixth slower in bfloat16 (benchmarks/speed/hand_written.py). A GPU uses torch's.
    """

    def __init__(self, probability: float) -> None:
        super().__init__()
        # A value is dropped if its byte is below this.
        self.threshold = min(BYTE_VALUES - 1, round(probability * BYTE_VALUES))

    def forward(self, x: Tensor) -> Tensor:
        """Return `x`. In training, some values are zeroed and the rest scaled to keep the mean."""
        if not (self.training and self.threshold):
            return x
        if not x.is_cpu:
            return nn.functional.dropout(x, self.threshold / BYTE_VALUES)
        # Clamping gives 0 or 1 as a comparison would, but in place.
        keep = _random_bytes(x.shape).clamp_(self.threshold - 1, self.threshold)
        keep.sub_(self.threshold - 1)
        scale = BYTE_VALUES / (BYTE_VALUES - self.threshold)
        return x * keep.to(x.dtype).mul_(scale)


def _random_bytes(shape: torch.Size) -> Tensor:
    """Draw eight at a time, as 64-bit integers of the full range."""
    count = shape.numel()
    integers = torch.empty((count + 7) // 8, dtype=torch.int64, device="cpu")
    integers.random_(torch.iinfo(torch.int64).min, None)
    return integers.view(torch.uint8)[:count].view(shape)


class Embedding(nn.Module):
    """The embeddings of a language's `side`, of size `width`, and a decoder's tied output layer.

    Where text is linked, a word's vector and its entity's fixed one are concatenated, and
    projected back to the network's width.

    Attributes:
        weight: Each unit's vector.
        entities: Each entity's fixed vector, after a row of zeros for no entity.
        unit_entities: Each unit's row in `entities`, where the entity is part of the unit.
        join: The projection. It starts as the sum of the two vectors.
    """

    entities: Tensor
    unit_entities: Tensor

    def __init__(self, side: Side, width: int) -> None:
        super().__init__()
        self.links = side.spelling.links
        self.scale = width**0.5
        self.weight = nn.Parameter(torch.randn(len(side), width) / self.scale)
        if self.links and side.graph:
            self.register_buffer("entities", torch.zeros(len(side.graph.names) + 1, width))
            entity_rows = torch.tensor(side.unit_entities() - NONE)
            self.register_buffer("unit_entities", entity_rows, persistent=False)
            self.join = nn.Linear(2 * width, width, bias=False)
            self.join.weight.data = torch.eye(width).repeat(1, 2)

    def forward(self, ids: Tensor) -> Tensor:
        """Return the scaled vectors of `ids`. With input links, an id also names its entity."""
        vocabulary_size = len(self.weight)
        vectors = nn.functional.embedding(ids % vocabulary_size, self.weight)
        if self.links:
            if self.links == "input":
                entity_rows = ids // vocabulary_size
            else:
                entity_rows = self.unit_entities[ids]
            vectors = self.join(torch.cat([vectors, self.entities[entity_rows]], -1))
        return vectors * self.scale

    def table(self) -> Tensor:
        """Return the weight of the tied output layer, as (vocabulary, width)."""
        if not self.links:
            return self.weight
        return self.join(torch.cat([self.weight, self.entities[self.unit_entities]], -1))


def output_norm(width: int) -> nn.LayerNorm:
    """Return a decoder's final layer norm, of size `width`. Half its weights start negative.

    The input and output embeddings are tied, so a plain start would predict each unit to repeat.
    The network then first learns to drown its input, and is slow to recover.
    """
    norm = nn.LayerNorm(width)
    norm.weight.data[::2] = -1
    return norm


class Step(NamedTuple):
    """A decoder's output for one more unit of each row.

    Attributes:
        states: The hidden states, as (rows, width).
        past: The cache that the next step needs. Each tensor is (any, rows, any).
        attention: The cross-attention weights as (rows, source units), if they were asked for.
    """

    states: Tensor
    past: list[Tensor]
    attention: Tensor | None
