"""Each metric as a function of summed counts, callable from the tuners' kernels.

The objective is the score, negated for an error rate, so that higher is always better.
"""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import array_helper, kernel

# The formulas' numbers. Kernels take plain integers.
BLEU = 0
CHRF = 1
ERROR_RATE = 2

# The columns of BLEU's counts, in sacrebleu's order.
BLEU_ORDER = 4
HYPOTHESIS_LENGTH = 0
REFERENCE_LENGTH = 1
MATCHES = 2  # the first of one for each order
NGRAMS = MATCHES + BLEU_ORDER  # likewise

# chrF's counts are, for each order, the hypothesis's n-grams, the reference's, and the matches.
CHRF_ORDER = 6
CHRF_BETA = 2

# An error rate's counts are the edits, and then the reference length.
EDITS = 0


@array_helper
def objective(formula: int, counts: Floats) -> float:
    """Return the objective, in per cent, that a formula gives one vector of summed counts."""
    if formula == BLEU:
        return _bleu(counts)
    if formula == CHRF:
        return _chrf(counts)
    return _negated_error_rate(counts)


@kernel
def objectives(formula: int, rows: Floats | Ints) -> Floats:
    """Return the objective, in per cent, that a formula gives each row of counts."""
    counts = np.empty(rows.shape[1])
    values = np.empty(len(rows))
    for row in range(len(rows)):
        for column in range(len(counts)):
            counts[column] = rows[row, column]
        values[row] = objective(formula, counts)
    return values


@array_helper
def _bleu(counts: Floats) -> float:
    match_product = 1.0
    ngram_product = 1.0
    smoothed_matches = 1.0  # stands in for an order without matches, and halves each time
    for n in range(BLEU_ORDER):
        if counts[MATCHES + n] == 0:
            smoothed_matches /= 2
        match_product *= counts[MATCHES + n] or smoothed_matches
        ngram_product *= counts[NGRAMS + n]
    score = 0.0
    if counts[MATCHES] and ngram_product:
        score = 100 * np.sqrt(np.sqrt(match_product / ngram_product))  # the geometric mean of four
        if counts[HYPOTHESIS_LENGTH] < counts[REFERENCE_LENGTH]:  # the brevity penalty
            score *= np.exp(1 - counts[REFERENCE_LENGTH] / counts[HYPOTHESIS_LENGTH])
    return score


@array_helper
def _chrf(counts: Floats) -> float:
    precision_sum = 0.0
    recall_sum = 0.0
    effective_order = 0
    for column in range(0, 3 * CHRF_ORDER, 3):
        hypothesis_ngrams = counts[column]
        reference_ngrams = counts[column + 1]
        matches = counts[column + 2]
        if hypothesis_ngrams and reference_ngrams:
            precision_sum += matches / hypothesis_ngrams
            recall_sum += matches / reference_ngrams
            effective_order += 1
    score = 0.0
    if precision_sum:
        numerator = (1 + CHRF_BETA**2) * precision_sum * recall_sum
        denominator = CHRF_BETA**2 * precision_sum + recall_sum
        score = numerator / denominator / effective_order
    return 100 * score


@array_helper
def _negated_error_rate(counts: Floats) -> float:
    if counts[REFERENCE_LENGTH]:
        return -100 * counts[EDITS] / counts[REFERENCE_LENGTH]
    # Against an empty reference, any edit is a rate of 100%.
    return -100.0 if counts[EDITS] > 0 else -0.0
