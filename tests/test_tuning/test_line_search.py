from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest

from rescoring.metrics.formulas import BLEU, objectives
from tuning.line_search import line_search, slope_order


def random_lines(rng, whole_numbers):
    sizes = rng.integers(1, 9, size=rng.integers(1, 6))
    ends = np.cumsum(sizes)
    # Small whole numbers give parallel, identical and concurrent lines.
    draw = (
        (lambda: rng.integers(-3, 4, ends[-1]).astype(float))
        if whole_numbers
        else (lambda: rng.normal(size=ends[-1]))
    )
    lengths = rng.integers(6, 12, (ends[-1], 1))
    ngrams = lengths - np.arange(4)
    counts = np.hstack([lengths, np.full_like(lengths, 9), rng.integers(0, ngrams + 1), ngrams])
    return draw(), draw(), ends - sizes, ends, counts.astype(np.int32)


@pytest.mark.parametrize("whole_numbers", [False, True])
@pytest.mark.parametrize(("low", "high"), [(-np.inf, np.inf), (-0.41, 1.3)])
def test_equals_brute_force(whole_numbers, low, high):
    rng = np.random.default_rng(0)
    for _ in range(150):
        scores, slopes, starts, ends, counts = random_lines(rng, whole_numbers)
        lists = [range(start, end) for start, end in zip(starts, ends, strict=True)]
        lines = [
            (Fraction(score), Fraction(slope)) for score, slope in zip(scores, slopes, strict=True)
        ]

        def bleu_at(step, lines=lines, lists=lists, counts=counts):
            winners = [
                max(rows, key=lambda r: lines[r][0] + Fraction(step) * lines[r][1])
                for rows in lists
            ]
            return objectives(BLEU, counts[winners].sum(0, np.float64)[None])[0]

        pairs = [(lines[a], lines[b]) for rows in lists for a, b in combinations(rows, 2)]
        crossings = {(a[0] - b[0]) / (b[1] - a[1]) for a, b in pairs if a[1] != b[1]}
        edges = sorted(
            {
                Fraction(max(low, -1e9)),
                Fraction(min(high, 1e9)),
                *(c for c in crossings if low < c < high),
            }
        )
        order = slope_order(slopes, starts, ends)
        step, promised = line_search(BLEU, counts, (scores, slopes, order, starts, ends), low, high)
        assert promised == max(bleu_at((a + b) / 2) for a, b in pairwise(edges)) == bleu_at(step)
        assert low <= step <= high
