"""Pairwise ranking optimisation (Hopkins and May 2011), with Moses's sampling."""

from dataclasses import replace

import numpy as np

from rescoring.arrays import Floats, Ints, blocks
from tuning.candidates import CandidateArrays
from tuning.methods.interpolation import interpolate_with_decoder
from tuning.methods.listnet import fit_softmax
from tuning.problem import Problem
from tuning.settings import Tuning

DRAWN_PAIRS = 5_000  # for each sentence
KEPT_PAIRS = 50
MIN_SCORE_DIFFERENCE = 0.05
L2_PENALTY = 10.0
SENTENCES_AT_ONCE = 256
CERTAIN_LOGIT = 50.0  # against a logit of 0, softmax turns it into probabilities of 1 and 0


def tune_pro(problem: Problem, settings: Tuning) -> Floats:
    """Return PRO's weights for the problem, interpolated with the decoder's.

    The settings give the seed of the sampling.
    """
    rows, repeats = _distinct_pairs(problem, np.random.default_rng(settings.seed))
    if not len(rows):
        return problem.start
    ranker_weights = fit_softmax(_pairs_as_lists(problem, rows), L2_PENALTY, repeats)
    return interpolate_with_decoder(problem, ranker_weights)


def sample_pairs(problem: Problem, rng: np.random.Generator) -> Ints:
    """Draw pairs from each of the problem's lists with `rng`, and keep those that differ most.

    Returns an array of shape (pairs, 2), with the row of the higher sentence score first.
    """
    pairs = []
    for start, end in zip(problem.lists.starts, problem.lists.ends, strict=True):
        drawn = rng.integers(start, end, (DRAWN_PAIRS, 2))
        differences = problem.sentence_scores[drawn[:, 0]] - problem.sentence_scores[drawn[:, 1]]
        kept = np.argpartition(-abs(differences), KEPT_PAIRS)[:KEPT_PAIRS]
        kept = np.sort(kept[abs(differences[kept]) >= MIN_SCORE_DIFFERENCE])
        is_first_better = differences[kept, None] > 0
        pairs.append(np.where(is_first_better, drawn[kept], drawn[kept, ::-1]))
    return np.concatenate(pairs)


def _distinct_pairs(problem: Problem, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return the sampled pairs' rows, each pair once, and for each row how often its pair was kept.

    A short list gives one pair KEPT_PAIRS times, which would make the sample far larger than the
    list.
    """
    row_count = len(problem.sentence_scores)
    shape = (row_count, row_count)
    rows = []
    repeats = []
    for block in blocks(problem.sentence_count, SENTENCES_AT_ONCE):
        sentences = np.arange(block.start, block.stop)
        better, worse = sample_pairs(problem.subset(sentences), rng).T
        # One number for each pair lets np.unique count them.
        keys, counts = np.unique(np.ravel_multi_index((better, worse), shape), return_counts=True)
        rows.append(np.column_stack(np.unravel_index(keys, shape)).ravel())
        repeats.append(counts.repeat(2))
    return np.concatenate(rows), np.concatenate(repeats, dtype=np.float64)


def _pairs_as_lists(problem: Problem, rows: Ints) -> Problem:
    """Return a problem in which each pair of rows is a list.

    Logistic regression on pairs is ListNet on lists of two, whose first is certainly better.
    """
    pair_count = len(rows) // 2
    dense = problem.lists.dense[:, rows].reshape(-1, pair_count, 2)
    dense = (dense - dense.mean(2, keepdims=True)).reshape(-1, len(rows))
    starts = np.arange(0, len(rows), 2)
    pairs = CandidateArrays(
        starts=starts,
        ends=starts + 2,
        dense=np.ascontiguousarray(dense),
        sparse=problem.lists.sparse.take(rows),
    )
    return replace(problem, lists=pairs, sentence_scores=np.tile([CERTAIN_LOGIT, 0], pair_count))
