"""ListNet (Cao et al. 2007): fit the softmax of the model scores to that of the sentence scores."""

import numpy as np

from rescoring.arrays import Floats
from rescoring.kernels.jit import kernel, vector_kernel
from rescoring.runtime.threads import parallel_map
from tuning.candidates import CandidateArrays, list_buffer, score_list
from tuning.methods.descent import add_gradient, descend, preconditioner, softmax_in_place
from tuning.methods.interpolation import interpolate_with_decoder, is_clear_gain
from tuning.methods.risk import finish_on_metric
from tuning.problem import Problem
from tuning.settings import Tuning
from tuning.tuners import mean_weights

L2_PENALTY = 1.0
MAX_ITERATIONS = 60
BAGS = 2
MIN_BAG_SENTENCES = 10
MIN_STANDARD_ERRORS = 1.0  # that the finish must gain, where the ranking loss found nothing


def tune_listnet(problem: Problem, settings: Tuning) -> Floats:
    """Return ListNet's weights, interpolated with the decoder's and finished on the corpus metric.

    A ranking loss is stable, but is not the metric. The expected metric is, but it has local
    optima and overfits. So each half of the sentences takes a few steps on it from the ranking
    loss's weights, and all three are averaged. It uses no randomness, and none of the settings.
    """
    ranked = interpolate_with_decoder(problem, fit_softmax(problem, L2_PENALTY))
    if problem.sentence_count < BAGS * MIN_BAG_SENTENCES:
        return ranked
    bags = np.array_split(np.arange(problem.sentence_count), BAGS)
    finished = [finish_on_metric(problem.subset(bag), ranked) for bag in bags]
    weights = mean_weights(problem, [ranked, *finished])
    if ranked is problem.start and not is_clear_gain(problem, weights, MIN_STANDARD_ERRORS):
        return problem.start
    return weights


def fit_softmax(problem: Problem, penalty: float, repeats: Floats | None = None) -> Floats:
    """Minimise the lists' summed cross-entropy plus penalty * |w|² / 2, which is convex.

    Args:
        problem: The lists. The softmax of their sentence scores is the target distribution.
        penalty: The strength of the L2 regularisation.
        repeats: For each row, how many times its list counts. The default is once.

    Returns:
        The weights. Those that the problem fixes are 0, and other bounds are not applied.
    """
    if repeats is None:
        repeats = np.ones(len(problem.sentence_scores))
    shards = problem.shards()
    target_probs = _target_probs(problem, shards)

    def gradient_at(weights: Floats) -> Floats:
        terms = parallel_map(lambda shard: _gradient(shard, repeats, weights, target_probs), shards)
        return (sum(terms) + penalty * weights) * problem.free

    precondition = preconditioner(problem, repeats, penalty)
    return descend(gradient_at, precondition, np.zeros(len(problem.start)), MAX_ITERATIONS)


def _target_probs(problem: Problem, shards: list[CandidateArrays]) -> Floats:
    """Return the softmax of the sentence scores within each list."""
    probs = np.zeros(len(problem.sentence_scores))

    def fill(shard: CandidateArrays) -> None:
        _softmax_lists(shard, problem.sentence_scores, probs)

    for _ in parallel_map(fill, shards):
        pass  # wait for every shard
    return probs


@kernel
def _softmax_lists(lists: CandidateArrays, logits: Floats, probs: Floats) -> None:
    for sentence in range(len(lists.starts)):
        start = lists.starts[sentence]
        end = lists.ends[sentence]
        for row in range(start, end):
            probs[row] = logits[row]
        softmax_in_place(probs[start:end])


@vector_kernel
def _gradient(
    lists: CandidateArrays, repeats: Floats, weights: Floats, target_probs: Floats
) -> Floats:
    """Return the gradient of the lists' summed cross-entropy."""
    gradient = np.zeros(len(weights))
    residuals = list_buffer(lists)  # holds a list's logits, then its probs, then their errors
    for sentence in range(len(lists.starts)):
        start = lists.starts[sentence]
        count = score_list(lists, sentence, weights, residuals)
        softmax_in_place(residuals[:count])
        for i in range(count):
            residuals[i] = (residuals[i] - target_probs[start + i]) * repeats[start]
        add_gradient(lists, sentence, residuals, gradient)
    return gradient
