"""How far to move from the decoder towards a ranker's weights.

A ranking loss fits the whole list, not its top, and sentence scores get the length wrong. Used as
they are, such weights lose to the decoder. So two numbers are chosen on the corpus score: the
ranker's share, and a length bonus.
"""

from itertools import product

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.metrics.formulas import objectives
from tuning.problem import Problem

SHARES = np.linspace(0, 1, 11)
BONUSES = np.linspace(-0.8, 0.8, 9)  # in deviations of the score, per deviation of the length
STANDARD_ERRORS = 1.0


def finish(problem: Problem, ranker: Floats) -> Floats:
    """The mixture whose gain over the start is largest, less its standard error."""
    step = problem.normalised(ranker) - problem.start
    grid = list(product(SHARES, BONUSES))

    def mixture(share: float, bonus: float) -> Floats:
        return problem.clip(problem.start + share * step + bonus * problem.length_direction)

    start_merit, start_jackknife = _jackknife(problem, problem.winners(problem.start)[0])
    gains = np.empty(len(grid))
    errors = np.empty(len(grid))
    for number, winners in enumerate(problem.each_winners(mixture(*point) for point in grid)):
        merit, jackknife = _jackknife(problem, winners)
        gains[number] = merit - start_merit
        errors[number] = np.std(jackknife - start_jackknife) * np.sqrt(len(winners) - 1)
    # The corpus score is jagged. Its average over neighbouring mixtures says more about new text.
    assured = _blurred((gains - STANDARD_ERRORS * errors).reshape(len(SHARES), -1)).ravel()
    assured[gains <= 0] = 0
    return mixture(*grid[assured.argmax()]) if assured.max() > 0 else problem.start


def _jackknife(problem: Problem, winners: Ints) -> tuple[float, Floats]:
    """The corpus merit of these rows, and what it is without each sentence."""
    counts = problem.counts.take(winners, axis=0)
    sums = counts.sum(0, np.float64)
    return objectives(problem.formula, sums[None])[0], objectives(problem.formula, sums - counts)


def _blurred(values: Floats) -> Floats:
    def gaussian(size: int) -> Floats:
        weights = np.exp(-0.5 * np.subtract.outer(np.arange(size), np.arange(size)) ** 2)
        return weights / weights.sum(1, keepdims=True)

    return gaussian(len(values)) @ values @ gaussian(values.shape[1]).T
