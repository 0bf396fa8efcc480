"""Tuning: from a list and its references to weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.formats.systems import with_baseline
from rescoring.metrics.metric import Metric
from rescoring.metrics.references import References
from rescoring.nbest.column import Column
from rescoring.nbest.table import Table, best_rows
from rescoring.runtime.progress import log
from rescoring.settings import Matching
from rescoring.storage.files import AnyPath
from rescoring.weights.weights import Pruning, ScorerRecord, Weights
from tuning.columns import make_problem
from tuning.methods.combined import best_method
from tuning.problem import Problem
from tuning.settings import Tuning
from tuning.tuners import held_out_weights, mean_weights, tuner_named, winners_by_fold
from wikirescore.inputs.lists import Nbest, checked, read_nbest
from wikirescore.inputs.pruning import Scorers, pruned, split_by_cost
from wikirescore.inputs.scorers import Models, load_scorers, records_of, with_scores
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.systems import Systems
from wikirescore.inputs.texts import Texts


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
    method: str  # the tuner whose weights these are, which `auto` chooses
    best_system: str | None = None  # with several systems, the one that `decoder` is for


@dataclass(frozen=True)
class TuningJob:
    """A list that has its models' columns, and all else that tuning needs."""

    table: Table
    references: References
    tuning: Tuning
    start: Weights | None
    scorers: Mapping[str, ScorerRecord]
    matching: Matching
    pruning: Pruning | None = None


@dataclass(frozen=True)
class Tuned:
    """The weights that tuning found, and their scores on the tuning list."""

    weights: Weights
    figures: TuningFigures
    job: TuningJob = field(repr=False, compare=False)
    # Each sentence's row or -1: under weights tuned without it, if there were folds.
    choices: Ints = field(repr=False, compare=False)
    # Runs of sentences, each with the weights that made those choices.
    choosers: Sequence[tuple[Ints, Mapping[str, float]]] = field(repr=False, compare=False)

    @property
    def table(self) -> Table:
        """The tuning list, with its models' columns."""
        return self.job.table

    def without(self, scorer: str, **changes: Any) -> "Tuned":
        """Tune again with one scorer's weights held at 0. `changes` are to the settings."""
        own = (name for name, value in self.weights.values.items() if value)
        bounds = {name: (0.0, 0.0) for name in own if Column.named(name).scorer == scorer}
        tuning = self.job.tuning
        tuning = msgspec.structs.replace(tuning, bounds=tuning.bounds | bounds, **changes)
        return tune_weights(replace(self.job, tuning=tuning))


def tune(
    nbest: Nbest = (),
    refs: Texts = (),
    models: Models = (),
    *,
    scores: Any = None,
    source: Texts | None = None,
    systems: Systems = (),
    tuning: Tuning | None = None,
    start: Weights | AnyPath | None = None,
    scoring: Scoring | None = None,
    matching: Matching | None = None,
) -> Tuned:
    """Weigh a list's features and the models' columns, so that the best hypotheses win.

    Args:
        nbest: A list, in any form that `read_nbest` takes.
        refs: One or more files of references, or a reference or a list of them for each sentence.
            By default they are the list's own.
        models: What --model takes, functions from texts to scores, or `Scorer` objects.
        scores, source, systems: As for `read_nbest`.
        tuning: The method, the metric and their settings.
        start: Weights to start from, in place of the decoder's ranking.
        scoring: The device, the cache, and the models' own settings.
        matching: How the hypotheses are compared with the references.

    Returns:
        The weights, and their scores on this list.
    """
    tuning = tuning or Tuning()
    scoring = scoring or Scoring()
    matching = matching or Matching()
    table = read_nbest(nbest, scores=scores, source=source, systems=systems)
    table, references = checked(table, refs, matching)
    if start is not None and not isinstance(start, Weights):
        start = Weights.load(start)
    loaded: Scorers = load_scorers(models, scoring, table)
    job = TuningJob(table, references, tuning, start, records_of(loaded), matching)
    if tuning.prune:
        cheap, loaded = split_by_cost(loaded)
        if not loaded:
            raise InputError("--prune spares a neural model, but no --model is one; leave it out")
        job = _pruned_job(replace(job, table=with_scores(table, cheap, scoring)), tuning.prune)
    return tune_weights(replace(job, table=with_scores(job.table, loaded, scoring)))


def _pruned_job(job: TuningJob, keep: int) -> TuningJob:
    """Tune the columns that there are so far, and keep the hypotheses that do best by them."""
    plain = msgspec.structs.replace(job.tuning, folds=0, runs=1, features=(), bounds={})
    first_pass = tune_weights(replace(job, tuning=plain))
    pruning = Pruning(keep, dict(first_pass.weights.values))
    return replace(job, table=pruned(first_pass.table, pruning), pruning=pruning)


def tune_weights(job: TuningJob) -> Tuned:
    """Run the job's tuner, and score its weights on the tuning list and by cross-validation."""
    table, references, tuning, start = job.table, job.references, job.tuning, job.start
    if start and not any(start.values.get(name) for name in table.all_names):
        raise InputError(f"{start.origin}: weighs no feature of {table.path}; check the file")

    metric = references.metric(tuning.metric)
    counts = references.counts(metric, table.tokens, table.offsets)
    if table.reading.systems and table.indices is None:
        table = with_baseline(table, _best_system(table, metric, counts))
        job = replace(job, table=table)
    problem, columns = make_problem(table, counts, metric, tuning, start.values if start else None)
    if problem.sentence_count <= problem.free[: len(problem.lists.dense)].sum():
        log.warning(
            f"{table.path}: no more sentences than features, so the weights may not carry over"
        )
    method = tuning.method
    if method == "auto":
        method = best_method(problem, tuning)
        log.info(f"{method} cross-validates best, so its weights are saved")
    runs = [
        tuner_named(method)(problem, msgspec.structs.replace(tuning, seed=tuning.seed + n))
        for n in range(tuning.runs)
    ]
    vector = runs[0] if len(runs) == 1 else mean_weights(problem, runs)

    empty_lists = np.flatnonzero(np.diff(table.offsets) == 0)
    empty_counts = references.counts_of_empty_output(metric, empty_lists)

    def score_of(rows: Ints) -> float:
        return metric.score(counts[rows[rows >= 0]].sum(0, np.float64) + empty_counts)

    values = _better_of(table, problem, columns.weights(vector), columns.weights(problem.start))
    winners = best_rows(table.weighted_sums(values), table.offsets)
    choices = winners.copy()
    sentences: Ints = np.flatnonzero(winners >= 0)
    choosers = [(sentences, values)]
    can_fold = tuning.folds and problem.sentence_count > 1
    if can_fold:
        tuner = tuner_named(tuning.method)  # for auto, each fold makes its own choice
        folds = held_out_weights(tuner, problem, tuning, tuning.folds)
        choices[sentences] = winners_by_fold(problem, folds)
        choosers = [(sentences[fold], columns.weights(vector)) for fold, vector in folds]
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
        method=method,
        best_system=table.reading.baseline_system,
    )
    weights = Weights(
        dict.fromkeys(table.names, 0.0) | values,
        frozenset(table.features.sparse_names),
        job.scorers,
        table.guesses(),
        msgspec.structs.replace(job.matching, trusted=False),
        tuning.metric,
        job.pruning,
        files=table.input_paths,
    )
    return Tuned(weights, figures, job, choices, choosers)


def _best_system(table: Table, metric: Metric, counts: Ints) -> str:
    """The system whose own output scores best, which tuning starts from and must beat."""
    names = table.reading.systems
    sums = counts.reshape(table.sentence_count, len(names), -1).sum(0, np.float64)
    return names[np.argmax(metric.sign * metric.scores(sums))]


def _better_of(
    table: Table, problem: Problem, tuned: dict[str, float], start: dict[str, float]
) -> dict[str, float]:
    """Unscaling can turn a near-tie, so the weights are held against the start again."""
    winners = np.array([best_rows(table.weighted_sums(w), table.offsets) for w in (tuned, start)])
    tuned_objective, start_objective = problem.objectives_of(winners[:, np.diff(table.offsets) > 0])
    return tuned if tuned_objective >= start_objective else start
