"""ListNet (Cao et al. 2007): fit the softmax of the model scores to that of the sentence scores."""

import numpy as np

from rescoring.arrays import Floats
from rescoring.kernels.jit import kernel, vector_kernel
from rescoring.runtime.threads import parallel_map
from tuning.candidates import CandidateArrays, first_argmax, list_buffer, score_list
from tuning.methods.interpolation import interpolate_with_decoder
from tuning.problem import Problem
from tuning.settings import Tuning

L2_PENALTY = 1.0
MAX_ITERATIONS = 60
TOLERANCE = 1e-3  # of the preconditioned gradient's norm, relative to the first
MAX_STEP = 2.0


def tune_listnet(problem: Problem, settings: Tuning) -> Floats:
    """Return ListNet's weights for the problem, interpolated with the decoder's.

    It uses no randomness, and none of the settings.
    """
    return interpolate_with_decoder(problem, fit_softmax(problem, L2_PENALTY))


def fit_softmax(problem: Problem, penalty: float, repeats: Floats | None = None) -> Floats:
    """Minimise the lists' summed cross-entropy plus penalty * |w|² / 2, which is convex.

    It uses conjugate gradients, preconditioned by the Hessian at zero. The loss itself hardly
    moves when the sentence scores are close, so convergence is tested on the gradient alone.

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
    free = problem.free
    dense_count = len(problem.lists.dense)
    target_probs = _target_probs(problem, shards)

    hessians = list(parallel_map(lambda shard: _hessian(shard, repeats, len(free)), shards))
    dense_block = np.sum([block for block, _ in hessians], axis=0)
    diagonal = np.sum([shard_diagonal for _, shard_diagonal in hessians], axis=0)
    both_free = np.outer(free[:dense_count], free[:dense_count])
    dense_inverse = np.linalg.inv(dense_block * both_free + penalty * np.eye(dense_count))

    def gradient_at(weights: Floats) -> Floats:
        terms = parallel_map(lambda shard: _gradient(shard, repeats, weights, target_probs), shards)
        return (sum(terms) + penalty * weights) * free

    def precondition(gradient: Floats) -> Floats:
        dense_part = dense_inverse @ gradient[:dense_count]
        sparse_part = (gradient / (diagonal + penalty))[dense_count:]
        return np.append(dense_part, sparse_part)

    weights = np.zeros(len(free))
    gradient = gradient_at(weights)
    descent = -precondition(gradient)
    direction = descent
    slope = gradient @ descent
    first_slope = slope
    for _ in range(MAX_ITERATIONS):
        if slope >= first_slope * TOLERANCE**2:  # slopes are negative
            break
        # A secant step along the direction, limited where the loss flattens out.
        curvature = (gradient_at(weights + direction) - gradient) @ direction
        step = min(MAX_STEP, float(-(gradient @ direction) / curvature))
        weights = weights + direction * step

        previous_gradient = gradient
        gradient = gradient_at(weights)
        descent = -precondition(gradient)
        beta = max(0.0, float((gradient - previous_gradient) @ descent / slope))  # Polak-Ribière
        direction = descent + beta * direction
        slope = gradient @ descent
    return weights


def _target_probs(problem: Problem, shards: list[CandidateArrays]) -> Floats:
    """Return the softmax of the sentence scores within each list."""
    probs = np.zeros(len(problem.sentence_scores))

    def fill(shard: CandidateArrays) -> None:
        _softmax_lists(shard, problem.sentence_scores, probs)

    for _ in parallel_map(fill, shards):
        pass  # wait for every shard
    return probs


@kernel
def softmax_in_place(values: Floats) -> None:
    """Turn one list's scores into probabilities."""
    highest = values[first_argmax(values, len(values))]
    total = 0.0
    for i in range(len(values)):
        values[i] = np.exp(values[i] - highest)
        total += values[i]
    values /= total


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


@vector_kernel
def add_gradient(lists: CandidateArrays, sentence: int, slopes: Floats, gradient: Floats) -> None:
    """Add to the weights' `gradient` what follows from the `slopes` of a sentence's scores."""
    start = lists.starts[sentence]
    count = lists.ends[sentence] - start
    offsets, columns, values = lists.sparse
    for i in range(count):
        for k in range(offsets[start + i], offsets[start + i + 1]):
            gradient[columns[k]] += slopes[i] * values[k]
    for feature in range(len(lists.dense)):
        total = 0.0
        for i in range(count):
            total += slopes[i] * lists.dense[feature, np.uint64(start + i)]
        gradient[feature] += total


@vector_kernel
def _hessian(lists: CandidateArrays, repeats: Floats, weight_count: int) -> tuple[Floats, Floats]:
    """Return the Hessian's dense block at zero weights, and a bound on the rest of its diagonal."""
    dense = lists.dense
    offsets, columns, values = lists.sparse
    block = np.zeros((len(dense), len(dense)))
    diagonal = np.zeros(weight_count)
    for sentence in range(len(lists.starts)):
        start = lists.starts[sentence]
        count = lists.ends[sentence] - start
        for a in range(len(dense)):
            for b in range(a + 1):
                total = 0.0
                for i in range(count):
                    total += dense[a, np.uint64(start + i)] * dense[b, np.uint64(start + i)]
                entry = block[a, b] + repeats[start] * total / count
                block[a, b] = entry
                block[b, a] = entry
        for k in range(offsets[start], offsets[start + count]):
            diagonal[columns[k]] += repeats[start] * values[k] ** 2 / count
    return block, diagonal
