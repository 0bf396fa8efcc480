"""Interpolating a ranker's weights with the decoder's.

A ranking loss fits the whole list, not its top, and sentence scores get the length wrong. Used as
they are, such weights lose to the decoder. So two numbers are chosen on the corpus score: the
ranker's interpolation weight, and a length bonus.
"""

from itertools import product

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.metrics.formulas import objectives
from tuning.problem import Problem

INTERPOLATION_WEIGHTS = np.linspace(0, 1, 11)  # 0 is the decoder, and 1 the ranker
LENGTH_BONUSES = np.linspace(-0.8, 0.8, 9)  # in deviations of the score, per deviation of length
STANDARD_ERRORS = 1.0  # how many are subtracted from an improvement


def interpolate_with_decoder(problem: Problem, ranker_weights: Floats) -> Floats:
    """Search a grid of interpolation weights and length bonuses.

    Args:
        problem: The problem. Its start weights are the decoder's, unless the user gave others.
        ranker_weights: The weights that minimise a ranking loss.

    Returns:
        The interpolated weights whose improvement over the start, less its standard error, is
        largest. They are the start weights if that is nowhere positive.
    """
    step = problem.normalised(ranker_weights) - problem.start
    grid = list(product(INTERPOLATION_WEIGHTS, LENGTH_BONUSES))

    def interpolate(fraction: float, bonus: float) -> Floats:
        return problem.clip(problem.start + fraction * step + bonus * problem.length_direction)

    start = _jackknife(problem, problem.winners(problem.start)[0])
    candidates = (interpolate(fraction, bonus) for fraction, bonus in grid)
    gains = [_gain(start, _jackknife(problem, rows)) for rows in problem.iter_winners(candidates)]
    improvements, standard_errors = np.array(gains).T

    lower_bounds = improvements - STANDARD_ERRORS * standard_errors
    # The corpus score is jagged. Its average over neighbouring points says more about new text.
    smoothed = _gaussian_blur(lower_bounds.reshape(len(INTERPOLATION_WEIGHTS), -1)).ravel()
    smoothed[improvements <= 0] = 0
    if smoothed.max() > 0:
        return interpolate(*grid[smoothed.argmax()])
    return problem.start


def is_clear_gain(problem: Problem, weights: Floats, standard_errors: float) -> bool:
    """Return whether the weights beat the start by this many standard errors."""
    start, tuned = problem.winners(np.array([problem.start, weights]))
    gain, standard_error = _gain(_jackknife(problem, start), _jackknife(problem, tuned))
    return gain > standard_errors * standard_error


def _gain(before: tuple[float, Floats], after: tuple[float, Floats]) -> tuple[float, float]:
    """Return the difference between two results of `_jackknife`, and its standard error."""
    differences = after[1] - before[1]
    return after[0] - before[0], float(np.std(differences) * np.sqrt(len(differences) - 1))


def _jackknife(problem: Problem, winners: Ints) -> tuple[float, Floats]:
    """Return the objective of these rows, and what it is with each sentence left out."""
    counts = problem.counts.take(winners, axis=0)
    sums = counts.sum(0, np.float64)
    objective = objectives(problem.formula, sums[None])[0]
    return objective, objectives(problem.formula, sums - counts)


def _gaussian_blur(values: Floats) -> Floats:
    row_count, column_count = values.shape
    return _gaussian_filter(row_count) @ values @ _gaussian_filter(column_count).T


def _gaussian_filter(size: int) -> Floats:
    """Return a matrix whose row i is a normalised Gaussian of unit deviation, centred on i."""
    distances = np.subtract.outer(np.arange(size), np.arange(size))
    weights = np.exp(-0.5 * distances**2)
    return weights / weights.sum(1, keepdims=True)
