"""Minimum risk training (Smith and Eisner 2006): the corpus score of the expected counts.

With BLEU this is expected BLEU, and with WER it is minimum word error rate (MWER) training.
"""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import vector_kernel
from rescoring.metrics.formulas import objectives
from rescoring.runtime.threads import parallel_map
from tuning.candidates import CandidateArrays, list_buffer, score_list
from tuning.methods.descent import add_gradient, descend, preconditioner, softmax_in_place
from tuning.problem import Problem
from tuning.settings import Tuning

# In points of the metric, for one sentence. It also keeps the softmax from becoming an argmax.
L2_PENALTY = 6.0
MAX_ITERATIONS = 40
# For `finish_on_metric`.
FINISH_ITERATIONS = 6
FINISH_SHARPNESS = 1.5  # the deviation of a list's scores at the start
FINISH_RIDGE = 0.05  # for each sentence, in the preconditioner
COUNT_STEP = 0.01  # for the metric's derivatives, by finite differences


def tune_risk(problem: Problem, settings: Tuning) -> Floats:
    """Return the weights that maximise the expected objective, found by L-BFGS from the start.

    It uses no randomness, and none of the settings.
    """
    from scipy.optimize import Bounds, minimize

    result = minimize(
        negated_expected_objective,
        problem.start,
        args=(problem,),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(problem.lower, problem.upper),
        options={"maxiter": MAX_ITERATIONS},
    )
    return problem.no_worse_than_start(problem.clip(result.x))


def finish_on_metric(problem: Problem, weights: Floats) -> Floats:
    """Return the weights after a few steps up the expected objective, within their bounds."""
    count = problem.sentence_count
    repeats = np.ones(len(problem.counts))
    precondition = preconditioner(problem, repeats, FINISH_RIDGE * count)

    def gradient_at(sharpened: Floats) -> Floats:
        return negated_expected_objective(sharpened, problem)[1] * count * problem.free

    sharpened = descend(gradient_at, precondition, weights * FINISH_SHARPNESS, FINISH_ITERATIONS)
    return problem.clip(sharpened / FINISH_SHARPNESS)


def negated_expected_objective(weights: Floats, problem: Problem) -> tuple[float, Floats]:
    """Return the penalised loss at these weights, and its gradient."""
    shards = problem.shards()
    probs = np.empty(len(problem.counts))
    parts = parallel_map(lambda lists: _expect(lists, weights, problem.counts, probs), shards)
    expected = np.sum(list(parts), axis=0)
    nearby = expected + COUNT_STEP * np.eye(len(expected))
    values = objectives(problem.formula, np.vstack([expected, nearby]))
    slopes = (values[1:] - values[0]) / COUNT_STEP
    gradient = sum(
        parallel_map(
            lambda lists: _gradient(lists, problem.counts, slopes, probs, len(weights)), shards
        )
    )
    penalty = L2_PENALTY / problem.sentence_count
    return penalty * weights @ weights - values[0], 2 * penalty * weights - gradient


@vector_kernel
def _expect(lists: CandidateArrays, weights: Floats, counts: Ints, probs: Floats) -> Floats:
    """Write each row's probability within its list, and return the summed expected counts."""
    expected = np.zeros(counts.shape[1])
    for sentence in range(len(lists.starts)):
        start = lists.starts[sentence]
        list_probs = probs[start : lists.ends[sentence]]
        score_list(lists, sentence, weights, list_probs)
        softmax_in_place(list_probs)
        for i in range(len(list_probs)):
            for column in range(len(expected)):
                expected[column] += list_probs[i] * counts[start + i, column]
    return expected


@vector_kernel
def _gradient(
    lists: CandidateArrays, counts: Ints, slopes: Floats, probs: Floats, weight_count: int
) -> Floats:
    """Return the gradient of the expected counts, each weighted by its slope."""
    gradient = np.zeros(weight_count)
    gains = list_buffer(lists)
    for sentence in range(len(lists.starts)):
        start = lists.starts[sentence]
        count = lists.ends[sentence] - start
        mean_gain = 0.0
        for i in range(count):
            gains[i] = 0
            for column in range(len(slopes)):
                gains[i] += slopes[column] * counts[start + i, column]
            mean_gain += probs[start + i] * gains[i]
        for i in range(count):
            gains[i] = probs[start + i] * (gains[i] - mean_gain)
        add_gradient(lists, sentence, gains, gradient)
    return gradient
