"""Features that cannot tell a sentence's hypotheses apart."""

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.nbest.table import Table

FLOAT_NOISE = 1e-13  # relative
MAX_PRINTED_STEP = 1e-3
MIN_STEPS = 100  # in the value: 0.001 against 0.002 is no rounding


def is_constant(column: Floats, starts: Ints) -> bool:
    """Whether a column's values differ within no sentence, or only in their last printed digit.

    `starts` holds the first row of each sentence that has any.
    """
    highest = np.maximum.reduceat(column, starts)
    spreads = highest - np.minimum.reduceat(column, starts)
    varies = spreads > FLOAT_NOISE * abs(highest)
    highest = highest[varies]
    spreads = spreads[varies]
    steps = 10 ** np.round(np.log10(spreads))  # the nearest power of ten
    is_small = (steps <= MAX_PRINTED_STEP * 1.01) & (MIN_STEPS * steps <= abs(highest))
    is_one_step = abs(spreads / steps - 1) < 0.01
    in_steps = highest / steps
    is_last_digit = abs(in_steps - in_steps.round()) < 0.01
    return bool((is_small & is_one_step & is_last_digit).all())


def constant_features(table: Table) -> list[str]:
    """Return the names of the dense features of `table` for which `is_constant` holds."""
    starts = table.sentence_starts()
    return [name for name in table.names if is_constant(table.column(name), starts)]
