from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest

from rescoring.metrics.formulas import BLEU, objectives
from tuning.methods.line_search import ScoreLines, line_search, slope_order


def random_case(rng, whole_numbers):
    """Return the score lines of a few short lists, and BLEU counts for their rows."""
    sizes = rng.integers(1, 9, size=rng.integers(1, 6))
    ends = np.cumsum(sizes)
    starts = ends - sizes
    row_count = ends[-1]

    def draw():
        if whole_numbers:  # these give parallel, identical and concurrent lines
            return rng.integers(-3, 4, row_count).astype(float)
        return rng.normal(size=row_count)

    lengths = rng.integers(6, 12, (row_count, 1))
    ngrams = lengths - np.arange(4)
    counts = np.hstack([lengths, np.full_like(lengths, 9), rng.integers(0, ngrams + 1), ngrams])
    scores = draw()
    slopes = draw()
    lines = ScoreLines(scores, slopes, slope_order(slopes, starts, ends), starts, ends)
    return lines, counts.astype(np.int32)


class BruteForce:
    """The line search in exact arithmetic, by trying every interval between crossings."""

    def __init__(self, lines, counts):
        self.scores = [Fraction(score) for score in lines.scores]
        self.slopes = [Fraction(slope) for slope in lines.slopes]
        self.lists = [range(*ends) for ends in zip(lines.starts, lines.ends, strict=True)]
        self.counts = counts

    def bleu_at(self, step):
        def model_score(row):
            return self.scores[row] + Fraction(step) * self.slopes[row]

        winners = [max(rows, key=model_score) for rows in self.lists]
        return objectives(BLEU, self.counts[winners].sum(0, np.float64)[None])[0]

    def crossings(self):
        for rows in self.lists:
            for a, b in combinations(rows, 2):
                if self.slopes[a] != self.slopes[b]:
                    yield (self.scores[a] - self.scores[b]) / (self.slopes[b] - self.slopes[a])

    def best_bleu(self, low, high):
        edges = {Fraction(max(low, -1e9)), Fraction(min(high, 1e9))}
        edges.update(step for step in self.crossings() if low < step < high)
        return max(self.bleu_at((left + right) / 2) for left, right in pairwise(sorted(edges)))


@pytest.mark.parametrize("whole_numbers", [False, True])
@pytest.mark.parametrize(("low", "high"), [(-np.inf, np.inf), (-0.41, 1.3)])
def test_equals_brute_force(whole_numbers, low, high):
    rng = np.random.default_rng(0)
    for _ in range(150):
        lines, counts = random_case(rng, whole_numbers)
        brute_force = BruteForce(lines, counts)
        step, predicted = line_search(BLEU, counts, lines, low, high)
        assert predicted == brute_force.best_bleu(low, high) == brute_force.bleu_at(step)
        assert low <= step <= high
