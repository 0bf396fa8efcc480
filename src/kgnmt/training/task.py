"""Translation, and the tasks that are trained with it. Every step has some of each."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from kgnmt.network.routes import TRANSLATION, NmtNetwork, Route
from kgnmt.settings import Recipe
from kgnmt.text.side import END
from kgnmt.training.constraint import RelationConstraint
from kgnmt.training.dataset import Pairs
from kgnmt.training.loss import SmoothedLoss
from rescoring.arrays import Ints, offsets_from_lengths
from rescoring.neural.batches import (
    DeviceText,
    Padded,
    group_by_length,
    loss_positions,
    pad_rows,
    to_device,
)
from rescoring.neural.step import LossInputs


class DevicePairs:
    """Encoded `pairs`, on the `device` that trains on them.

    Attributes:
        lengths: The length of each pair's longer side. Batching by it gives the least padding.
    """

    def __init__(self, pairs: Pairs, device: torch.device) -> None:
        self.device = device
        self.source = DeviceText(pairs.source, device, END)
        self.target = DeviceText(pairs.target, device, END)
        self.lengths = np.maximum(pairs.source.lengths, pairs.target.lengths)

    def make_inputs(self, rows: Ints) -> list[Tensor]:
        """Return the ids and the mask of the sources in `rows`, and then those of the targets."""
        rows, is_real = pad_rows(rows, self.device)
        source_ids, source_mask = self.source.padded(rows)
        target_ids, target_mask = self.target.padded(rows)
        target_mask = target_mask & to_device(is_real[:, None], self.device)
        return [source_ids, source_mask, target_ids, target_mask]


class TranslationTasks(nn.Module):
    """The `TrainingTask` of a translation system, and the module that holds all its weights.

    Rows are numbered through all tasks: the sentence pairs, then each graph's triples.

    Args:
        network: The network, already on its device.
        pairs: The encoded pairs of each sequence-to-sequence task, by name. Translation is first.
        constraints: The relation constraints, already on the device.
        validation: The encoded sentence pairs that are held out.
        recipe: The batch size, the label smoothing and the number of triples per sentence pair.
    """

    def __init__(
        self,
        network: NmtNetwork,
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
        self.validation_units = len(validation.target.ids) + len(validation)  # with each END

        self.tasks: dict[str, DevicePairs | RelationConstraint] = {}
        for name, task_pairs in pairs.items():
            self.tasks[name] = DevicePairs(task_pairs, device)
        for number, constraint in enumerate(constraints):
            self.tasks[f"constraint {number}"] = constraint
        row_counts = [len(task.lengths) for task in self.tasks.values()]
        self.row_offsets = offsets_from_lengths(row_counts)

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        """Return the rows of each batch of an epoch, shuffled by `rng`.

        An epoch has every sentence pair once. Each graph's triples are cut or repeated to match.
        """
        translation, *graph_tasks = self.tasks.values()
        pair_count = len(translation.lengths)
        pair_rows = rng.permutation(pair_count)
        pair_batches = group_by_length(translation.lengths, pair_rows, self.batch_words)
        step_count = len(pair_batches)
        triple_count = max(step_count, math.ceil(self.recipe.graph_share * pair_count))

        batches_by_task = [pair_batches]
        for task, first_row in zip(graph_tasks, self.row_offsets[1:-1], strict=True):
            rows = np.resize(rng.permutation(len(task.lengths)), triple_count)
            rows = rows[np.argsort(task.lengths[rows], stable=True)]
            batches_by_task.append(np.array_split(first_row + rows, step_count))

        shuffled_by_task = []
        for batches in batches_by_task:
            shuffled_by_task.append([batches[number] for number in rng.permutation(step_count)])
        return [np.concatenate(step_rows) for step_rows in zip(*shuffled_by_task, strict=True)]

    def batch(self, rows: Ints) -> LossInputs:
        """Return each task's inputs for those of `rows` that belong to it."""
        batch = {}
        for number, (name, task) in enumerate(self.tasks.items()):
            start, stop = self.row_offsets[number : number + 2]
            task_rows = rows[(start <= rows) & (rows < stop)] - start
            batch[name] = task.make_inputs(task_rows)
        return batch

    def loss(self, name: str, *inputs: Tensor) -> Tensor:
        """Return the loss of the task called `name` on `inputs`, divided by the batch size."""
        task = self.tasks[name]
        if isinstance(task, RelationConstraint):
            total = task(*inputs)
        else:
            total = _cross_entropy(self.network.routes[name], inputs, self.recipe.label_smoothing)
        return total / self.batch_words

    def perplexity(self) -> dict[str, float]:
        """Return the perplexity per target unit of the validation pairs, under the key `unit`."""
        route = self.network.routes[TRANSLATION]
        lengths = self.validation.lengths
        losses = []
        for rows in group_by_length(lengths, np.arange(len(lengths)), self.batch_words):
            inputs = self.validation.make_inputs(rows)
            losses.append(_cross_entropy(route, inputs, label_smoothing=0))
        mean_loss = torch.stack(losses).sum() / self.validation_units
        return {"unit": mean_loss.exp().item()}


def _cross_entropy(route: Route, inputs: Sequence[Tensor], label_smoothing: float) -> Tensor:
    """Return the summed loss of the targets, under teacher forcing."""
    source_ids, source_mask, target_ids, target_mask = inputs
    positions, loss_weights = loss_positions(target_mask)
    states = route.decode(Padded(source_ids, source_mask), target_ids).index_select(0, positions)
    targets = target_ids.flatten()[positions]
    output_weight = route.writes.table().float()
    return SmoothedLoss.apply(states, output_weight, targets, loss_weights, label_smoothing)
