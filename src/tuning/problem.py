"""What a tuner sees: scaled features, metric counts, and the rows of each sentence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rescoring.arrays import Bools, Floats, Ints, blocks
from rescoring.metrics.formulas import objectives
from rescoring.runtime.threads import parallel_map
from tuning.candidates import CandidateArrays, find_winners, score_deviation

# The most winners, or weights, that a batch of weight vectors holds.
BATCH_CELLS = 1 << 20
# About how many rows a thread takes at a time.
SHARD_ROWS = 1 << 15


@dataclass(frozen=True)
class Problem:
    """The input of a tuner. All weights in it are for the scaled features.

    A winner is the row with its sentence's highest model score. The objective is the metric's
    corpus score, negated for an error rate, so that higher is always better.

    Attributes:
        lists: The features of every hypothesis, and the rows of each sentence.
        counts: The metric's sufficient statistics, with one row for each hypothesis.
        sentence_scores: Each hypothesis's sentence-level metric score.
        formula: The metric's number in `rescoring.metrics.formulas`.
        start: The initial weights. Their scores have about unit deviation within a list.
        lower: Each weight's lower bound.
        upper: Each weight's upper bound.
        length_direction: Weights whose score is the hypothesis's length at unit deviation, or
            zeros if no feature measures length.
    """

    lists: CandidateArrays
    counts: Ints
    sentence_scores: Floats
    formula: int
    start: Floats
    lower: Floats
    upper: Floats
    length_direction: Floats

    @property
    def sentence_count(self) -> int:
        """The number of sentences, each of which has at least one hypothesis."""
        return len(self.lists.starts)

    @property
    def free(self) -> Bools:
        """For each weight, whether its bounds leave it room to be tuned."""
        return self.lower < self.upper

    @property
    def is_scale_free(self) -> bool:
        """Whether the bounds hold for any positive multiple of weights that meet them."""
        bounds = np.append(self.lower, self.upper)
        return not bounds[np.isfinite(bounds)].any()

    def subset(self, sentences: Ints) -> "Problem":
        """Return the problem of only these sentences. Rows keep their numbers."""
        return replace(self, lists=self._lists_of(sentences))

    def shards(self) -> list[CandidateArrays]:
        """Split the lists into runs of sentences for threads to work on.

        The shards do not depend on the thread count, so neither do sums over them.
        """
        row_count = int((self.lists.ends - self.lists.starts).sum())
        shard_size = max(1, self.sentence_count * SHARD_ROWS // row_count)
        return [self._lists_of(block) for block in blocks(self.sentence_count, shard_size)]

    def _lists_of(self, sentences: Ints | slice) -> CandidateArrays:
        lists = self.lists
        return lists._replace(starts=lists.starts[sentences], ends=lists.ends[sentences])

    def winners(self, weights: Floats) -> Ints:
        """Return each sentence's best row under a weight vector, or under each row of a matrix.

        In both cases the result has the shape (vectors, sentences).
        """
        weights = np.atleast_2d(weights)
        by_shard = parallel_map(lambda shard: find_winners(shard, weights), self.shards())
        return np.hstack(list(by_shard))

    def iter_winners(self, weights: Iterable[Floats]) -> Iterator[Ints]:
        """Yield each sentence's best row under each weight vector in turn, in bounded memory."""
        batch_size = max(1, BATCH_CELLS // max(self.sentence_count, len(self.start)))
        remaining = iter(weights)
        while batch := list(islice(remaining, batch_size)):
            yield from self.winners(np.array(batch))

    def objectives_at(self, weights: Iterable[Floats]) -> Floats:
        """Return the objective that each of the weight vectors reaches."""
        return self.objectives_of(self.iter_winners(weights))

    def objectives_of(self, winners: Iterable[Ints]) -> Floats:
        """Return the objective of each array of winners, which holds one row for each sentence."""
        sums = [self.counts.take(rows, axis=0).sum(0, np.float64) for rows in winners]
        return objectives(self.formula, np.array(sums))

    def clip(self, weights: Floats) -> Floats:
        """Return the weights, each limited to its bounds."""
        return weights.clip(self.lower, self.upper)

    def normalised(self, weights: Floats) -> Floats:
        """Return the weights, scaled so that their scores have unit deviation within a list."""
        return weights / (score_deviation(self.lists, weights) or 1)

    def no_worse_than_start(self, weights: Floats) -> Floats:
        """Return the weights if their objective beats that of the start, and else the start."""
        start_objective, tuned_objective = self.objectives_at([self.start, weights])
        return weights if tuned_objective > start_objective else self.start
