"""k-best batch MIRA (Cherry and Foster 2012), with Moses's settings.

A hypothesis's metric score is taken in the context of a background corpus: the decayed sum of the
counts of earlier hope hypotheses.
"""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import array_helper, kernel
from rescoring.metrics.formulas import REFERENCE_LENGTH, objective
from tuning.candidates import CandidateArrays, add_row, first_argmax, list_buffer, score_list
from tuning.problem import Problem
from tuning.settings import Tuning

EPOCHS = 60
MAX_STEP = 0.01  # the paper's C
DECAY = 0.999  # of the background corpus, at each sentence
# Metric scores change slowly with the background, and computing them is most of an epoch's work.
EPOCHS_PER_REFRESH = 10


def tune_mira(problem: Problem, settings: Tuning) -> Floats:
    """Return the running average of MIRA's weights at the epoch where it scored best.

    The settings give the seed that shuffles the problem's sentences.
    """
    rng = np.random.default_rng(settings.seed)
    lists = problem.lists
    counts = problem.counts
    weights = problem.start.copy()
    background = counts[problem.winners(weights)[0]].mean(0) / (1 - DECAY)
    # This puts a sentence's part in the background's score in about matched words, as in the paper.
    # Every metric has the reference's length in this column; chrF's is in characters.
    scale = background[REFERENCE_LENGTH] / 100
    metric_scores = np.zeros(len(counts))
    weight_sum = np.zeros(len(weights))
    averages = []
    for epoch in range(EPOCHS):
        if epoch % EPOCHS_PER_REFRESH == 0:
            _score_with_background(problem.formula, lists, counts, background, scale, metric_scores)
        weight_sum += _run_epoch(
            lists=lists,
            counts=counts,
            metric_scores=metric_scores,
            order=rng.permutation(problem.sentence_count),
            weights=weights,
            background=background,
            lower=problem.lower,
            upper=problem.upper,
        )
        averages.append(problem.clip(weight_sum / (epoch + 1)))
    return problem.no_worse_than_start(averages[problem.objectives_at(averages).argmax()])


@kernel
def _score_with_background(
    formula: int,
    lists: CandidateArrays,
    counts: Ints,
    background: Floats,
    scale: float,
    metric_scores: Floats,
) -> None:
    """Fill `metric_scores` with the scaled objective of each row added to the background."""
    sums = np.empty(len(background))
    for sentence in range(len(lists.starts)):
        for row in range(lists.starts[sentence], lists.ends[sentence]):
            for column in range(len(sums)):
                sums[column] = background[column] + counts[row, column]
            metric_scores[row] = scale * objective(formula, sums)


@kernel
def _run_epoch(
    lists: CandidateArrays,
    counts: Ints,
    metric_scores: Floats,
    order: Ints,
    weights: Floats,
    background: Floats,
    lower: Floats,
    upper: Floats,
) -> Floats:
    """Update the weights and the background in place, and return the epoch's mean weights."""
    hope_scores = list_buffer(lists)
    fear_scores = list_buffer(lists)
    difference = np.zeros(len(weights))  # the hope's features less the fear's
    # Each update times its position in the epoch. It gives the mean without a sum at every step.
    timed_updates = np.zeros(len(weights))
    active_features = np.arange(2 * len(weights))
    direction = np.empty(2 * len(weights))  # for each active feature
    for position, sentence in enumerate(order):
        start = lists.starts[sentence]
        count = score_list(lists, sentence, weights, hope_scores)
        for i in range(count):
            model_score = hope_scores[i]
            metric_score = metric_scores[np.uint64(start + i)]
            hope_scores[i] = model_score + metric_score
            fear_scores[i] = model_score - metric_score
        hope = first_argmax(hope_scores, count)
        fear = first_argmax(fear_scores, count)
        for column in range(len(background)):
            background[column] = DECAY * background[column] + counts[start + hope, column]
        loss = fear_scores[fear] - fear_scores[hope]
        if loss <= 0:
            continue

        add_row(lists, start + hope, 1.0, difference)
        add_row(lists, start + fear, -1.0, difference)
        active_count = _append_sparse_features(lists, start + hope, start + fear, active_features)
        squared_norm = 1e-12
        for i in range(active_count):  # a feature that both rows have is 0 the second time
            feature = active_features[i]
            direction[i] = difference[feature] if lower[feature] < upper[feature] else 0
            difference[feature] = 0
            squared_norm += direction[i] ** 2
        step = min(MAX_STEP, loss / squared_norm)
        for i in range(active_count):
            feature = active_features[i]
            unclipped = weights[feature] + step * direction[i]
            new_weight = min(max(unclipped, lower[feature]), upper[feature])
            timed_updates[feature] += (new_weight - weights[feature]) * position
            weights[feature] = new_weight
    return weights - timed_updates / len(order)


@array_helper
def _append_sparse_features(
    lists: CandidateArrays, hope_row: int, fear_row: int, features: Ints
) -> int:
    """Write two rows' sparse features after the dense ones, and return the number of both.

    An update moves no other weights.
    """
    offsets, columns, _ = lists.sparse
    count = len(lists.dense)
    for row in (hope_row, fear_row):
        for k in range(offsets[row], offsets[row + 1]):
            features[count] = columns[k]
            count += 1
    return count
