"""Confidence intervals, the p-value that agrees with them, and sacrebleu's paired tests."""

from collections.abc import Callable, Iterator

import numpy as np

from rescoring.arrays import Floats, Ints, blocks
from rescoring.metrics.metric import Metric

RESAMPLES, TRIALS = 1_000, 10_000
BLOCK_CELLS = 1 << 22
SIGNIFICANCE_LEVEL = 0.05


def _weighted_sums(counts: Floats, draws: int, draw: Callable[[int], Ints]) -> Floats:
    def parts() -> Iterator[Floats]:
        for part in blocks(draws, max(1, BLOCK_CELLS // len(counts))):
            yield draw(part.stop - part.start).astype(np.float64) @ counts

    return np.concatenate(list(parts()))


def bootstrap_scores(metric: Metric, counts: Ints, seed: int) -> Floats:
    """The same seed resamples the same sentences, which pairs two systems' scores."""
    rng, size = np.random.default_rng(seed), len(counts)

    def draw(resamples: int) -> Ints:
        return np.array(
            [np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(resamples)]
        )

    return metric.scores(_weighted_sums(counts.astype(np.float64), RESAMPLES, draw))


def interval(scores: Floats) -> tuple[float, float]:
    """The central 95%."""
    ordered = np.sort(scores)
    return float(ordered[len(scores) // 40]), float(ordered[-1 - len(scores) // 40])


def percentile_p(differences: Floats) -> float:
    """The two-sided p-value that is under 0.05 exactly when `interval(differences)` excludes 0."""
    beyond_zero = int(min((differences <= 0).sum(), (differences >= 0).sum()))
    # The resample nearest to zero counts as a half, so that p is never 0.05 itself.
    both_tails = max(1, 2 * beyond_zero - 1)
    return min(1.0, both_tails / len(differences))


def bootstrap_p(differences: Floats, observed: float) -> float:
    """sacrebleu's test. It is in effect one-sided, so it can pass where the interval includes 0."""
    return _p_value(abs(differences) - abs(differences).mean(), observed)


def randomisation_p(metric: Metric, counts: Ints, baseline: Ints, seed: int) -> float:
    """How often swapping the systems' sentences at random gives as large a difference."""
    rng = np.random.default_rng(seed)
    ours, theirs = counts.sum(0, np.float64), baseline.sum(0, np.float64)
    moves = (baseline - counts).astype(np.float64)
    moved = _weighted_sums(
        moves, TRIALS, lambda n: rng.integers(2, size=(n, len(counts)), dtype=np.int8)
    )
    differences = metric.scores(ours + moved) - metric.scores(theirs - moved)
    return _p_value(abs(differences), metric.score(ours) - metric.score(theirs))


def _p_value(chance: Floats, observed: float) -> float:
    # Ties count, unlike in sacrebleu, which finds a system significantly different from itself.
    return float(((chance >= abs(observed) - 1e-12).sum() + 1) / (len(chance) + 1))
