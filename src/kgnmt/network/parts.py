"""What both kinds of network are built from."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from kgnmt.graph.linker import NONE
from kgnmt.text.side import Side


class Dropout(nn.Module):
    """On a CPU, torch's draws a number for each value, and takes a quarter of a training step."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.dropped = min(255, round(share * 256))

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.dropped):
            return x
        if not x.is_cpu:
            return nn.functional.dropout(x, self.dropped / 256)
        bits = torch.empty((x.numel() + 7) // 8, dtype=torch.int64, device=x.device)
        bytes_ = bits.random_(-(1 << 63), None).view(torch.uint8)[: x.numel()].view(x.shape)
        kept = bytes_.clamp_(self.dropped - 1, self.dropped).sub_(self.dropped - 1)
        return x * kept.to(x.dtype).mul_(256 / (256 - self.dropped))


class Embedding(nn.Module):
    """A language's vectors, which also give a decoder's output layer.

    Where text is linked, a word's vector and its entity's fixed one are concatenated, and
    projected back to the network's width.
    """

    entities: Tensor
    unit_entities: Tensor

    def __init__(self, side: Side, width: int) -> None:
        super().__init__()
        self.links, self.scale = side.spelling.links, width**0.5
        self.weight = nn.Parameter(torch.randn(len(side), width) / self.scale)
        if self.links and side.graph:
            self.register_buffer("entities", torch.zeros(len(side.graph.names) + 1, width))
            self.register_buffer("unit_entities", torch.tensor(side.unit_entities() - NONE), False)
            self.join = nn.Linear(2 * width, width, bias=False)
            self.join.weight.data = torch.eye(width).repeat(1, 2)

    def forward(self, ids: Tensor) -> Tensor:
        units = ids % len(self.weight)
        vectors = nn.functional.embedding(units, self.weight)
        if self.links:
            linked = ids // len(self.weight) if self.links == "input" else self.unit_entities[ids]
            vectors = self.join(torch.cat([vectors, self.entities[linked]], -1))
        return vectors * self.scale

    def table(self) -> Tensor:
        if not self.links:
            return self.weight
        return self.join(torch.cat([self.weight, self.entities[self.unit_entities]], -1))


def output_norm(width: int) -> nn.LayerNorm:
    """A decoder's last layer. Half its signs start negative.

    Input and output share their vectors, so a plain start would predict each unit to repeat. The
    network then first learns to drown its input, and is slow to recover.
    """
    norm = nn.LayerNorm(width)
    norm.weight.data[::2] = -1
    return norm


class Step(NamedTuple):
    """A decoder's output for one more unit of each row."""

    states: Tensor  # (rows, width)
    past: list[Tensor]  # what the next step needs: each is (any, rows, any)
    attention: Tensor | None  # (rows, source units), if it was asked for
