"""Each metric as a function of summed counts, callable from the tuners' kernels.

A merit is the score, negated for an error rate, so that higher is always better.
"""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import array_helper, kernel

BLEU, CHRF, ERROR_RATE = range(3)

# BLEU's counts, in sacrebleu's order.
BLEU_ORDER = 4
HYPOTHESIS_LENGTH, REFERENCE_LENGTH, MATCHES, NGRAMS = 0, 1, 2, 2 + BLEU_ORDER
# chrF's counts: for each order, the hypothesis's n-grams, the reference's, and the matches.
CHRF_ORDER, CHRF_BETA = 6, 2
# An error rate's counts are the edits and the reference length.


@array_helper
def objective(formula: int, counts: Floats) -> float:
    if formula == BLEU:
        return _bleu(counts)
    if formula == CHRF:
        return _chrf(counts)
    return -100 * counts[0] / counts[1] if counts[1] else -100.0 * (counts[0] > 0)


@kernel
def objectives(formula: int, rows: Floats | Ints) -> Floats:
    counts, found = np.empty(rows.shape[1]), np.empty(len(rows))
    for row in range(len(rows)):
        for column in range(len(counts)):
            counts[column] = rows[row, column]
        found[row] = objective(formula, counts)
    return found


@array_helper
def _bleu(counts: Floats) -> float:
    matches, ngrams, smoothing = 1.0, 1.0, 1.0
    for n in range(BLEU_ORDER):
        if counts[MATCHES + n] == 0:
            smoothing /= 2
        matches *= counts[MATCHES + n] or smoothing
        ngrams *= counts[NGRAMS + n]
    score = 0.0
    if counts[MATCHES] and ngrams:
        score = 100 * np.sqrt(np.sqrt(matches / ngrams))
        if counts[HYPOTHESIS_LENGTH] < counts[REFERENCE_LENGTH]:
            score *= np.exp(1 - counts[REFERENCE_LENGTH] / counts[HYPOTHESIS_LENGTH])
    return score


@array_helper
def _chrf(counts: Floats) -> float:
    precision, recall, orders = 0.0, 0.0, 0
    for n in range(0, 3 * CHRF_ORDER, 3):
        if counts[n] and counts[n + 1]:
            precision += counts[n + 2] / counts[n]
            recall += counts[n + 2] / counts[n + 1]
            orders += 1
    score = 0.0
    if precision:
        score = (
            (1 + CHRF_BETA**2) * precision * recall / (CHRF_BETA**2 * precision + recall) / orders
        )
    return 100 * score
