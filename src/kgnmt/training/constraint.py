"""The relation constraint: in a language's own vectors, head plus relation should be near tail."""

import numpy as np
import torch
from torch import Tensor, nn

from kgnmt.graph.triples import Graph
from kgnmt.network.parts import Embedding
from kgnmt.text.side import END, Side
from rescoring.arrays import Ints
from rescoring.neural.batches import DeviceText, filled, send
from rescoring.text.tokens import Tokens

MARGIN = 1.0


class RelationConstraint(nn.Module):
    """TransE's margin loss. An entity's vector is the mean of its units' vectors."""

    def __init__(self, graph: Graph, side: Side, embedding: Embedding) -> None:
        super().__init__()
        self.triples, self.entities = graph.triples, np.unique(graph.triples[:, [0, 2]])
        self.device = embedding.weight.device
        labels = side.encode(Tokens.from_lines(labels[0] for labels in graph.labels))
        self.labels = DeviceText(labels, self.device, END)
        self.embeddings = [embedding]  # in a list, so that its weights are not saved twice
        shape = (len(graph.relations), embedding.weight.shape[1])
        self.relations = nn.Parameter(torch.zeros(shape, device=self.device))

    def __len__(self) -> int:
        return len(self.triples)

    def inputs(self, rows: Ints) -> list[Tensor]:
        """For `forward`: these triples, each with a second, random tail."""
        others = self.entities[torch.randint(len(self.entities), (len(rows),)).numpy()]
        rows, is_real = filled(rows, self.device)
        heads, relations, tails = self.triples[rows].T
        labels = self.labels.padded(np.concatenate([heads, tails, np.resize(others, len(rows))]))
        return [*labels, send(relations.astype(np.int64), self.device), send(is_real, self.device)]

    def forward(self, units: Tensor, mask: Tensor, relations: Tensor, is_real: Tensor) -> Tensor:
        """The summed loss."""
        is_unit = mask[:, 1:, None]  # without the END
        vectors = nn.functional.embedding(units[:, :-1], self.embeddings[0].weight)
        means = (vectors * is_unit).sum(1) / is_unit.sum(1).clamp(min=1)
        head, tail, other = means.chunk(3)
        moved = head + nn.functional.embedding(relations, self.relations)
        losses = (MARGIN + (moved - tail).norm(dim=1) - (moved - other).norm(dim=1)).relu()
        return (losses * is_real).sum()
