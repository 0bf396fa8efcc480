"""Minimum error rate training (Och 2003): coordinate ascent on the corpus score itself."""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import kernel
from rescoring.metrics.formulas import objective
from rescoring.runtime.cluster import cluster_map
from rescoring.runtime.progress import log, progress
from rescoring.runtime.threads import parallel_map
from tuning.line_search import line_search, slope_order
from tuning.problem import CandidateArrays, Problem, first_highest, score_list
from tuning.settings import Tuning

MIN_GAIN = 1e-2  # Moses's, in per cent


def mert(problem: Problem, settings: Tuning) -> Floats:
    """Sparse features keep their start weights, as in Moses."""
    rng = np.random.default_rng(settings.seed)
    tuned = problem.free & (np.arange(len(problem.start)) < len(problem.lists.dense))
    if (problem.free & ~tuned).any():
        log.info("MERT leaves the sparse features' weights as they are; MIRA tunes them")
    axes = np.flatnonzero(tuned)[:, None] == np.arange(len(tuned))
    slanted = rng.normal(size=(settings.directions, len(tuned))) * tuned
    search = MertSearch(problem, np.vstack([axes, slanted / np.sqrt(max(1, tuned.sum()))]))
    # Restarts keep the start's general direction: far from it, ascent rarely finds its way back.
    noise = rng.normal(size=(settings.restarts, len(tuned))) * tuned / np.sqrt(max(1, tuned.sum()))
    starts = [problem.start, *problem.clip(problem.start + noise)]
    ends = []
    with progress("MERT", len(starts), " starts") as bar:
        for weights in cluster_map(MertSearch.ascend, search, starts):
            ends.append(weights)
            bar.update()
    return problem.no_worse_than_start(ends[problem.merits(ends).argmax()])


class MertSearch:
    def __init__(self, problem: Problem, directions: Floats) -> None:
        self.problem, self.directions = problem, directions
        lists = problem.lists
        self.slopes = [
            lists.dense[direction.argmax()] if _is_axis(direction) else _scores(lists, direction)
            for direction in directions
        ]
        self.orders = list(
            parallel_map(lambda s: slope_order(s, lists.starts, lists.ends), self.slopes)
        )

    def ascend(self, weights: Floats) -> Floats:
        """Take each direction's best step in turn, until a whole round gains too little."""
        problem, lists = self.problem, self.problem.lists
        scores, trial = _scores(lists, weights), np.empty(len(problem.counts))
        current = _merit_after(problem.formula, problem.counts, lists, scores, scores, 0.0, trial)
        number = idle = 0
        while idle < len(self.directions):
            direction, slopes = self.directions[number], self.slopes[number]
            lines = (scores, slopes, self.orders[number], lists.starts, lists.ends)
            step, promised = line_search(
                problem.formula, problem.counts, lines, *self._room(weights, direction)
            )
            idle += 1
            if promised > current:
                # Rounding can break the promise, so the real score decides.
                real = _merit_after(
                    problem.formula, problem.counts, lists, scores, slopes, step, trial
                )
                if real > current:
                    idle = 1 if real > current + MIN_GAIN else idle
                    weights, current, scores, trial = (
                        weights + step * direction,
                        real,
                        trial,
                        scores,
                    )
            number = (number + 1) % len(self.directions)
        return problem.clip(weights)

    def _room(self, weights: Floats, direction: Floats) -> tuple[float, float]:
        """The steps that stay within the bounds."""
        moved = np.flatnonzero(direction)
        limits = (
            np.array([self.problem.lower[moved], self.problem.upper[moved]]) - weights[moved]
        ) / direction[moved]
        return limits.min(0).max(initial=-np.inf), limits.max(0).min(initial=np.inf)


def _is_axis(direction: Floats) -> bool:
    return np.count_nonzero(direction) == 1 and direction.max() == 1


@kernel
def _scores(lists: CandidateArrays, weights: Floats) -> Floats:
    scores = np.zeros(lists.dense.shape[1])
    for sentence in range(len(lists.starts)):
        score_list(lists, sentence, weights, scores[lists.starts[sentence] :])
    return scores


@kernel
def _merit_after(
    formula: int,
    counts: Ints,
    lists: CandidateArrays,
    scores: Floats,
    slopes: Floats,
    step: float,
    out: Floats,
) -> float:
    sums = np.zeros(counts.shape[1])
    for sentence in range(len(lists.starts)):
        start, end = lists.starts[sentence], lists.ends[sentence]
        for row in range(np.uint64(start), np.uint64(end)):
            out[row] = scores[row] + step * slopes[row]
        winner = start + first_highest(out[start:], end - start)
        for column in range(len(sums)):
            sums[column] += counts[winner, column]
    return objective(formula, sums)
