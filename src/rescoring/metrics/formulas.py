"""Each metric as a function of summed counts, callable from the tuners' kernels.

The objective is the score, negated for an error rate, so that higher is always better.
"""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import array_helper, kernel, scalar_helper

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
TINY = 1e-300  # stands in for a denominator of 0, whose numerator is 0 too

# An error rate's counts are the edits, and then the reference length.
EDITS = 0


@array_helper
def objective(formula: int, counts: Floats) -> float:
    """Return the objective, in per cent, that a formula gives one vector of summed counts."""
    if formula == BLEU:
        return _bleu(counts)
    if formula == CHRF:
        return _chrf(counts)
    return negated_error_rate(counts[EDITS], counts[REFERENCE_LENGTH])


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
    return chrf_of_sums(precision_sum, recall_sum, effective_order)


@scalar_helper
def chrf_of_sums(precision_sum: float, recall_sum: float, effective_order: float) -> float:
    """Return chrF from the precisions and recalls of the orders that both texts have."""
    numerator = 100 * (1 + CHRF_BETA**2) * precision_sum * recall_sum
    denominator = (CHRF_BETA**2 * precision_sum + recall_sum) * effective_order
    return numerator / max(denominator, TINY)


@array_helper
def sentence_bleu(matches: Floats, length: int, reference_length: int) -> float:
    """Return sacrebleu's sentence BLEU, which leaves out the orders that a hypothesis lacks."""
    order = min(length, BLEU_ORDER)
    product = 1.0
    smoothed_matches = 1.0
    for n in range(order):
        if matches[n] == 0:
            smoothed_matches /= 2
        product *= (matches[n] or smoothed_matches) / (length - n)
    score = 0.0
    if matches[0]:
        score = 100 * (np.sqrt(np.sqrt(product)) if order == BLEU_ORDER else product ** (1 / order))
        if length < reference_length:
            score *= np.exp(1 - reference_length / length)
    return score


@scalar_helper
def negated_error_rate(edits: float, reference_length: float) -> float:
    """Return minus the rate in per cent. Against an empty reference, any edit is 100%."""
    if reference_length:
        return -100 * edits / reference_length
    return -100.0 if edits > 0 else -0.0
