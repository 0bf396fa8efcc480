"""Translation, and the tasks that are trained with it. Every step has some of each."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from kgnmt.network.routes import TRANSLATION, Network, Route
from kgnmt.settings import Recipe
from kgnmt.training.constraint import RelationConstraint
from kgnmt.training.loss import SmoothedLoss
from kgnmt.training.material import Pairs
from lm.training.batches import group_by_length
from rescoring.arrays import Ints, offsets_of


class Tasks(nn.Module):
    """Rows are numbered through all tasks: the sentence pairs, then each graph's triples."""

    def __init__(
        self,
        network: Network,
        pairs: Mapping[str, Pairs],
        constraints: Sequence[RelationConstraint],
        validation: Pairs,
        recipe: Recipe,
    ) -> None:
        super().__init__()
        self.network, self.constraints = network, nn.ModuleList(constraints)
        self.pairs, self.validation, self.recipe = pairs, validation, recipe
        self.batch_words = recipe.training.batch_words or 1
        self.lengths = [_lengths(each) for each in pairs.values()]
        self.lengths += [np.zeros(len(constraint), np.int64) for constraint in constraints]
        self.starts = offsets_of([len(lengths) for lengths in self.lengths])

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        sentences = self.lengths[0]
        parts = [group_by_length(sentences, rng.permutation(len(sentences)), self.batch_words)]
        steps = len(parts[0])
        wanted = max(steps, math.ceil(self.recipe.graph_share * len(sentences)))
        for start, lengths in zip(self.starts[1:], self.lengths[1:], strict=False):
            rows = np.resize(rng.permutation(len(lengths)), wanted)
            parts.append(
                np.array_split(start + rows[np.argsort(lengths[rows], stable=True)], steps)
            )
        shuffled = ([part[i] for i in rng.permutation(steps)] for part in parts)
        return [np.concatenate(each) for each in zip(*shuffled, strict=True)]

    def loss(self, rows: Ints) -> Tensor:
        bounds = zip(self.starts, self.starts[1:], strict=False)
        own = [rows[(start <= rows) & (rows < stop)] - start for start, stop in bounds]
        losses = [
            _loss(self.network.routes[name], pairs.take(own.pop(0)), self.recipe.label_smoothing)
            for name, pairs in self.pairs.items()
        ]
        losses += [constraint(own.pop(0)) for constraint in self.constraints]
        return torch.stack(losses).sum() / self.batch_words

    def perplexity(self) -> dict[str, float]:
        pairs, route = self.validation, self.network.routes[TRANSLATION]
        batches = group_by_length(_lengths(pairs), np.arange(len(pairs)), self.batch_words)
        total = torch.stack([_loss(route, pairs.take(rows), 0) for rows in batches]).sum()
        return {"unit": (total / (len(pairs.target.ids) + len(pairs))).exp().item()}


def _lengths(pairs: Pairs) -> Ints:
    """Batches of one longer side have the least padding."""
    return np.maximum(pairs.source.lengths, pairs.target.lengths)


def _loss(route: Route, pairs: Pairs, smoothing: float) -> Tensor:
    states, targets = route.states(pairs.source, pairs.target)
    return SmoothedLoss.apply(states, route.writes.table().float(), targets, smoothing)
