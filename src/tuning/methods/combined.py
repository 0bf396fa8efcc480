"""The tuners that combine the others: `auto` and `average`."""

import numpy as np

from rescoring.arrays import Floats
from tuning.problem import Problem
from tuning.registry import single_tuner_names
from tuning.settings import Tuning
from tuning.tuners import held_out_winners, mean_weights, tuner_named

SELECTION_FOLDS = 4
FALLBACK_TUNER = "listnet"  # for a list with too few sentences to cross-validate


def tune_auto(problem: Problem, settings: Tuning) -> Floats:
    """Return the weights of the single tuner that cross-validates best on the problem."""
    return tuner_named(best_method(problem, settings))(problem, settings)


def best_method(problem: Problem, settings: Tuning) -> str:
    """Return the name of that tuner. All get the same settings, and the earlier wins a tie."""
    if problem.sentence_count < SELECTION_FOLDS:
        return FALLBACK_TUNER
    names = single_tuner_names()
    winners = [
        held_out_winners(tuner_named(name), problem, settings, SELECTION_FOLDS) for name in names
    ]
    return names[np.argmax(problem.objectives_of(winners))]


def tune_average(problem: Problem, settings: Tuning) -> Floats:
    """Run every single tuner on the problem with the settings, and return their mean weights."""
    weights = [tuner_named(name)(problem, settings) for name in single_tuner_names()]
    return mean_weights(problem, weights)
