"""Conjugate gradients for losses on the softmax of each list's scores."""

from collections.abc import Callable

import numpy as np

from rescoring.arrays import Floats
from rescoring.kernels.jit import kernel, vector_kernel
from rescoring.runtime.threads import parallel_map
from tuning.candidates import CandidateArrays, first_argmax
from tuning.problem import Problem

TOLERANCE = 1e-3  # of the preconditioned gradient's norm, relative to the first
MAX_STEP = 2.0

VectorFunction = Callable[[Floats], Floats]


def descend(
    gradient_at: VectorFunction, precondition: VectorFunction, weights: Floats, iterations: int
) -> Floats:
    """Minimise a loss from these `weights`, given only its gradient.

    The loss itself hardly moves when the sentence scores are close, so it is never consulted.
    """
    gradient = gradient_at(weights)
    descent = -precondition(gradient)
    direction = descent
    slope = gradient @ descent
    first_slope = slope
    for _ in range(iterations):
        if slope >= first_slope * TOLERANCE**2:  # slopes are negative
            break
        # A secant step along the direction, limited where the loss flattens out.
        curvature = float((gradient_at(weights + direction) - gradient) @ direction)
        fall = float(-(gradient @ direction))
        weights = weights + direction * (
            fall / curvature if curvature * MAX_STEP > fall else MAX_STEP
        )

        previous_gradient = gradient
        gradient = gradient_at(weights)
        descent = -precondition(gradient)
        beta = max(0.0, float((gradient - previous_gradient) @ descent / slope))  # Polak-Ribière
        direction = descent + beta * direction
        if gradient @ direction >= 0:  # only where the loss is not convex
            direction = descent
        slope = gradient @ descent
    return weights


def preconditioner(problem: Problem, repeats: Floats, penalty: float) -> VectorFunction:
    """Return the inverse of the summed cross-entropy's Hessian at zero, with an L2 `penalty`.

    `repeats` says, for each row, how many times its list counts.
    """
    free = problem.free
    dense_count = len(problem.lists.dense)
    hessians = list(
        parallel_map(lambda shard: _hessian(shard, repeats, len(free)), problem.shards())
    )
    dense_block = np.sum([block for block, _ in hessians], axis=0)
    diagonal = np.sum([shard_diagonal for _, shard_diagonal in hessians], axis=0)
    both_free = np.outer(free[:dense_count], free[:dense_count])
    dense_inverse = np.linalg.inv(dense_block * both_free + penalty * np.eye(dense_count))

    def precondition(gradient: Floats) -> Floats:
        dense_part = dense_inverse @ gradient[:dense_count]
        sparse_part = (gradient / (diagonal + penalty))[dense_count:]
        return np.append(dense_part, sparse_part)

    return precondition


@kernel
def softmax_in_place(values: Floats) -> None:
    """Turn one list's scores into probabilities."""
    highest = values[first_argmax(values, len(values))]
    total = 0.0
    for i in range(len(values)):
        values[i] = np.exp(values[i] - highest)
        total += values[i]
    for i in range(len(values)):
        values[i] /= total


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
