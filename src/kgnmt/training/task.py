"""Translation, and the tasks that are trained with it. Every step has some of each."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from kgnmt.network.routes import TRANSLATION, Network, Route
from kgnmt.settings import Recipe
from kgnmt.text.side import END
from kgnmt.training.constraint import RelationConstraint
from kgnmt.training.dataset import Pairs
from kgnmt.training.loss import SmoothedLoss
from rescoring.arrays import Ints, offsets_from_lengths
from rescoring.neural.batches import DeviceText, Padded, filled, group_by_length, predictions, send
from rescoring.neural.step import Batch


class DevicePairs:
    """Encoded pairs, on the device that trains on them."""

    def __init__(self, pairs: Pairs, device: torch.device) -> None:
        self.device = device
        self.source = DeviceText(pairs.source, device, END)
        self.target = DeviceText(pairs.target, device, END)
        # Batches of one longer side have the least padding.
        self.lengths = np.maximum(pairs.source.lengths, pairs.target.lengths)

    def inputs(self, rows: Ints) -> list[Tensor]:
        """The ids and mask of the sources, and then of the targets."""
        rows, is_real = filled(rows, self.device)
        ids, mask = self.target.padded(rows)
        return [*self.source.padded(rows), ids, mask & send(is_real[:, None], self.device)]


class Tasks(nn.Module):
    """Rows are numbered through all tasks: the sentence pairs, then each graph's triples.

    The network and the constraints must be on their device already.
    """

    def __init__(
        self,
        network: Network,
        pairs: Mapping[str, Pairs],
        constraints: Sequence[RelationConstraint],
        validation: Pairs,
        recipe: Recipe,
    ) -> None:
        super().__init__()
        device = network.routes[TRANSLATION].device
        self.network = network
        self.constraints = nn.ModuleList(constraints)
        self.recipe = recipe
        self.batch_words = recipe.training.batch_words or 1
        self.validation = DevicePairs(validation, device)
        self.validation_units = len(validation.target.ids) + len(validation)
        on_device = {name: DevicePairs(each, device) for name, each in pairs.items()}
        self.named_constraints = {f"constraint {n}": each for n, each in enumerate(constraints)}
        self.tasks = on_device | self.named_constraints
        self.lengths = [each.lengths for each in on_device.values()]
        self.lengths += [np.zeros(len(constraint), np.int64) for constraint in constraints]
        self.starts = offsets_from_lengths([len(lengths) for lengths in self.lengths])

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

    def batch(self, rows: Ints) -> Batch:
        batch = {}
        for number, (name, task) in enumerate(self.tasks.items()):
            start, stop = self.starts[number : number + 2]
            batch[name] = task.inputs(rows[(start <= rows) & (rows < stop)] - start)
        return batch

    def loss(self, name: str, *inputs: Tensor) -> Tensor:
        if name in self.named_constraints:
            total = self.named_constraints[name](*inputs)
        else:
            total = _loss(self.network.routes[name], inputs, self.recipe.label_smoothing)
        return total / self.batch_words

    def perplexity(self) -> dict[str, float]:
        pairs = self.validation
        route = self.network.routes[TRANSLATION]
        batches = group_by_length(pairs.lengths, np.arange(len(pairs.lengths)), self.batch_words)
        total = torch.stack([_loss(route, pairs.inputs(rows), 0) for rows in batches]).sum()
        return {"unit": (total / self.validation_units).exp().item()}


def _loss(route: Route, inputs: Sequence[Tensor], smoothing: float) -> Tensor:
    source_ids, source_mask, target_ids, target_mask = inputs
    places, weights = predictions(target_mask)
    states = route.decode(Padded(source_ids, source_mask), target_ids).index_select(0, places)
    targets = target_ids.flatten()[places]
    return SmoothedLoss.apply(states, route.writes.table().float(), targets, weights, smoothing)
