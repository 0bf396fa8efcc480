"""How far to move from the decoder towards a ranker's weights.

A ranking loss fits the whole list, not its top, and sentence scores get the length wrong. Used as
they are, such weights lose to the decoder. So two numbers are chosen on the corpus score: the
ranker's share, and a length bonus.
"""

import numpy as np

from rescoring.arrays import Floats
from rescoring.metrics.formulas import merits
from tuning.problem import Problem

SHARES = np.linspace(0, 1, 11)
BONUSES = np.linspace(-0.8, 0.8, 9)  # in deviations of the score, per deviation of the length
STANDARD_ERRORS = 1.0


def finish(problem: Problem, ranker: Floats) -> Floats:
    """The mixture whose gain over the start is largest, less its standard error."""
    step = problem.normalised(ranker) - problem.start
    grid = (
        problem.start + SHARES[:, None, None] * step + BONUSES[:, None] * problem.length_direction
    )
    candidates = problem.clip(grid.reshape(-1, len(step)))
    counts = problem.counts[problem.winners(np.vstack([problem.start, candidates]))]
    sums = counts.sum(1, np.float64)
    found = merits(problem.formula, sums)
    gains = found[1:] - found[0]
    errors = np.array([_standard_error(problem.formula, other, counts[0]) for other in counts[1:]])
    # The corpus score is jagged. Its average over neighbouring mixtures says more about new text.
    assured = _blurred((gains - STANDARD_ERRORS * errors).reshape(grid.shape[:2])).ravel()
    assured[gains <= 0] = 0
    return candidates[assured.argmax()] if assured.max() > 0 else problem.start


def _standard_error(formula: int, counts: Floats, baseline: Floats) -> float:
    """Of the difference between two corpus scores, by the jackknife over sentences."""
    without_one = [merits(formula, rows.sum(0, np.float64) - rows) for rows in (counts, baseline)]
    return float(np.std(without_one[0] - without_one[1]) * np.sqrt(len(counts) - 1))


def _blurred(values: Floats) -> Floats:
    def gaussian(size: int) -> Floats:
        weights = np.exp(-0.5 * np.subtract.outer(np.arange(size), np.arange(size)) ** 2)
        return weights / weights.sum(1, keepdims=True)

    return gaussian(len(values)) @ values @ gaussian(values.shape[1]).T
