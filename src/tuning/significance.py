"""Confidence intervals, the p-value that agrees with them, and sacrebleu's paired tests."""

from collections.abc import Callable

import numpy as np

from rescoring.arrays import Floats, Ints, blocks
from rescoring.metrics.metric import Metric

RESAMPLES = 1_000  # of the bootstrap
TRIALS = 10_000  # of approximate randomisation
BLOCK_CELLS = 1 << 22  # the most sentence weights that are drawn at once
SIGNIFICANCE_LEVEL = 0.05


def bootstrap_scores(metric: Metric, counts: Ints, seed: int) -> Floats:
    """Return the metric's corpus score on each bootstrap resample of the sentences.

    `counts` has one row for each sentence. The same seed resamples the same sentences, which pairs
    two systems' scores.
    """
    rng = np.random.default_rng(seed)
    size = len(counts)

    def draw_frequencies(resamples: int) -> Ints:
        return np.array(
            [np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(resamples)]
        )

    return metric.scores(_weighted_sums(counts.astype(np.float64), RESAMPLES, draw_frequencies))


def interval(scores: Floats) -> tuple[float, float]:
    """Return the ends of the central 95% of the resampled scores."""
    ordered = np.sort(scores)
    tail = len(scores) // 40  # 2.5%
    return float(ordered[tail]), float(ordered[-1 - tail])


def percentile_p(differences: Floats) -> float:
    """Return the two-sided p-value of the resampled differences between two systems' scores.

    It is under 0.05 exactly when their 95% confidence interval excludes 0.
    """
    beyond_zero = int(min((differences <= 0).sum(), (differences >= 0).sum()))
    # The resample nearest to zero counts as a half, so that p is never 0.05 itself.
    both_tails = max(1, 2 * beyond_zero - 1)
    return min(1.0, both_tails / len(differences))


def bootstrap_p(differences: Floats, observed: float) -> float:
    """Return sacrebleu's paired bootstrap p-value, from the resampled and observed differences.

    The test is in effect one-sided, so it can pass where the confidence interval includes 0.
    """
    return _p_value(abs(differences) - abs(differences).mean(), observed)


def randomisation_p(metric: Metric, counts: Ints, baseline: Ints, seed: int) -> float:
    """Run the approximate randomisation test on two systems.

    Args:
        metric: The metric that both sets of counts are for.
        counts: The system's counts, with one row for each sentence.
        baseline: The baseline's counts for the same sentences.
        seed: The seed of the random swaps.

    Returns:
        How often swapping the systems' sentences at random gives as large a difference.
    """
    rng = np.random.default_rng(seed)

    def draw_swaps(trials: int) -> Ints:
        return rng.integers(2, size=(trials, len(counts)), dtype=np.int8)

    system_sums = counts.sum(0, np.float64)
    baseline_sums = baseline.sum(0, np.float64)
    swapped = _weighted_sums((baseline - counts).astype(np.float64), TRIALS, draw_swaps)
    differences = metric.scores(system_sums + swapped) - metric.scores(baseline_sums - swapped)
    observed = metric.score(system_sums) - metric.score(baseline_sums)
    return _p_value(abs(differences), observed)


def _weighted_sums(counts: Floats, draws: int, draw_weights: Callable[[int], Ints]) -> Floats:
    """Sum the sentences' counts under random weights, `draws` times.

    `draw_weights(n)` returns n rows of one weight for each sentence.
    """
    block_size = max(1, BLOCK_CELLS // len(counts))
    sums = [
        draw_weights(block.stop - block.start).astype(np.float64) @ counts
        for block in blocks(draws, block_size)
    ]
    return np.concatenate(sums)


def _p_value(null_differences: Floats, observed: float) -> float:
    # Ties count, unlike in sacrebleu, which finds a system significantly different from itself.
    as_extreme = (null_differences >= abs(observed) - 1e-12).sum()
    return float((as_extreme + 1) / (len(null_differences) + 1))
