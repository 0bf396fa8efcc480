"""Letting the cheap scorers choose which hypotheses the costly ones see."""

from collections.abc import Callable, Mapping

import numpy as np

from rescoring.nbest.table import Table, top_rows
from rescoring.scorers.protocol import is_slow
from rescoring.weights.weights import Pruning
from wikirescore.inputs.scorers import LoadedScorer

Scorers = Mapping[str, LoadedScorer]


def split_by_cost(loaded: Scorers) -> tuple[Scorers, Scorers]:
    """The cheap scorers, and the costly ones, which are the neural networks."""
    costly = {
        name: entry
        for name, entry in loaded.items()
        if is_slow(entry.scorer) or entry.scorer.kind == "LSTM"
    }
    return {name: entry for name, entry in loaded.items() if name not in costly}, costly


def pruned(table: Table, pruning: Pruning) -> Table:
    """Each sentence's best rows under the cheap weights, and the decoder's own choice."""
    is_kept = np.zeros(len(table), bool)
    is_kept[top_rows(table.weighted_sums(pruning.weights), table.offsets, pruning.keep)] = True
    firsts = table.first_choices()
    is_kept[firsts[firsts >= 0]] = True
    return table.filtered(is_kept)


def score_in_stages(
    table: Table, loaded: Scorers, pruning: Pruning | None, add: Callable[[Table, Scorers], Table]
) -> Table:
    """The table with the columns that `add` gives it, pruned before the costly scorers if asked."""
    if pruning is None:
        return add(table, loaded)
    cheap, costly = split_by_cost(loaded)
    return add(pruned(add(table, cheap), pruning), costly)
