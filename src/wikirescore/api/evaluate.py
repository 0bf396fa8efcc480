"""Scores, confidence intervals and significance."""

from collections.abc import Sequence

import msgspec
import numpy as np

from rescoring.errors import InputError, check_choice
from rescoring.metrics.error_rates import WordErrors
from rescoring.metrics.metric import Metric
from rescoring.metrics.references import References
from rescoring.nbest.table import Table, best_rows
from rescoring.settings import METRICS, Matching
from rescoring.text.tokens import Tokens
from tuning.significance import (
    bootstrap_p,
    bootstrap_scores,
    interval,
    percentile_p,
    randomisation_p,
)
from wikirescore.api.rescored import Rescored
from wikirescore.inputs.arguments import as_list, is_given
from wikirescore.inputs.compared import compare_inputs
from wikirescore.inputs.lists import Nbest
from wikirescore.inputs.systems import Systems, load_systems
from wikirescore.inputs.texts import Texts, load_texts


class Comparison(msgspec.Struct, frozen=True):
    """How a system differs from a baseline. With several runs, their means are compared."""

    baseline: float
    difference: float  # the score less the baseline's, so a better error rate is negative
    interval: tuple[float, float]  # 95%, by the paired bootstrap
    p: float  # from the same resamples: under 0.05 exactly when the interval excludes 0
    # sacrebleu's two tests, on the median runs.
    bootstrap_p: float
    randomisation_p: float


class Evaluation(msgspec.Struct, frozen=True):
    """A system's score by one metric. With several runs, the score is their mean."""

    metric: str
    signature: str
    score: float
    interval: tuple[float, float]  # 95%, by the bootstrap over sentences
    length_ratio: float
    runs: list[float]
    deviation: float | None  # between the runs
    comparison: Comparison | None
    oracle: float | None
    lower_is_better: bool  # as for WER and TER
    errors: WordErrors | None = None  # for WER, of the median run
    system: str | None = None  # its name, among several


def evaluate(
    translations: Texts | Rescored = (),
    refs: Texts = (),
    *,
    baseline: Texts | None = None,
    systems: Systems = (),
    nbest: Nbest | None = None,
    metrics: str | Sequence[str] = "bleu",
    matching: Matching | None = None,
    seed: int = 1,
) -> list[Evaluation]:
    """Score one system's translations, or compare several systems with a baseline.

    Args:
        translations: A file with one translation per line, a list of them, or what `rescore`
            returned. Several files are runs with different seeds, whose mean is scored.
        refs: References, as for `tune`. By default they are those in `nbest`.
        baseline: Translations to compare with.
        systems: In place of `translations`, several systems as for `read_nbest`. Without another
            baseline, the first is the baseline.
        nbest: The list they came from. It gives the oracle, and by default the baseline.
        metrics: Any of bleu, chrf, ter and wer.
        matching: How translations are compared with references.
        seed: The random seed for resampling.

    Returns:
        One evaluation for each metric; with `systems`, that for each system in turn.
    """
    names: list[str] = as_list(metrics)
    for name in names:
        check_choice("metric", name, METRICS)
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    if isinstance(translations, Rescored):
        nbest = translations.table if nbest is None else nbest
        translations = [translations.translations]
    if is_given(translations) == is_given(systems):
        raise InputError("give either one system's translations, or several files with --systems")
    named = load_systems(systems) if systems else {}
    outputs = list(named.values()) or load_texts(translations, "the translations")
    compared = compare_inputs(outputs, refs, baseline, nbest, matching or Matching())
    references, table = compared.references, compared.table
    if not systems:
        runs, baselines = compared.outputs, compared.baselines
        return [
            evaluate_runs(references.metric(n), references, runs, baselines, table, seed)
            for n in names
        ]

    evaluations = []
    for system, output in zip(named, compared.outputs, strict=True):
        is_baseline = not compared.baselines and output is compared.outputs[0]
        baselines = [] if is_baseline else compared.baselines or compared.outputs[:1]
        for metric in map(references.metric, names):
            evaluation = evaluate_runs(metric, references, [output], baselines, table, seed)
            evaluations.append(msgspec.structs.replace(evaluation, system=system))
    return evaluations


class _Runs:
    """The scores of one system's runs, on the whole text and on its bootstrap resamples."""

    def __init__(self, metric: Metric, references: References, runs: list[Tokens], seed: int):
        self.counts = [references.counts(metric, run) for run in runs]
        self.scores = [metric.score(counts.sum(0, np.float64)) for counts in self.counts]
        self.mean = float(np.mean(self.scores))
        self.median = int(np.argsort(self.scores, kind="stable")[(len(runs) - 1) // 2])
        self.resampled = np.array([bootstrap_scores(metric, c, seed) for c in self.counts])


def evaluate_runs(
    metric: Metric,
    references: References,
    runs: list[Tokens],
    baselines: list[Tokens],
    table: Table | None = None,
    seed: int = 1,
) -> Evaluation:
    """Score a system's runs, and compare them with a baseline's runs, if there are any.

    With the `table` that the runs were chosen from, the result has its oracle too.
    """
    system = _Runs(metric, references, runs, seed)
    comparison = None
    if baselines:
        comparison = _compare(metric, system, _Runs(metric, references, baselines, seed), seed)
    oracle = None
    if table is not None:
        gains = metric.sentence_scores(references.counts(metric, table.tokens, table.offsets))
        oracle = references.score(metric, table.tokens_of(best_rows(gains, table.offsets)))
    return Evaluation(
        metric=metric.name,
        signature=references.signature(metric),
        score=system.mean,
        interval=interval(system.resampled.mean(0)),
        length_ratio=references.length_ratio(runs[system.median]),
        runs=system.scores,
        deviation=float(np.std(system.scores, ddof=1)) if len(runs) > 1 else None,
        comparison=comparison,
        oracle=oracle,
        lower_is_better=metric.sign < 0,
        errors=references.word_errors(runs[system.median]) if metric.name == "WER" else None,
    )


def _compare(metric: Metric, system: _Runs, baseline: _Runs, seed: int) -> Comparison:
    # The mean of equal runs can be off in its last bit, which must not count as a difference.
    # Adding 0.0 turns -0.0 into 0.0.
    differences = (system.resampled.mean(0) - baseline.resampled.mean(0)).round(12) + 0.0
    ours, theirs = system.median, baseline.median
    return Comparison(
        baseline=baseline.mean,
        difference=round(system.mean - baseline.mean, 12) + 0.0,
        interval=interval(differences),
        p=percentile_p(differences),
        bootstrap_p=bootstrap_p(
            system.resampled[ours] - baseline.resampled[theirs],
            system.scores[ours] - baseline.scores[theirs],
        ),
        randomisation_p=randomisation_p(metric, system.counts[ours], baseline.counts[theirs], seed),
    )
