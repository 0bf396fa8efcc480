"""The feature values of n-best lists, and the compiled loops that score them."""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import array_helper, kernel
from rescoring.nbest.sparse import SparseRows


class CandidateArrays(NamedTuple):
    """The scaled features of n-best lists, with one row for each hypothesis.

    Sentence s has the rows from starts[s] up to ends[s], so a subset of the sentences copies no
    features. A weight vector has the dense features first, then the sparse ones.

    Attributes:
        starts: Each sentence's first row.
        ends: The row after each sentence's last.
        dense: The dense features, of shape (features, rows). They are centred within each list,
            and have unit standard deviation.
        sparse: The sparse features. Their column numbers follow those of the dense ones.
    """

    starts: Ints
    ends: Ints
    dense: Floats
    sparse: SparseRows


@array_helper
def score_list(lists: CandidateArrays, sentence: int, weights: Floats, out: Floats) -> int:
    """Write a sentence's model scores under `weights` to the front of `out`.

    Returns the number of hypotheses that the sentence has in `lists`.
    """
    start = lists.starts[sentence]
    count = lists.ends[sentence] - start
    dense = lists.dense
    offsets, columns, values = lists.sparse
    for i in range(count):
        out[i] = 0
    for feature in range(len(dense)):
        weight = weights[feature]
        if weight:
            for i in range(count):
                # An unsigned index spares numba's check for negative ones, so the loop vectorises.
                out[i] += weight * dense[feature, np.uint64(start + i)]
    if len(values):
        for i in range(count):
            for k in range(offsets[start + i], offsets[start + i + 1]):
                out[i] += weights[columns[k]] * values[k]
    return count


@array_helper
def add_row(lists: CandidateArrays, row: int, factor: float, out: Floats) -> None:
    """Add `factor` times the features of a row of `lists` to the weight vector `out`."""
    for feature in range(len(lists.dense)):
        out[feature] += factor * lists.dense[feature, row]
    for k in range(lists.sparse.offsets[row], lists.sparse.offsets[row + 1]):
        out[lists.sparse.columns[k]] += factor * lists.sparse.values[k]


@array_helper
def first_argmax(values: Floats, count: int) -> int:
    """Return the index of the highest of the first `count` values. The first wins a tie."""
    best = 0
    highest = values[0]
    for i in range(1, count):
        if values[i] > highest:
            best = i
            highest = values[i]
    return best


@kernel
def list_buffer(lists: CandidateArrays) -> Floats:
    """Return an uninitialised array with room for the scores of the longest of the lists."""
    longest = 0
    for sentence in range(len(lists.starts)):
        longest = max(longest, lists.ends[sentence] - lists.starts[sentence])
    return np.empty(longest)


@kernel
def find_winners(lists: CandidateArrays, weights: Floats) -> Ints:
    """Return each list's best row under each row of `weights`, in shape (vectors, sentences)."""
    winners = np.empty((len(weights), len(lists.starts)), np.int64)
    scores = list_buffer(lists)
    for sentence in range(len(lists.starts)):
        for i in range(len(weights)):
            count = score_list(lists, sentence, weights[i], scores)
            winners[i, sentence] = lists.starts[sentence] + first_argmax(scores, count)
    return winners


@kernel
def score_deviation(lists: CandidateArrays, weights: Floats) -> float:
    """Return the standard deviation within a list of the model scores under `weights`.

    It is the root of the mean of the lists' variances.
    """
    variance_sum = 0.0
    scores = list_buffer(lists)
    for sentence in range(len(lists.starts)):
        count = score_list(lists, sentence, weights, scores)
        mean = 0.0
        for i in range(count):
            mean += scores[i] / count
        squares = 0.0
        for i in range(count):
            squares += (scores[i] - mean) ** 2
        variance_sum += squares / count
    return np.sqrt(variance_sum / len(lists.starts))
