"""Between a table's named columns and a tuner's scaled vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.compiled import kernel
from rescoring.errors import InputError
from rescoring.formats.features import label_of
from rescoring.metrics.metric import Metric
from rescoring.progress import log
from rescoring.table import LENGTH, RANK, TOTAL, Table, best_rows
from tuning.problem import Lists, Problem
from tuning.settings import Tuning

# So few sparse features are tuned as dense ones, which lets MERT reach them.
MAX_DENSIFIED = 32


def matching_names(pattern: str, names: Sequence[str]) -> list[str]:
    """A feature's name, its label (TranslationModel0), its scorer (LSTM0), or a pattern (LM*)."""
    found = [
        name
        for name in names
        if pattern in (name, label_of(name), name.partition(".")[0]) or fnmatchcase(name, pattern)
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
    """Without start weights, the decoder's own ranking and the length join the features."""
    sparse_names = table.features.sparse_names
    added = [] if start else [*decoder_weights(table), LENGTH]
    names = list(dict.fromkeys([*added, *(n for n in start or () if n in table.derived_names)]))
    names += [*table.names, *sparse_names]
    if settings.features:
        known = list(dict.fromkeys([*table.derived_names, *names]))
        chosen = {name for pattern in settings.features for name in matching_names(pattern, known)}
        names = [name for name in known if name in chosen]
    few = len(sparse_names) <= MAX_DENSIFIED
    stays_sparse = set() if few else set(sparse_names)
    dense_names = [name for name in names if name not in stays_sparse]

    starts, ends = (
        rows[np.diff(table.offsets) > 0] for rows in (table.offsets[:-1], table.offsets[1:])
    )
    dense, deviations = np.empty((len(dense_names), len(table))), np.ones(len(names))
    for number, name in enumerate(dense_names):
        dense[number] = table.column(name)
        deviations[number] = _standardise(dense[number], starts, ends)
    if not np.isfinite(deviations).all():
        huge = names[np.argmin(np.isfinite(deviations))]
        raise InputError(f"{table.path}: the values of {huge} are too large to tune; rescale them")
    numbers = {name: number for number, name in enumerate(names) if name in stays_sparse}
    sparse = table.features.sparse.renumbered(
        np.array([numbers.get(n, -1) for n in sparse_names], np.int32)
    )
    sizes = np.zeros(len(names))
    np.maximum.at(sizes, sparse.columns, abs(sparse.values))
    deviations[len(dense) :] = np.where(sizes, sizes, 1)[len(dense) :]
    sparse.values[:] /= deviations[sparse.columns]

    start = start or (
        decoder_weights(table) if set(added[:1]) <= set(names) else dict.fromkeys(names, 1.0)
    )
    lower, upper = _bounds(names, settings)
    real_start = np.array([start.get(name, 0) for name in names], np.float64).clip(lower, upper)
    constant = deviations == 0
    if constant_names := [n for n, c in zip(names, constant, strict=True) if c and n not in added]:
        log.info(f"constant within every list, so not tuned: {', '.join(constant_names)}")
    lower[constant] = upper[constant] = real_start[constant]
    deviations[constant] = 1

    length = np.zeros(len(names))
    unscaled = Problem(
        Lists(starts, ends, dense, sparse),
        counts,
        metric.gains(counts),
        metric.formula,
        real_start * deviations,
        lower,
        upper,
        length,
    )
    unit = (
        np.abs(unscaled.normalised(unscaled.start)).sum() / (np.abs(unscaled.start).sum() or 1) or 1
    )
    scales = deviations * unit
    length[: len(dense)] = _as_length(table, dense, starts, ends)
    scaled = {"start": real_start * scales, "lower": lower * scales, "upper": upper * scales}
    return replace(unscaled, **scaled), Columns(names, scales, lower, upper)


def _bounds(names: list[str], settings: Tuning) -> tuple[Floats, Floats]:
    bounds = dict.fromkeys(names, (-np.inf, np.inf))
    for pattern, limits in settings.bounds.items():
        bounds.update(dict.fromkeys(matching_names(pattern, names), limits))
    lower, upper = np.array(list(bounds.values()), np.float64).T.copy()
    return lower, upper


def _as_length(table: Table, dense: Floats, starts: Ints, ends: Ints) -> Floats:
    """Plus or minus one for the feature that best measures length, if any does."""
    length = table.column(LENGTH)
    _standardise(length, starts, ends)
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
