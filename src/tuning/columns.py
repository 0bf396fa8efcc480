"""Between a table's named columns and a tuner's scaled vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import compress

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.formats.features import label_of
from rescoring.kernels.jit import kernel
from rescoring.metrics.metric import Metric
from rescoring.nbest.column import Column
from rescoring.nbest.constant_features import is_constant
from rescoring.nbest.table import LENGTH, RANK, TOTAL, Table, best_rows
from rescoring.runtime.progress import log
from tuning.problem import CandidateArrays, Problem, score_deviation
from tuning.settings import Tuning

# So few sparse features are tuned as dense ones, which lets MERT reach them.
MAX_DENSIFIED = 32


def matching_names(pattern: str, names: Sequence[str]) -> list[str]:
    """A feature's name, its label (TranslationModel0), its scorer (LSTM0), or a pattern (LM*)."""
    found = [
        name
        for name in names
        if pattern in (name, label_of(name), Column.named(name).scorer)
        or fnmatchcase(name, pattern)
    ]
    if not found:
        raise InputError(f"no feature is named {pattern!r}; the list has {', '.join(names[:40])}")
    return found


def decoder_weights(table: Table) -> dict[str, float]:
    """Weights that choose what the decoder chose: its total if that does, or else its rank."""
    firsts = table.first_choices()
    agrees = table.totals is not None and (best_rows(table.totals, table.offsets) == firsts).all()
    return {TOTAL if agrees else RANK: 1.0}


@dataclass(frozen=True)
class Columns:
    names: list[str]
    scales: Floats  # a tuner's weight is the real one times this
    lower: Floats  # of the real weights
    upper: Floats

    def weights(self, vector: Floats) -> dict[str, float]:
        real = (vector / self.scales).clip(self.lower, self.upper) + 0.0
        return dict(zip(self.names, real.tolist(), strict=True))


def make_problem(
    table: Table, counts: Ints, metric: Metric, settings: Tuning, start: Mapping[str, float] | None
) -> tuple[Problem, Columns]:
    names, start = _choose(table, settings.features, start)
    lists, deviations = _scaled_lists(table, names)
    lower, upper = _bounds(names, settings)
    weights = np.array([start.get(name, 0) for name in names], np.float64).clip(lower, upper)
    constant = deviations == 0
    if own := [name for name in compress(names, constant) if name not in table.derived_names]:
        log.info(f"constant within every list, so not tuned: {', '.join(own)}")
    lower[constant] = upper[constant] = weights[constant]
    deviations[constant] = 1
    scales = deviations / (score_deviation(lists, weights * deviations) or 1)
    length = np.zeros(len(names))
    length[: len(lists.dense)] = _as_length(table, lists)
    vectors = (weights * scales, lower * scales, upper * scales, length)
    problem = Problem(lists, counts, metric.sentence_scores(counts), metric.formula, *vectors)
    return problem, Columns(names, scales, lower, upper)


def _choose(
    table: Table, patterns: Sequence[str], start: Mapping[str, float] | None
) -> tuple[list[str], Mapping[str, float]]:
    """The features to tune, sparse ones last, and their start weights.

    Without start weights, the decoder's own ranking and the length join the list's features.
    """
    if patterns:
        wanted = {name for pattern in patterns for name in matching_names(pattern, table.all_names)}
    else:
        wanted = {
            *table.names,
            *table.features.sparse_names,
            *(start or [*decoder_weights(table), LENGTH]),
        }
    names = [name for name in table.all_names if name in wanted]
    start = start or decoder_weights(table)
    return names, start if wanted & start.keys() else dict.fromkeys(names, 1.0)


def _scaled_lists(table: Table, names: list[str]) -> tuple[CandidateArrays, Floats]:
    """Also returns what each feature was divided by, or 0 if it is constant within every list."""
    filled = np.diff(table.offsets) > 0
    starts, ends = table.offsets[:-1][filled], table.offsets[1:][filled]
    sparse_names = table.features.sparse_names
    stays_sparse = set(sparse_names) if len(sparse_names) > MAX_DENSIFIED else set()
    numbers = {name: number for number, name in enumerate(names) if name in stays_sparse}
    sparse = table.features.sparse.renumbered(
        np.array([numbers.get(n, -1) for n in sparse_names], np.int32)
    )
    dense, deviations = np.empty((len(names) - len(numbers), len(table))), np.zeros(len(names))
    np.maximum.at(deviations, sparse.columns, abs(sparse.values))
    sparse.values[:] /= deviations[sparse.columns].clip(min=1e-300)
    for number, name in enumerate(names[: len(dense)]):
        dense[number] = table.column(name)
        if is_constant(dense[number], starts):
            dense[number] = 0
        deviations[number] = _standardise(dense[number], starts, ends)
        if not np.isfinite(deviations[number]):
            raise InputError(f"{table.path}: the values of {name} are too large; rescale them")
    return CandidateArrays(starts, ends, dense, sparse), deviations


def _bounds(names: list[str], settings: Tuning) -> tuple[Floats, Floats]:
    bounds = dict.fromkeys(names, (-np.inf, np.inf))
    for pattern, limits in settings.bounds.items():
        bounds.update(dict.fromkeys(matching_names(pattern, names), limits))
    lower, upper = np.array(list(bounds.values()), np.float64).T.copy()
    return lower, upper


def _as_length(table: Table, lists: CandidateArrays) -> Floats:
    """Plus or minus one for the feature that best measures length, if any does."""
    length, dense = table.column(LENGTH), lists.dense
    _standardise(length, lists.starts, lists.ends)
    likeness = np.einsum("fr,r->f", dense, length) / len(length)
    direction = np.zeros(len(dense))
    if len(dense) and abs(likeness).max() > 0.9:
        best = abs(likeness).round(9).argmax()
        direction[best] = np.sign(likeness[best])
    return direction


@kernel
def _standardise(column: Floats, starts: Ints, ends: Ints) -> float:
    """Centre within each list and scale to unit deviation. Returns the deviation before."""
    squares = 0.0
    for sentence in range(len(starts)):
        start, end = starts[sentence], ends[sentence]
        first, total = column[start], 0.0
        for row in range(start, end):  # by way of the first value, so that a constant is exactly 0
            column[row] -= first
            total += column[row]
        for row in range(start, end):
            column[row] -= total / (end - start)
            squares += column[row] ** 2
    deviation = np.sqrt(squares / len(column))
    if deviation:
        column /= deviation
    return deviation
