"""Pairwise ranking optimisation (Hopkins and May 2011), with Moses's sampling."""

from dataclasses import replace

import numpy as np

from rescoring.arrays import Floats, Ints, blocks
from tuning.finish import finish
from tuning.listnet import fit_softmax
from tuning.problem import CandidateArrays, Problem
from tuning.settings import Tuning

DRAWS, KEPT, MIN_GAP = 5_000, 50, 0.05
PENALTY = 10.0
SENTENCES_AT_ONCE = 256
CERTAIN = 50.0  # a difference in gain that softmax turns into 1 and 0


def pro(problem: Problem, settings: Tuning) -> Floats:
    """Logistic regression on pairs is ListNet on lists of two, whose first is certainly better."""
    rows, repeats = _distinct_pairs(problem, np.random.default_rng(settings.seed))
    if not len(rows):
        return problem.start
    dense = problem.lists.dense[:, rows].reshape(-1, len(rows) // 2, 2)
    dense = (dense - dense.mean(2, keepdims=True)).reshape(-1, len(rows))
    starts = np.arange(0, len(rows), 2)
    pairs = CandidateArrays(
        starts, starts + 2, np.ascontiguousarray(dense), problem.lists.sparse.take(rows)
    )
    gains = np.tile([CERTAIN, 0], len(starts))
    return finish(
        problem, fit_softmax(replace(problem, lists=pairs, sentence_scores=gains), PENALTY, repeats)
    )


def _distinct_pairs(problem: Problem, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The sampled pairs' rows, each pair once, and for each row how often its pair was kept.

    A short list gives one pair KEPT times, which would make the sample far larger than the list.
    """
    shape = (len(problem.sentence_scores), len(problem.sentence_scores))
    rows = []
    repeats = []
    for part in blocks(problem.sentence_count, SENTENCES_AT_ONCE):
        better, worse = sample_pairs(problem.subset(np.arange(part.start, part.stop)), rng).T
        pairs, counts = np.unique(np.ravel_multi_index((better, worse), shape), return_counts=True)
        rows.append(np.column_stack(np.unravel_index(pairs, shape)).ravel())
        repeats.append(counts.repeat(2))
    return np.concatenate(rows), np.concatenate(repeats, dtype=np.float64)


def sample_pairs(problem: Problem, rng: np.random.Generator) -> Ints:
    """Rows (better, worse): for each sentence, the drawn pairs that differ most."""
    pairs = []
    for start, end in zip(problem.lists.starts, problem.lists.ends, strict=True):
        drawn = rng.integers(start, end, (DRAWS, 2))
        gaps = problem.sentence_scores[drawn[:, 0]] - problem.sentence_scores[drawn[:, 1]]
        kept = np.argpartition(-abs(gaps), KEPT)[:KEPT]
        kept = np.sort(kept[abs(gaps[kept]) >= MIN_GAP])
        pairs.append(np.where(gaps[kept, None] > 0, drawn[kept], drawn[kept, ::-1]))
    return np.concatenate(pairs)
