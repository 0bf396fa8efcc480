"""The tuners that combine the others: `auto` and `average`."""

import numpy as np

from rescoring.arrays import Floats
from rescoring.runtime.progress import log
from tuning.problem import Problem
from tuning.registry import single_tuner_names
from tuning.settings import Tuning
from tuning.tuners import held_out_winners, mean_weights, tuner_named

SELECTION_FOLDS = 4
FALLBACK_TUNER = "listnet"  # for a list with too few sentences to cross-validate


def tune_auto(problem: Problem, settings: Tuning) -> Floats:
    """Return the weights of the single tuner that cross-validates best on the problem.

    Every tuner gets the same settings. The earlier one in the registry wins a tie.
    """
    if problem.sentence_count < SELECTION_FOLDS:
        return tuner_named(FALLBACK_TUNER)(problem, settings)
    names = single_tuner_names()
    winners = [
        held_out_winners(tuner_named(name), problem, settings, SELECTION_FOLDS) for name in names
    ]
    held_out_objectives = problem.objectives_of(winners)
    best_name = names[np.argmax(held_out_objectives)]
    log.info(f"{best_name} cross-validates best on {problem.sentence_count} sentences")
    return tuner_named(best_name)(problem, settings)


def tune_average(problem: Problem, settings: Tuning) -> Floats:
    """Run every single tuner on the problem with the settings, and return their mean weights."""
    weights = [tuner_named(name)(problem, settings) for name in single_tuner_names()]
    return mean_weights(problem, weights)
