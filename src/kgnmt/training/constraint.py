"""The relation constraint: in a language's own vectors, head plus relation should be near tail."""

import numpy as np
import torch
from torch import Tensor, nn

from kgnmt.graph.triples import Graph
from kgnmt.network.parts import Embedding
from kgnmt.text.side import END, Side
from rescoring.arrays import Ints
from rescoring.neural.batches import DeviceText, pad_rows, to_device
from rescoring.text.tokens import Tokens

MARGIN = 1.0


class RelationConstraint(nn.Module):
    """TransE's margin loss. An entity's vector is the mean of its units' vectors.

    Args:
        graph: The triples. A row is one of them.
        side: The language, which splits each entity's first label into units.
        embedding: That language's vectors, already on their device.
    """

    def __init__(self, graph: Graph, side: Side, embedding: Embedding) -> None:
        super().__init__()
        self.triples = graph.triples
        self.entities = np.unique(graph.triples[:, [0, 2]])
        self.lengths = np.zeros(len(graph.triples), np.int64)  # batches need no sorting by length
        self.device = embedding.weight.device
        first_labels = Tokens.from_lines(labels[0] for labels in graph.labels)
        self.labels = DeviceText(side.encode(first_labels), self.device, END)
        self.embeddings = [embedding]  # in a list, so that its weights are not saved twice
        shape = (len(graph.relations), embedding.weight.shape[1])
        self.relations = nn.Parameter(torch.zeros(shape, device=self.device))

    def make_inputs(self, rows: Ints) -> list[Tensor]:
        """Return the arguments of `forward` for the triples in `rows`, each with a random tail."""
        samples = torch.randint(len(self.entities), (len(rows),)).numpy()
        rows, is_real = pad_rows(rows, self.device)
        heads, relations, tails = self.triples[rows].T
        negative_tails = np.resize(self.entities[samples], len(rows))
        label_ids, label_mask = self.labels.padded(np.concatenate([heads, tails, negative_tails]))
        relation_ids = to_device(relations.astype(np.int64), self.device)
        return [label_ids, label_mask, relation_ids, to_device(is_real, self.device)]

    def forward(
        self, label_ids: Tensor, label_mask: Tensor, relation_ids: Tensor, is_real: Tensor
    ) -> Tensor:
        """Compute the loss.

        Args:
            label_ids: The units of every head, then of every tail, then of every negative tail.
            label_mask: True for each of those units, and for the END that follows a label.
            relation_ids: Each triple's relation.
            is_real: False for a triple that only pads the batch.

        Returns:
            The sum over the triples.
        """
        is_unit = label_mask[:, 1:, None]  # without the END
        unit_vectors = nn.functional.embedding(label_ids[:, :-1], self.embeddings[0].weight)
        entity_vectors = (unit_vectors * is_unit).sum(1) / is_unit.sum(1).clamp(min=1)
        heads, tails, negative_tails = entity_vectors.chunk(3)
        losses = nn.functional.triplet_margin_loss(
            anchor=heads + nn.functional.embedding(relation_ids, self.relations),
            positive=tails,
            negative=negative_tails,
            margin=MARGIN,
            eps=0,
            reduction="none",
        )
        return (losses * is_real).sum()
