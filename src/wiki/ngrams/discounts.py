"""The discounts of modified Kneser-Ney smoothing (Chen and Goodman 1998)."""

import numpy as np

from rescoring.arrays import Floats, Ints

FALLBACK_DISCOUNTS = np.array([0, 0.5, 1.0, 1.5])


def estimate_discounts(counts: Ints) -> Floats:
    """Return the discounts for counts of 0, 1, 2, and 3 or more, from the counts of one order.

    If there are too few n-grams for an estimate, the result is FALLBACK_DISCOUNTS itself.
    """
    # In Chen and Goodman's notation, n[k] is the number of n-grams that have the count k.
    n = np.array([np.count_nonzero(counts == k) for k in range(5)])
    k = np.arange(1, 4)
    if n[k].all():
        discounts = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
        if ((discounts > 0) & (discounts <= k)).all():
            return np.append(0, discounts)
    return FALLBACK_DISCOUNTS
