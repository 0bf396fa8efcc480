"""Minimum error rate training (Och 2003): coordinate ascent on the corpus score itself."""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import kernel
from rescoring.metrics.formulas import objective
from rescoring.runtime.cluster import cluster_map
from rescoring.runtime.progress import log, progress
from rescoring.runtime.threads import parallel_map
from tuning.candidates import CandidateArrays, first_argmax, score_list
from tuning.methods.line_search import ScoreLines, line_search, slope_order
from tuning.problem import Problem
from tuning.settings import Tuning

MIN_IMPROVEMENT = 1e-2  # Moses's convergence threshold, in per cent


def tune_mert(problem: Problem, settings: Tuning) -> Floats:
    """Return the best weights that ascent finds from the problem's start and from random restarts.

    The settings give the seed and the numbers of restarts and random directions. Sparse features
    keep their start weights, as in Moses.
    """
    rng = np.random.default_rng(settings.seed)
    weight_count = len(problem.start)
    is_dense = np.arange(weight_count) < len(problem.lists.dense)
    is_tuned = problem.free & is_dense
    if (problem.free & ~is_dense).any():
        log.info("MERT leaves the sparse features' weights as they are; MIRA tunes them")

    def random_directions(count: int) -> Floats:
        """Draw vectors of about unit length that move only the tuned weights."""
        return rng.normal(size=(count, weight_count)) * is_tuned / np.sqrt(max(1, is_tuned.sum()))

    axes = np.flatnonzero(is_tuned)[:, None] == np.arange(weight_count)  # one-hot rows
    search = MertSearch(problem, np.vstack([axes, random_directions(settings.directions)]))
    # Restarts keep the start's general direction: far from it, ascent rarely finds its way back.
    restarts = problem.clip(problem.start + random_directions(settings.restarts))
    starts = [problem.start, *restarts]
    optima = []
    with progress("MERT", len(starts), " starts") as bar:
        for weights in cluster_map(MertSearch.ascend, search, starts):
            optima.append(weights)
            bar.update()
    return problem.no_worse_than_start(optima[problem.objectives_at(optima).argmax()])


class MertSearch:
    """What the ascents from all starts share.

    Attributes:
        problem: The problem to tune.
        directions: The directions to search along, one in each row.
        slopes: For each direction, every hypothesis's model score under it.
        orders: For each direction, every list's rows by rising slope.
    """

    def __init__(self, problem: Problem, directions: Floats) -> None:
        self.problem = problem
        self.directions = directions
        lists = problem.lists
        self.slopes = [_slopes_along(lists, direction) for direction in directions]
        self.orders = list(
            parallel_map(lambda slopes: slope_order(slopes, lists.starts, lists.ends), self.slopes)
        )

    def ascend(self, weights: Floats) -> Floats:
        """Return the local optimum that is reached from `weights`.

        It takes each direction's best step in turn, until a whole round improves too little.
        """
        problem = self.problem
        lists = problem.lists
        scores = _model_scores(lists, weights)
        trial_scores = np.empty(len(problem.counts))

        def try_step(slopes: Floats, step: float) -> float:
            """Fill `trial_scores` with the scores after a step, and return their objective."""
            return _objective_after_step(
                problem.formula, problem.counts, lists, scores, slopes, step, trial_scores
            )

        current_objective = try_step(scores, 0.0)
        index = 0
        searches_since_improvement = 0
        while searches_since_improvement < len(self.directions):
            direction = self.directions[index]
            slopes = self.slopes[index]
            lines = ScoreLines(scores, slopes, self.orders[index], lists.starts, lists.ends)
            low, high = self._step_bounds(weights, direction)
            step, predicted = line_search(problem.formula, problem.counts, lines, low, high)
            searches_since_improvement += 1
            if predicted > current_objective:
                # Rounding can make the prediction wrong, so the actual objective decides.
                actual = try_step(slopes, step)
                if actual > current_objective + MIN_IMPROVEMENT:
                    searches_since_improvement = 1
                if actual > current_objective:
                    weights = weights + step * direction
                    current_objective = actual
                    scores, trial_scores = trial_scores, scores
            index = (index + 1) % len(self.directions)
        return problem.clip(weights)

    def _step_bounds(self, weights: Floats, direction: Floats) -> tuple[float, float]:
        """Return the lowest and the highest step that keep the weights within their bounds."""
        moved = np.flatnonzero(direction)
        bounds = np.array([self.problem.lower[moved], self.problem.upper[moved]])
        steps_to_bounds = (bounds - weights[moved]) / direction[moved]
        low = steps_to_bounds.min(0).max(initial=-np.inf)
        high = steps_to_bounds.max(0).min(initial=np.inf)
        return low, high


def _slopes_along(lists: CandidateArrays, direction: Floats) -> Floats:
    is_axis = np.count_nonzero(direction) == 1 and direction.max() == 1
    if is_axis:  # the feature itself, which needs no copy
        return lists.dense[direction.argmax()]
    return _model_scores(lists, direction)


@kernel
def _model_scores(lists: CandidateArrays, weights: Floats) -> Floats:
    scores = np.zeros(lists.dense.shape[1])
    for sentence in range(len(lists.starts)):
        score_list(lists, sentence, weights, scores[lists.starts[sentence] :])
    return scores


@kernel
def _objective_after_step(
    formula: int,
    counts: Ints,
    lists: CandidateArrays,
    scores: Floats,
    slopes: Floats,
    step: float,
    new_scores: Floats,
) -> float:
    """Write scores + step * slopes to `new_scores`, and return the objective of their winners."""
    sums = np.zeros(counts.shape[1])
    for sentence in range(len(lists.starts)):
        start = lists.starts[sentence]
        end = lists.ends[sentence]
        for row in range(np.uint64(start), np.uint64(end)):
            new_scores[row] = scores[row] + step * slopes[row]
        winner = start + first_argmax(new_scores[start:], end - start)
        for column in range(len(sums)):
            sums[column] += counts[winner, column]
    return objective(formula, sums)
