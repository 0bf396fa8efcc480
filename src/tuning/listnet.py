"""ListNet (Cao et al. 2007): match the softmax of the scores to the softmax of the gains."""

import numpy as np

from rescoring.arrays import Floats
from rescoring.kernels.jit import kernel, vector_kernel
from rescoring.runtime.threads import parallel_map
from tuning.finish import finish
from tuning.problem import CandidateArrays, Problem, first_highest, list_buffer, score_list
from tuning.settings import Tuning

PENALTY = 1.0
ITERATIONS, TOLERANCE = 60, 1e-3


def listnet(problem: Problem, settings: Tuning) -> Floats:
    return finish(problem, fit_softmax(problem, PENALTY))


def fit_softmax(problem: Problem, penalty: float, repeats: Floats | None = None) -> Floats:
    """Minimise the lists' summed cross-entropy plus penalty * |w|² / 2, which is convex.

    `repeats` has, for each row, how many times its list counts. The default is once.

    Uses conjugate gradients, preconditioned by the curvature at zero. The loss itself hardly
    moves when the gains are close, so the search is judged by the gradient alone.
    """
    if repeats is None:
        repeats = np.ones(len(problem.sentence_scores))
    parts, free, dense = problem.parts(), problem.free, len(problem.lists.dense)
    targets = np.zeros(len(problem.sentence_scores))
    list(parallel_map(lambda part: _softmaxes(part, problem.sentence_scores, targets), parts))
    curvatures = list(parallel_map(lambda part: _curvature(part, repeats, len(free)), parts))
    block, diagonal = (np.sum(pieces, axis=0) for pieces in zip(*curvatures, strict=True))
    inverse = np.linalg.inv(block * np.outer(free[:dense], free[:dense]) + penalty * np.eye(dense))

    def gradient_at(weights: Floats) -> Floats:
        pieces = parallel_map(lambda part: _gradient(part, repeats, weights, targets), parts)
        return (sum(pieces) + penalty * weights) * free

    def preconditioned(gradient: Floats) -> Floats:
        return np.append(inverse @ gradient[:dense], (gradient / (diagonal + penalty))[dense:])

    weights = np.zeros(len(free))
    gradient = gradient_at(weights)
    downhill = direction = -preconditioned(gradient)
    first_slope = slope = gradient @ downhill
    for _ in range(ITERATIONS):
        if slope >= first_slope * TOLERANCE**2:
            break
        # A secant step along the direction, limited where the loss flattens out.
        bend = (gradient_at(weights + direction) - gradient) @ direction
        weights = weights + direction * min(2.0, float(-(gradient @ direction) / bend))
        earlier, gradient = gradient, gradient_at(weights)
        downhill = -preconditioned(gradient)
        direction = downhill + max(0.0, float((gradient - earlier) @ downhill / slope)) * direction
        slope = gradient @ downhill
    return weights


@kernel
def _softmax(values: Floats) -> None:
    top, total = values[first_highest(values, len(values))], 0.0
    for i in range(len(values)):
        values[i] = np.exp(values[i] - top)
        total += values[i]
    values /= total


@kernel
def _softmaxes(lists: CandidateArrays, values: Floats, out: Floats) -> None:
    for sentence in range(len(lists.starts)):
        start, end = lists.starts[sentence], lists.ends[sentence]
        for row in range(start, end):
            out[row] = values[row]
        _softmax(out[start:end])


@vector_kernel
def _gradient(lists: CandidateArrays, repeats: Floats, weights: Floats, targets: Floats) -> Floats:
    gradient, errors = np.zeros(len(weights)), list_buffer(lists)
    offsets, columns, values = lists.sparse
    for sentence in range(len(lists.starts)):
        start, count = lists.starts[sentence], score_list(lists, sentence, weights, errors)
        _softmax(errors[:count])
        for i in range(count):
            errors[i] = (errors[i] - targets[start + i]) * repeats[start]
            for k in range(offsets[start + i], offsets[start + i + 1]):
                gradient[columns[k]] += errors[i] * values[k]
        for feature in range(len(lists.dense)):
            total = 0.0
            for i in range(count):
                total += errors[i] * lists.dense[feature, np.uint64(start + i)]
            gradient[feature] += total
    return gradient


@vector_kernel
def _curvature(lists: CandidateArrays, repeats: Floats, size: int) -> tuple[Floats, Floats]:
    """At zero weights: the Hessian's dense block, and a bound on the rest of its diagonal."""
    dense, (offsets, columns, values) = lists.dense, lists.sparse
    block, diagonal = np.zeros((len(dense), len(dense))), np.zeros(size)
    for sentence in range(len(lists.starts)):
        start, count = lists.starts[sentence], lists.ends[sentence] - lists.starts[sentence]
        for a in range(len(dense)):
            for b in range(a + 1):
                total = 0.0
                for i in range(count):
                    total += dense[a, np.uint64(start + i)] * dense[b, np.uint64(start + i)]
                block[a, b] = block[b, a] = block[a, b] + repeats[start] * total / count
        for k in range(offsets[start], offsets[start + count]):
            diagonal[columns[k]] += repeats[start] * values[k] ** 2 / count
    return block, diagonal
