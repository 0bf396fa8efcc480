"""Scores, confidence intervals and significance."""

from collections.abc import Sequence

import msgspec
import numpy as np

from rescoring.checks.lists import list_problems
from rescoring.checks.problems import enforce
from rescoring.checks.references import reference_problems
from rescoring.errors import InputError, check_choice
from rescoring.metrics.metric import Metric
from rescoring.metrics.references import References, aligned_lines
from rescoring.nbest.table import Table, best_rows
from rescoring.settings import METRICS, Matching
from rescoring.storage.files import AnyPath, read_lines
from rescoring.text.conventions import Conventions
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens
from tuning.significance import (
    bootstrap_p,
    bootstrap_scores,
    interval,
    percentile_p,
    randomisation_p,
)
from wikirescore.inputs.arguments import Paths, as_list, as_paths
from wikirescore.inputs.lists import Nbest, read_nbest, settle_first_id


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


def evaluate(
    translations: Paths,
    refs: Paths,
    *,
    baseline: AnyPath | None = None,
    nbest: Nbest | None = None,
    metrics: str | Sequence[str] = "bleu",
    matching: Matching | None = None,
    seed: int = 1,
) -> list[Evaluation]:
    """Score a file of translations, or several from different tuner seeds.

    Args:
        translations: One or more files, each with one translation per line.
        refs: One or more files of references.
        baseline: A file of translations to compare with.
        nbest: The list they came from. It gives the oracle, and by default the baseline.
        metrics: Any of bleu, chrf, ter and wer.
        matching: How translations are compared with references.
        seed: The random seed for resampling.

    Returns:
        One evaluation for each metric.
    """
    names: list[str] = as_list(metrics)
    for name in names:
        check_choice("metric", name, METRICS)
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    run_files = [(path, read_lines(path)) for path in as_paths(translations)]
    reference_files = [(path, read_lines(path)) for path in as_paths(refs)]
    first_path, first_lines = run_files[0]
    if not first_lines:
        raise InputError(f"{first_path}: empty; give one translation per line")
    # Editors leave blank lines at the end, but a last translation can be empty too.
    count = min(len(lines) for _, lines in run_files + reference_files)
    if any(first_lines[count:]):
        count = len(first_lines)

    def words(path: AnyPath, lines: list[str]) -> Tokens:
        return merge_subwords(Tokens.from_lines(aligned_lines(lines, path, count, first_path)))

    runs = [words(path, lines) for path, lines in run_files]
    texts = list(runs)
    origins = [path for path, _ in run_files]
    table = None
    if nbest is not None:
        table = settle_first_id(read_nbest(nbest), reference_files[0][1])
        aligned_lines(first_lines[:count], first_path, table.sentence_count, table.path)
        aligned_lines([""] * table.sentence_count, table.path, count, first_path)
        enforce(list_problems(table, needs_order=baseline is None))
        texts.append(table.tokens_of(table.first_choices()))
        origins.append(table.path)
    if baseline is not None:
        texts.append(words(baseline, read_lines(baseline)))
        origins.append(baseline)
    baselines = texts[-1:] if len(texts) > len(runs) else []

    matching = matching or Matching()
    conventions = [Conventions.of(text) for text in texts]
    tokenised = None if table is None else table.reading.tokenised
    references = References.of(reference_files, conventions, count, first_path, matching, tokenised)
    for text, origin in zip(texts, origins, strict=True):
        enforce(reference_problems(text, origin, references, matching.trusted))
    return [
        evaluate_runs(references.metric(name), references, runs, baselines, table, seed)
        for name in names
    ]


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
