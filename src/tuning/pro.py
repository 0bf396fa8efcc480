"""Pairwise ranking optimisation (Hopkins and May 2011), with Moses's sampling."""

from dataclasses import replace

import numpy as np

from rescoring.arrays import Floats, Ints
from tuning.finish import finish
from tuning.listnet import fit_softmax
from tuning.problem import Lists, Problem
from tuning.settings import Tuning

DRAWS, KEPT, MIN_GAP = 5_000, 50, 0.05
PENALTY = 10.0
CERTAIN = 50.0  # a difference in gain that softmax turns into 1 and 0


def pro(problem: Problem, settings: Tuning) -> Floats:
    """Logistic regression on pairs is ListNet on lists of two, whose first is certainly better."""
    rows = sample_pairs(problem, np.random.default_rng(settings.seed)).ravel()
    if not len(rows):
        return problem.start
    dense = problem.lists.dense[:, rows].reshape(-1, len(rows) // 2, 2)
    dense = (dense - dense.mean(2, keepdims=True)).reshape(-1, len(rows))
    starts = np.arange(0, len(rows), 2)
    pairs = Lists(starts, starts + 2, np.ascontiguousarray(dense), problem.lists.sparse.take(rows))
    gains = np.tile([CERTAIN, 0], len(starts))
    return finish(problem, fit_softmax(replace(problem, lists=pairs, gains=gains), PENALTY))


def sample_pairs(problem: Problem, rng: np.random.Generator) -> Ints:
    """Rows (better, worse): for each sentence, the drawn pairs that differ most."""
    pairs = []
    for start, end in zip(problem.lists.starts, problem.lists.ends, strict=True):
        drawn = rng.integers(start, end, (DRAWS, 2))
        gaps = problem.gains[drawn[:, 0]] - problem.gains[drawn[:, 1]]
        kept = np.argpartition(-abs(gaps), KEPT)[:KEPT]
        kept = np.sort(kept[abs(gaps[kept]) >= MIN_GAP])
        pairs.append(np.where(gaps[kept, None] > 0, drawn[kept], drawn[kept, ::-1]))
    return np.concatenate(pairs)
