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
from wikirescore.inputs.lists import Nbest, Paths, as_list, read_nbest, settle_first_id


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

    With `nbest`, also give its oracle; its first choices are then the default baseline.
    """
    names: list[str] = as_list(metrics)
    for name in names:
        check_choice("metric", name, METRICS)
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")
    paths: list[AnyPath] = as_list(translations)
    reference_paths: list[AnyPath] = as_list(refs)
    outputs, files = (
        [(path, read_lines(path)) for path in group] for group in (paths, reference_paths)
    )
    # Editors leave blank lines at the end, but a last translation can be empty too.
    count = min(len(lines) for _, lines in outputs + files)
    count = len(outputs[0][1]) if any(outputs[0][1][count:]) else count
    if not outputs[0][1]:
        raise InputError(f"{paths[0]}: empty; give one translation per line")

    def words(path: AnyPath, lines: list[str]) -> Tokens:
        return merge_subwords(Tokens.from_lines(aligned_lines(lines, path, count, paths[0])))

    runs = [words(*output) for output in outputs]
    origins: list[object] = list(paths)
    table = None if nbest is None else settle_first_id(read_nbest(nbest), files[0][1])
    compared = None
    if table is not None:
        aligned_lines(outputs[0][1][:count], paths[0], table.sentence_count, table.path)
        aligned_lines([""] * table.sentence_count, table.path, count, paths[0])
        enforce(list_problems(table, needs_order=baseline is None))
        compared = table.tokens_of(table.first_choices())
        origins.append(table.path)
    texts = [*runs, *([] if compared is None else [compared])]
    if baseline is not None:
        compared = words(baseline, read_lines(baseline))
        texts.append(compared)
        origins.append(baseline)
    matching = matching or Matching()
    conventions = list(map(Conventions.of, texts))
    tokenised = None if table is None else table.reading.tokenised
    references = References.of(files, conventions, count, paths[0], matching, tokenised)
    enforce(
        problem
        for text, origin in zip(texts, origins, strict=True)
        for problem in reference_problems(text, origin, references, matching.trusted)
    )

    baselines = [] if compared is None else [compared]
    return [
        evaluate_runs(references.metric(n), references, runs, baselines, table, seed) for n in names
    ]


class _Runs:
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
    ours, comparison, oracle = _Runs(metric, references, runs, seed), None, None
    if baselines:
        theirs = _Runs(metric, references, baselines, seed)
        a, b = ours.median, theirs.median
        # The mean of equal runs can be off in its last bit, which must not count as a difference.
        differences = (ours.resampled.mean(0) - theirs.resampled.mean(0)).round(12) + 0.0
        comparison = Comparison(
            theirs.mean,
            round(ours.mean - theirs.mean, 12) + 0.0,
            interval(differences),
            percentile_p(differences),
            bootstrap_p(ours.resampled[a] - theirs.resampled[b], ours.scores[a] - theirs.scores[b]),
            randomisation_p(metric, ours.counts[a], theirs.counts[b], seed),
        )
    if table is not None:
        gains = metric.sentence_scores(references.counts(metric, table.tokens, table.offsets))
        oracle = references.score(metric, table.tokens_of(best_rows(gains, table.offsets)))
    return Evaluation(
        metric.name,
        references.signature(metric),
        ours.mean,
        interval(ours.resampled.mean(0)),
        references.length_ratio(runs[ours.median]),
        ours.scores,
        float(np.std(ours.scores, ddof=1)) if len(runs) > 1 else None,
        comparison,
        oracle,
        metric.sign < 0,
    )
