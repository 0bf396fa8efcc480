"""What a tuner sees: scaled features, metric counts, and the rows of each sentence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bools, Floats, Ints, blocks
from rescoring.kernels.jit import array_helper, kernel
from rescoring.metrics.formulas import objectives
from rescoring.nbest.sparse import SparseRows
from rescoring.runtime.threads import parallel_map

# The most winners, or weights, that a batch of weight vectors holds.
BATCH_CELLS = 1 << 20


class CandidateArrays(NamedTuple):
    """Sentence s has the rows starts[s] to ends[s], so a subset of sentences copies nothing.

    A weight vector has the dense features first, then the sparse ones.
    """

    starts: Ints
    ends: Ints
    dense: Floats  # (features, rows): centred within each list, at unit deviation
    sparse: SparseRows  # its columns count on from the dense ones


@dataclass(frozen=True)
class Problem:
    lists: CandidateArrays
    counts: Ints
    sentence_scores: Floats  # of each row alone
    formula: int
    start: Floats  # gives scores of about unit deviation within a list
    lower: Floats
    upper: Floats
    length_direction: Floats  # weights whose score is the length, at unit deviation; or zeros

    @property
    def sentence_count(self) -> int:
        return len(self.lists.starts)

    @property
    def free(self) -> Bools:
        return self.lower < self.upper

    @property
    def is_scale_free(self) -> bool:
        """Whether the bounds hold for any positive multiple of weights that meet them."""
        bounds = np.append(self.lower, self.upper)
        return not bounds[np.isfinite(bounds)].any()

    def subset(self, sentences: Ints) -> "Problem":
        starts, ends = self.lists.starts[sentences], self.lists.ends[sentences]
        return replace(self, lists=self.lists._replace(starts=starts, ends=ends))

    def parts(self) -> list[CandidateArrays]:
        """Pieces for threads. They do not depend on the thread count, so neither do sums."""
        starts, ends = self.lists.starts, self.lists.ends
        size = max(1, (len(starts) << 15) // int((ends - starts).sum()))
        return [
            self.lists._replace(starts=starts[s], ends=ends[s]) for s in blocks(len(starts), size)
        ]

    def winners(self, weights: Floats) -> Ints:
        """The best row of each sentence under each row of weights: (weights, sentences)."""
        weights = np.atleast_2d(weights)
        return np.hstack(list(parallel_map(lambda part: _winners(part, weights), self.parts())))

    def each_winners(self, weights: Iterable[Floats]) -> Iterator[Ints]:
        """The best row of each sentence under each weight vector in turn, in bounded memory."""
        size = max(1, BATCH_CELLS // max(self.sentence_count, len(self.start)))
        remaining = iter(weights)
        while batch := list(islice(remaining, size)):
            yield from self.winners(np.array(batch))

    def merits(self, weights: Iterable[Floats]) -> Floats:
        return self.objectives_of(self.each_winners(weights))

    def objectives_of(self, winners: Iterable[Ints]) -> Floats:
        sums = [self.counts.take(rows, axis=0).sum(0, np.float64) for rows in winners]
        return objectives(self.formula, np.array(sums))

    def clip(self, weights: Floats) -> Floats:
        return weights.clip(self.lower, self.upper)

    def normalised(self, weights: Floats) -> Floats:
        """Weights that give scores of unit deviation within a list."""
        return weights / (score_deviation(self.lists, weights) or 1)

    def no_worse_than_start(self, weights: Floats) -> Floats:
        start, tuned = self.merits(np.array([self.start, weights]))
        return weights if tuned > start else self.start


@array_helper
def score_list(lists: CandidateArrays, sentence: int, weights: Floats, out: Floats) -> int:
    """Put a sentence's scores at the front of `out`, and return their number."""
    start, count = lists.starts[sentence], lists.ends[sentence] - lists.starts[sentence]
    dense, (offsets, columns, values) = lists.dense, lists.sparse
    for i in range(count):
        out[i] = 0
    for feature in range(len(dense)):
        weight = weights[feature]
        if weight:
            for i in range(count):
                out[i] += weight * dense[feature, np.uint64(start + i)]
    if len(values):
        for i in range(count):
            for k in range(offsets[start + i], offsets[start + i + 1]):
                out[i] += weights[columns[k]] * values[k]
    return count


@array_helper
def add_row(lists: CandidateArrays, row: int, factor: float, out: Floats) -> None:
    """Add a multiple of a row's features to a weight vector."""
    for feature in range(len(lists.dense)):
        out[feature] += factor * lists.dense[feature, row]
    for k in range(lists.sparse.offsets[row], lists.sparse.offsets[row + 1]):
        out[lists.sparse.columns[k]] += factor * lists.sparse.values[k]


@array_helper
def first_highest(values: Floats, count: int) -> int:
    best, top = 0, values[0]
    for i in range(1, count):
        if values[i] > top:
            best, top = i, values[i]
    return best


@kernel
def list_buffer(lists: CandidateArrays) -> Floats:
    longest = 0
    for sentence in range(len(lists.starts)):
        longest = max(longest, lists.ends[sentence] - lists.starts[sentence])
    return np.empty(longest)


@kernel
def _winners(lists: CandidateArrays, weights: Floats) -> Ints:
    winners, scores = np.empty((len(weights), len(lists.starts)), np.int64), list_buffer(lists)
    for sentence in range(len(lists.starts)):
        for i in range(len(weights)):
            count = score_list(lists, sentence, weights[i], scores)
            winners[i, sentence] = lists.starts[sentence] + first_highest(scores, count)
    return winners


@kernel
def score_deviation(lists: CandidateArrays, weights: Floats) -> float:
    """Within a list."""
    total, scores = 0.0, list_buffer(lists)
    for sentence in range(len(lists.starts)):
        count = score_list(lists, sentence, weights, scores)
        mean = squares = 0.0
        for i in range(count):
            mean += scores[i] / count
        for i in range(count):
            squares += (scores[i] - mean) ** 2
        total += squares / count
    return np.sqrt(total / len(lists.starts))
