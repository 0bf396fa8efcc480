"""Beam search over a batch of sentences. A finished sentence leaves the batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgnmt.decoding.stepper import Ready, Stepper
from kgnmt.settings import Search
from kgnmt.text.side import END
from rescoring.arrays import Floats, Ints
from rescoring.neural.batches import group_by_length
from rescoring.runtime.progress import progress
from rescoring.text.tokens import Tokens

BATCH_UNITS = {"cpu": 8_000, "cuda": 200_000}  # of the sources, times the beam
BLOCK = 64

# From rows of units so far to whether each unit may follow: (rows, units).
Constraint = Callable[[Ints], Tensor]


class Found(NamedTuple):
    score: float  # what search ranks by
    log_probability: float
    units: list[int]
    attended: list[int]  # the source position of each unit, if search was asked to align


def beam_search(
    ready: Ready,
    sources: Tokens,
    search: Search,
    aligns: bool = False,
    allowed: Constraint | None = None,
    most_units: int | None = None,
) -> list[list[Found]]:
    """Up to `search.beam` translations of each source, the best first."""
    size = max(1, BATCH_UNITS[ready.route.device.type] // search.beam)
    results: list[list[Found]] = [[] for _ in range(len(sources))]
    with progress("translating", len(sources), " sentences") as bar, torch.inference_mode():
        for rows in filter(len, group_by_length(sources.lengths, np.arange(len(sources)), size)):
            part = sources.take(rows)
            limits = np.full(len(rows), most_units) if most_units else 2 * part.lengths + 10
            found = _search(Stepper(ready, part, aligns), limits, search, allowed)
            for row, each in zip(rows, found, strict=True):
                results[row] = sorted(each, key=lambda one: -one.score)[: search.beam]
            bar.update(len(rows))
    return results


def _search(
    stepper: Stepper, limits: Ints, search: Search, allowed: Constraint | None
) -> list[list[Found]]:
    count, beam = len(limits), search.beam
    finished: list[list[Found]] = [[] for _ in range(count)]
    best, endings = np.full(count, -np.inf), np.zeros(count, np.int64)
    active: Ints = np.arange(count)
    parents, units = active, np.full(count, END)
    totals: Floats = np.zeros((count, 1))  # (sentences, their rows)
    paths = places = np.empty((count, 0), np.int64)
    while len(active):
        depth, width = paths.shape[1], totals.shape[1]
        scores = stepper.advance(parents, units)
        if allowed:
            scores.masked_fill_(~allowed(paths).to(scores.device), -torch.inf)
        if depth == 0:  # an empty translation is always probable, and never right
            scores[:, END] = -torch.inf
        scores[np.flatnonzero(np.repeat(limits[active] <= depth, width)), END + 1 :] = -torch.inf
        values, choices = _largest(scores, beam + 1)

        # (sentences, candidates), the best first. Each row offers END at most once.
        sums = (totals.reshape(-1, 1) + values).reshape(len(active), -1)
        order = np.argsort(-sums, axis=1, stable=True)[:, : 2 * beam]
        sums = np.take_along_axis(sums, order, 1)
        choices = np.take_along_axis(choices.reshape(len(active), -1), order, 1)
        rows = order // values.shape[1] + width * np.arange(len(active))[:, None]
        ranked = sums / (depth + 1) ** search.length_penalty
        for i, j in np.argwhere(((choices == END) & (sums > -np.inf))[:, :beam]).tolist():
            sentence, row = active[i], rows[i, j]
            finished[sentence].append(
                Found(ranked[i, j], sums[i, j], paths[row].tolist(), places[row].tolist())
            )
            best[sentence] = max(best[sentence], ranked[i, j])
            endings[sentence] += 1

        sums[choices == END] = -np.inf
        onward = np.argsort(-sums, axis=1, stable=True)[:, :beam]
        totals = np.take_along_axis(sums, onward, 1)
        units, parents = np.take_along_axis(choices, onward, 1), np.take_along_axis(rows, onward, 1)
        leader = totals[:, 0] / (depth + 1) ** search.length_penalty
        goes_on = (leader > -np.inf) & ((endings[active] < beam) | (leader > best[active]))
        active, totals = active[goes_on], totals[goes_on]
        units, parents = units[goes_on].ravel(), parents[goes_on].ravel()
        paths, places = np.column_stack([paths[parents], units]), places[parents]
        if stepper.aligns and stepper.attention is not None:
            places = np.column_stack([places, _attended(stepper)[parents]])
    return finished


def _attended(stepper: Stepper) -> Ints:
    """Each row's most attended source word. The source's END is not one."""
    assert stepper.attention is not None
    is_word = stepper.sources.mask.roll(-1, 1)
    is_word[:, -1] = False
    return (stepper.attention * is_word[stepper.sources.sentences]).argmax(1).cpu().numpy()


def _largest(scores: Tensor, count: int) -> tuple[Floats, Ints]:
    """topk is slow on long rows, and the largest values lie in the blocks with the largest tops."""
    size = scores.shape[1]
    if size <= 4 * count * BLOCK:
        values, columns = scores.topk(min(count, size))
    else:
        whole = size // BLOCK * BLOCK
        blocks = scores[:, :whole].unflatten(1, (-1, BLOCK)).amax(2).topk(count).indices
        all_columns = torch.arange(size, device=scores.device)
        columns = (blocks[:, :, None] * BLOCK + all_columns[:BLOCK]).flatten(1)
        columns = torch.cat([columns, all_columns[whole:].expand(len(scores), -1)], 1)
        values, places = scores.gather(1, columns).topk(count)
        columns = columns.gather(1, places)
    return values.cpu().numpy(), columns.cpu().numpy()
