"""Tuning: from a list and its references to weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.metrics.references import References
from rescoring.nbest.column import Column
from rescoring.nbest.table import Table, best_rows
from rescoring.settings import Matching
from rescoring.storage.files import AnyPath
from rescoring.weights.weights import ScorerRecord, Weights
from tuning.columns import make_problem
from tuning.problem import Problem
from tuning.settings import Tuning
from tuning.tuners import held_out_winners, mean_weights, tuner_named
from wikirescore.inputs.lists import Nbest, Paths, checked, read_nbest, warn
from wikirescore.inputs.scorers import Models, load_scorers, with_scores
from wikirescore.inputs.settings import Scoring


class TuningFigures(msgspec.Struct, frozen=True):
    """Scores on the tuning list itself. Only `cross_validated` says what new text will gain."""

    metric: str
    signature: str
    sentences: int
    hypotheses: int
    decoder: float
    tuned: float
    cross_validated: float | None
    oracle: float
    length_ratio: float  # of the tuned translations to the references
    runs: list[float]  # each seed's own tuned score


@dataclass(frozen=True)
class TuningJob:
    """A list that has its models' columns, and all else that tuning needs."""

    table: Table
    references: References
    tuning: Tuning
    start: Weights | None
    scorers: Mapping[str, ScorerRecord]
    matching: Matching


@dataclass(frozen=True)
class Tuned:
    weights: Weights
    figures: TuningFigures
    job: TuningJob = field(repr=False, compare=False)
    # Each sentence's row or -1: under weights tuned without it, if there were folds.
    choices: Ints = field(repr=False, compare=False)

    @property
    def table(self) -> Table:
        return self.job.table

    def without(self, scorer: str, **changes: Any) -> "Tuned":
        """Tune again with one scorer's weights held at 0. `changes` are to the settings."""
        own = (name for name, value in self.weights.values.items() if value)
        bounds = {name: (0.0, 0.0) for name in own if Column.named(name).scorer == scorer}
        tuning = self.job.tuning
        tuning = msgspec.structs.replace(tuning, bounds=tuning.bounds | bounds, **changes)
        return tune_weights(replace(self.job, tuning=tuning))


def tune(
    nbest: Nbest,
    refs: Paths,
    models: Models = (),
    *,
    tuning: Tuning | None = None,
    start: Weights | AnyPath | None = None,
    scoring: Scoring | None = None,
    matching: Matching | None = None,
) -> Tuned:
    """Weigh a list's features and the models' columns. `start` replaces the decoder's ranking."""
    tuning, scoring, matching = tuning or Tuning(), scoring or Scoring(), matching or Matching()
    table, references = checked(read_nbest(nbest), refs, matching)
    if start is not None and not isinstance(start, Weights):
        start = Weights.load(start)
    loaded = load_scorers(models, scoring, table)
    records = {name: entry.record for name, entry in loaded.items()}
    table = with_scores(table, loaded, scoring)
    return tune_weights(TuningJob(table, references, tuning, start, records, matching))


def tune_weights(job: TuningJob) -> Tuned:
    table, references, tuning, start = job.table, job.references, job.tuning, job.start
    if start and not any(start.values.get(name) for name in table.all_names):
        raise InputError(f"{start.origin}: weighs no feature of {table.path}; check the file")

    metric = references.metric(tuning.metric)
    counts = references.counts(metric, table.tokens, table.offsets)
    problem, columns = make_problem(table, counts, metric, tuning, start.values if start else None)
    if problem.sentence_count <= problem.free[: len(problem.lists.dense)].sum():
        warn(f"{table.path}: no more sentences than features, so the weights may not carry over")
    tuner = tuner_named(tuning.method)
    runs = [
        tuner(problem, msgspec.structs.replace(tuning, seed=tuning.seed + n))
        for n in range(tuning.runs)
    ]
    vector = runs[0] if len(runs) == 1 else mean_weights(problem, runs)

    silence = references.counts_of_empty_output(metric, np.flatnonzero(np.diff(table.offsets) == 0))

    def score_of(rows: Ints) -> float:
        return metric.score(counts[rows[rows >= 0]].sum(0, np.float64) + silence)

    values = _real_weights(table, problem, columns.weights(vector), columns.weights(problem.start))
    winners = best_rows(table.weighted_sums(values), table.offsets)
    choices, can_fold = winners.copy(), tuning.folds and problem.sentence_count > 1
    if can_fold:
        choices[winners >= 0] = held_out_winners(tuner, problem, tuning, tuning.folds)
    figures = TuningFigures(
        metric.name,
        references.signature(metric),
        table.sentence_count,
        len(table),
        decoder=score_of(table.first_choices()),
        tuned=score_of(winners),
        cross_validated=score_of(choices) if can_fold else None,
        oracle=score_of(best_rows(problem.sentence_scores, table.offsets)),
        length_ratio=references.length_ratio(table.tokens_of(winners)),
        runs=[score_of(problem.winners(run)[0]) for run in runs],
    )
    weights = Weights(
        dict.fromkeys(table.names, 0.0) | values,
        frozenset(table.features.sparse_names),
        job.scorers,
        table.guesses(),
        msgspec.structs.replace(job.matching, trusted=False),
        tuning.metric,
        files=table.input_paths,
    )
    return Tuned(weights, figures, job, choices)


def _real_weights(
    table: Table, problem: Problem, tuned: dict[str, float], start: dict[str, float]
) -> dict[str, float]:
    """Unscaling can turn a near-tie, so the weights are held against the start again."""
    winners = np.array([best_rows(table.weighted_sums(w), table.offsets) for w in (tuned, start)])
    found = problem.objectives_of(winners[:, np.diff(table.offsets) > 0])
    return tuned if found[0] >= found[1] else start
