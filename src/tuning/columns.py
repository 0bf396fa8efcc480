"""Converting between a table's named columns and a tuner's scaled vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import compress

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.formats.features import label_of
from rescoring.formats.systems import SYSTEM, system_column
from rescoring.kernels.jit import kernel
from rescoring.metrics.metric import Metric
from rescoring.nbest.column import Column
from rescoring.nbest.constant_features import is_constant
from rescoring.nbest.table import LENGTH, RANK, TOTAL, Table, best_rows
from rescoring.runtime.progress import log
from tuning.candidates import CandidateArrays, score_deviation
from tuning.problem import Problem
from tuning.settings import Tuning

# Up to this many sparse features are tuned as dense ones, which lets MERT reach them.
MAX_DENSIFIED = 32
# A feature measures length if its correlation with the length is stronger than this.
MIN_LENGTH_CORRELATION = 0.9


def matching_names(pattern: str, names: Sequence[str]) -> list[str]:
    """Return those of the feature names that a pattern selects, or raise InputError if none.

    The pattern is a feature's name, its label (`TranslationModel0`), its scorer (`LSTM0`), or a
    glob (`LM*`).
    """
    matches = [name for name in names if _is_match(pattern, name)]
    if not matches:
        raise InputError(f"no feature is named {pattern!r}; the list has {', '.join(names[:40])}")
    return matches


def _is_match(pattern: str, name: str) -> bool:
    if pattern in (name, label_of(name), Column.named(name).scorer):
        return True
    return fnmatchcase(name, pattern)


def decoder_weights(table: Table) -> dict[str, float]:
    """Return weights that reproduce the decoder's first choices in the table.

    They weigh the decoder's total if that reproduces the choices, and otherwise its rank.
    """
    if table.reading.baseline_system:
        return {system_column(table.reading.baseline_system): 1.0}
    if table.totals is not None:
        best_by_total = best_rows(table.totals, table.offsets)
        if (best_by_total == table.first_choices()).all():
            return {TOTAL: 1.0}
    return {RANK: 1.0}


@dataclass(frozen=True)
class FeatureScaling:
    """How a tuner's weight vector maps back to weights for the table's unscaled features.

    Attributes:
        names: The feature at each position of the vector.
        scales: A tuner's weight is the unscaled weight times this.
        lower: The lower bounds of the unscaled weights.
        upper: The upper bounds of the unscaled weights.
    """

    names: list[str]
    scales: Floats
    lower: Floats
    upper: Floats

    def weights(self, vector: Floats) -> dict[str, float]:
        """Return the unscaled weights of a tuner's vector, by feature name."""
        unscaled = (vector / self.scales).clip(self.lower, self.upper) + 0.0  # no negative zero
        return dict(zip(self.names, unscaled.tolist(), strict=True))


def make_problem(
    table: Table, counts: Ints, metric: Metric, settings: Tuning, start: Mapping[str, float] | None
) -> tuple[Problem, FeatureScaling]:
    """Select and scale a table's features for a tuner.

    Args:
        table: The n-best list, with any scorers' columns.
        counts: The metric's sufficient statistics for each row of the table.
        metric: The metric to tune for.
        settings: The settings that name the features to tune and bound their weights.
        start: The initial weights by name, or None to start from the decoder's ranking.

    Returns:
        The problem, and the scaling that turns its weight vectors back into named weights.
    """
    has_own_start = start is not None
    names, start = _select_features(table, settings.features, start)
    if not has_own_start:
        names = _without_repeats(table, names, settings)
    lists, deviations = _scale_features(table, names)
    lower, upper = _weight_bounds(names, settings)
    weights = np.array([start.get(name, 0) for name in names], np.float64).clip(lower, upper)

    constant = deviations == 0
    constant_names = [name for name in compress(names, constant) if name not in table.derived_names]
    if constant_names:
        log.info(f"constant within every list, so not tuned: {', '.join(constant_names)}")
    lower[constant] = weights[constant]
    upper[constant] = weights[constant]
    deviations[constant] = 1

    scales = deviations / (score_deviation(lists, weights * deviations) or 1)
    length_direction = np.zeros(len(names))
    length_direction[: len(lists.dense)] = _length_direction(table, lists)
    problem = Problem(
        lists=lists,
        counts=counts,
        sentence_scores=metric.sentence_scores(counts),
        formula=metric.formula,
        start=weights * scales,
        lower=lower * scales,
        upper=upper * scales,
        length_direction=length_direction,
    )
    return problem, FeatureScaling(names, scales, lower, upper)


def _select_features(
    table: Table, patterns: Sequence[str], start: Mapping[str, float] | None
) -> tuple[list[str], Mapping[str, float]]:
    """Return the features to tune, sparse ones last, and their start weights.

    Without start weights, the decoder's ranking and the length join the list's features.
    """
    start_weights = start or decoder_weights(table)
    selected: set[str] = set()
    if patterns:
        for pattern in patterns:
            selected.update(matching_names(pattern, table.all_names))
    else:
        selected.update(table.names, table.features.sparse_names, start_weights)
        if not start:
            selected.add(LENGTH)
    names = [name for name in table.all_names if name in selected]
    if selected.isdisjoint(start_weights):
        return names, dict.fromkeys(names, 1.0)
    return names, start_weights


def _without_repeats(table: Table, names: list[str], settings: Tuning) -> list[str]:
    """Drop each column that equals an earlier one, as Score does the total, unless it is bounded.

    The first then has the whole weight, and gets the whole credit in an explanation.
    """
    bounded = {name for pattern in settings.bounds for name in matching_names(pattern, names)}
    dense_names = {*table.derived_names, *table.names}
    alike: dict[bytes, list[Floats]] = {}  # by a sample of their values
    kept = []
    for name in names:
        if name in dense_names and name not in bounded and not name.startswith(f"{SYSTEM}."):
            column = table.column(name)
            earlier = alike.setdefault(column[:: 1 + len(column) // 64].tobytes(), [])
            if any(np.array_equal(column, other) for other in earlier):
                continue
            earlier.append(column)
        kept.append(name)
    return kept


def _scale_features(table: Table, names: list[str]) -> tuple[CandidateArrays, Floats]:
    """Return the scaled features, and what each was divided by.

    The divisor is given as 0 for a feature that is constant within every list.
    """
    has_hypotheses = np.diff(table.offsets) > 0
    starts = table.offsets[:-1][has_hypotheses]
    ends = table.offsets[1:][has_hypotheses]
    deviations = np.zeros(len(names))

    sparse_names = table.features.sparse_names
    stays_sparse = set(sparse_names) if len(sparse_names) > MAX_DENSIFIED else set()
    positions = {name: position for position, name in enumerate(names) if name in stays_sparse}
    new_columns = np.array([positions.get(name, -1) for name in sparse_names], np.int32)
    sparse = table.features.sparse.renumbered(new_columns)
    # Centring would make a sparse feature dense, so it is only divided by its largest magnitude.
    np.maximum.at(deviations, sparse.columns, abs(sparse.values))
    sparse.values[:] /= deviations[sparse.columns].clip(min=1e-300)

    dense = np.empty((len(names) - len(positions), len(table)))
    for feature, name in enumerate(names[: len(dense)]):
        dense[feature] = table.column(name)
        if is_constant(dense[feature], starts):
            dense[feature] = 0
        deviations[feature] = _standardise(dense[feature], starts, ends)
        if not np.isfinite(deviations[feature]):
            raise InputError(f"{table.path}: the values of {name} are too large; rescale them")
    return CandidateArrays(starts, ends, dense, sparse), deviations


def _weight_bounds(names: list[str], settings: Tuning) -> tuple[Floats, Floats]:
    """Return the lower and the upper bound of each feature's unscaled weight."""
    bounds = dict.fromkeys(names, (-np.inf, np.inf))
    for pattern, limits in settings.bounds.items():
        for name in matching_names(pattern, names):
            bounds[name] = limits
    lower, upper = np.array(list(bounds.values()), np.float64).T.copy()
    return lower, upper


def _length_direction(table: Table, lists: CandidateArrays) -> Floats:
    """Return dense weights: 1 or -1 for the feature that best measures length, if any does."""
    lengths = table.column(LENGTH)
    _standardise(lengths, lists.starts, lists.ends)
    correlations = np.einsum("fr,r->f", lists.dense, lengths) / len(lengths)
    direction = np.zeros(len(correlations))
    if len(correlations) and abs(correlations).max() > MIN_LENGTH_CORRELATION:
        best = abs(correlations).round(9).argmax()
        direction[best] = np.sign(correlations[best])
    return direction


@kernel
def _standardise(column: Floats, starts: Ints, ends: Ints) -> float:
    """Centre a column within each list and scale it to unit deviation, in place.

    Returns the deviation that it had before.
    """
    squares = 0.0
    for sentence in range(len(starts)):
        start = starts[sentence]
        end = ends[sentence]
        # Subtracting the first value before the mean makes a constant exactly 0.
        first = column[start]
        total = 0.0
        for row in range(start, end):
            column[row] -= first
            total += column[row]
        for row in range(start, end):
            column[row] -= total / (end - start)
            squares += column[row] ** 2
    deviation = np.sqrt(squares / len(column))
    if deviation:
        for row in range(len(column)):
            column[row] /= deviation
    return deviation
