"""k-best batch MIRA (Cherry and Foster 2012), with Moses's settings."""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import array_helper, kernel
from rescoring.metrics.formulas import objective
from tuning.problem import CandidateArrays, Problem, add_row, first_highest, list_buffer, score_list
from tuning.settings import Tuning

EPOCHS, MAX_STEP, DECAY = 60, 0.01, 0.999
# Gains change slowly with the background, and computing them is most of an epoch's work.
EPOCHS_PER_REFRESH = 10


def mira(problem: Problem, settings: Tuning) -> Floats:
    """The running average of the weights, at the epoch where it scored best."""
    rng = np.random.default_rng(settings.seed)
    lists, counts = problem.lists, problem.counts
    weights, average, averages = problem.start.copy(), np.zeros(len(problem.start)), []
    firsts = counts[problem.winners(weights)[0]]
    background, gains = firsts.mean(0) / (1 - DECAY), np.zeros(len(counts))
    # A sentence's part in the background's score, in about matched words, as in the paper.
    scale = background[1] / 100
    for epoch in range(EPOCHS):
        if epoch % EPOCHS_PER_REFRESH == 0:
            _gains_in_context(problem.formula, lists, counts, background, scale, gains)
        order = rng.permutation(problem.sentence_count)
        bounds = (problem.lower, problem.upper)
        average += _epoch(lists, counts, gains, order, weights, background, *bounds)
        averages.append(problem.clip(average / (epoch + 1)))
    return problem.no_worse_than_start(averages[problem.merits(averages).argmax()])


@kernel
def _gains_in_context(
    formula: int,
    lists: CandidateArrays,
    counts: Ints,
    background: Floats,
    scale: float,
    gains: Floats,
) -> None:
    sums = np.empty(len(background))
    for sentence in range(len(lists.starts)):
        for row in range(lists.starts[sentence], lists.ends[sentence]):
            for column in range(len(sums)):
                sums[column] = background[column] + counts[row, column]
            gains[row] = scale * objective(formula, sums)


@kernel
def _epoch(
    lists: CandidateArrays,
    counts: Ints,
    gains: Floats,
    order: Ints,
    weights: Floats,
    background: Floats,
    lower: Floats,
    upper: Floats,
) -> Floats:
    """Updates the weights and the background, and returns the epoch's mean weights."""
    hopes, fears = list_buffer(lists), list_buffer(lists)
    change, late = np.zeros(len(weights)), np.zeros(len(weights))
    touched, moves = np.arange(2 * len(weights)), np.empty(2 * len(weights))
    for position, sentence in enumerate(order):
        start, count = lists.starts[sentence], score_list(lists, sentence, weights, hopes)
        for i in range(count):
            gain = gains[np.uint64(start + i)]
            hopes[i], fears[i] = hopes[i] + gain, hopes[i] - gain
        hope, fear = first_highest(hopes, count), first_highest(fears, count)
        for column in range(len(background)):
            background[column] = DECAY * background[column] + counts[start + hope, column]
        loss = fears[fear] - fears[hope]
        if loss <= 0:
            continue
        add_row(lists, start + hope, 1.0, change)
        add_row(lists, start + fear, -1.0, change)
        count, length = _list_features(lists, start + hope, start + fear, touched), 1e-12
        for i in range(count):  # a feature that both rows have is 0 the second time
            feature = touched[i]
            moves[i] = change[feature] if lower[feature] < upper[feature] else 0
            change[feature] = 0
            length += moves[i] ** 2
        step = min(MAX_STEP, loss / length)
        for i in range(count):
            feature = touched[i]
            new = min(max(weights[feature] + step * moves[i], lower[feature]), upper[feature])
            late[feature] += (new - weights[feature]) * position
            weights[feature] = new
    return weights - late / len(order)


@array_helper
def _list_features(lists: CandidateArrays, a: int, b: int, out: Ints) -> int:
    """Add two rows' sparse features to the dense ones: an update moves no others."""
    offsets, columns, _ = lists.sparse
    count = len(lists.dense)
    for row in (a, b):
        for k in range(offsets[row], offsets[row + 1]):
            out[count] = columns[k]
            count += 1
    return count
