"""Running tuners: loading one by name, cross-validating it, and averaging weights."""

from collections.abc import Callable
from pkgutil import resolve_name

import numpy as np

from rescoring.arrays import Floats, Ints
from tuning.problem import Problem
from tuning.registry import TUNERS
from tuning.settings import Tuning

Tuner = Callable[[Problem, Tuning], Floats]


def tuner_named(method: str) -> Tuner:
    """Import and return the tuner that is registered under the name `method`."""
    return resolve_name(TUNERS[method].location)


def held_out_winners(tuner: Tuner, problem: Problem, settings: Tuning, folds: int) -> Ints:
    """Cross-validate a tuner.

    A fold is a run of neighbouring sentences, so that it seldom shares a document with the rest.

    Args:
        tuner: The tuner to run once for each fold.
        problem: The sentences to divide into folds.
        settings: The settings to pass to the tuner.
        folds: The number of folds. There are never more folds than sentences.

    Returns:
        Each sentence's best row under the weights that were tuned without its fold.
    """
    return winners_by_fold(problem, held_out_weights(tuner, problem, settings, folds))


def held_out_weights(
    tuner: Tuner, problem: Problem, settings: Tuning, folds: int
) -> list[tuple[Ints, Floats]]:
    """Like `held_out_winners`, but return each fold's sentences and the weights for them."""
    sentences = np.arange(problem.sentence_count)
    return [
        (fold, tuner(problem.subset(np.setdiff1d(sentences, fold)), settings))
        for fold in np.array_split(sentences, min(folds, len(sentences)))
    ]


def winners_by_fold(problem: Problem, folds: list[tuple[Ints, Floats]]) -> Ints:
    """Return each sentence's best row under its own fold's weights."""
    return np.concatenate([problem.subset(fold).winners(weights)[0] for fold, weights in folds])


def mean_weights(problem: Problem, weights: list[Floats]) -> Floats:
    """Return the mean of several weight vectors, or the start weights if the mean is no better.

    Where the problem's bounds allow it, the vectors are first brought to the same scale.
    """
    if problem.is_scale_free:
        weights = [problem.normalised(vector) for vector in weights]
    return problem.no_worse_than_start(problem.clip(np.mean(weights, axis=0)))
