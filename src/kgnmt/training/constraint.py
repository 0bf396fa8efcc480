"""The relation constraint: in a language's own vectors, head plus relation should be near tail."""

import numpy as np
import torch
from torch import Tensor, nn

from kgnmt.graph.triples import Graph
from kgnmt.network.parts import Embedding
from kgnmt.text.side import Side
from rescoring.arrays import Ints
from rescoring.tokens import Tokens

MARGIN = 1.0


class RelationConstraint(nn.Module):
    """TransE's margin loss. An entity's vector is the mean of its units' vectors."""

    def __init__(self, graph: Graph, side: Side, embedding: Embedding) -> None:
        super().__init__()
        self.triples, self.entities = graph.triples, np.unique(graph.triples[:, [0, 2]])
        self.labels = side.encode(Tokens.from_lines(labels[0] for labels in graph.labels))
        self.embeddings = [embedding]  # in a list, so that its weights are not saved twice
        self.relations = nn.Parameter(torch.zeros(len(graph.relations), embedding.weight.shape[1]))

    def __len__(self) -> int:
        return len(self.triples)

    def forward(self, rows: Ints) -> Tensor:
        """The summed loss of these triples, each against one with a random tail."""
        heads, relations, tails = self.triples[rows].T
        others = self.entities[torch.randint(len(self.entities), (len(rows),)).numpy()]
        labels, device = (
            self.labels.take(np.concatenate([heads, tails, others])),
            self.relations.device,
        )
        head, tail, other = nn.functional.embedding_bag(
            torch.as_tensor(labels.ids, device=device),
            self.embeddings[0].weight,
            torch.as_tensor(labels.offsets[:-1], device=device),
        ).chunk(3)
        moved = head + nn.functional.embedding(
            torch.as_tensor(relations, device=device), self.relations
        )
        return (MARGIN + (moved - tail).norm(dim=1) - (moved - other).norm(dim=1)).relu().sum()
