"""The tuners by name, their combinations, and cross-validation."""

from collections.abc import Callable
from pkgutil import resolve_name

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.runtime.progress import log
from tuning.problem import Problem
from tuning.settings import METHODS, SINGLE_TUNERS, Tuning

Tuner = Callable[[Problem, Tuning], Floats]

CHOOSING_FOLDS = 4


def tuner_named(method: str) -> Tuner:
    return resolve_name(METHODS[method])


def held_out_winners(tuner: Tuner, problem: Problem, settings: Tuning, folds: int) -> Ints:
    """Each sentence's winner under weights tuned without it.

    A fold is a run of neighbouring sentences, so that it seldom shares a document with the rest.
    """
    sentences = np.arange(problem.sentence_count)
    winners = []
    for fold in np.array_split(sentences, min(folds, len(sentences))):
        weights = tuner(problem.subset(np.setdiff1d(sentences, fold)), settings)
        winners.append(problem.subset(fold).winners(weights)[0])
    return np.concatenate(winners)


def auto(problem: Problem, settings: Tuning) -> Floats:
    """The single tuner that cross-validates best. The earlier one wins a tie."""
    if problem.sentence_count < CHOOSING_FOLDS:
        return tuner_named("listnet")(problem, settings)
    winners = [
        held_out_winners(t, problem, settings, CHOOSING_FOLDS)
        for t in map(tuner_named, SINGLE_TUNERS)
    ]
    found = problem.objectives_of(np.array(winners))
    name = list(SINGLE_TUNERS)[found.argmax()]
    log.info(f"{name} cross-validates best on {problem.sentence_count} sentences")
    return tuner_named(name)(problem, settings)


def average(problem: Problem, settings: Tuning) -> Floats:
    return mean_weights(
        problem, [tuner(problem, settings) for tuner in map(tuner_named, SINGLE_TUNERS)]
    )


def mean_weights(problem: Problem, weights: list[Floats]) -> Floats:
    if problem.is_scale_free:
        weights = list(map(problem.normalised, weights))
    return problem.no_worse_than_start(problem.clip(np.mean(weights, axis=0)))
