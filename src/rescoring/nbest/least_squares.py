"""Regressing one score on other features, as far as it ranks a sentence's hypotheses."""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids, group_sums

ROUNDS = 3
OUTLIER_FACTOR = 5  # times the upper quartile of the errors


class LeastSquaresFit(NamedTuple):
    """A weight for each feature, and the median error over the score's median size."""

    weights: Floats
    relative_error: float


def fit_within_lists(features: Floats, score: Floats, offsets: Ints) -> LeastSquaresFit:
    """Return the least-squares fit of `score` to `features`, both centred within each sentence.

    `offsets` bounds each sentence's rows.
    """
    matrix = np.column_stack([features, score])
    means = group_sums(matrix, offsets) / np.diff(offsets).clip(min=1)[:, None]
    matrix -= means[group_ids(offsets)]
    inputs = matrix[:, :-1]
    targets = matrix[:, -1]
    is_inlier = np.ones(len(matrix), bool)
    for _ in range(ROUNDS):  # rows with a penalty that the decoder does not print are outliers
        weights = np.linalg.lstsq(inputs[is_inlier], targets[is_inlier], rcond=1e-9)[0]
        errors = abs(inputs @ weights - targets)
        is_inlier = errors <= OUTLIER_FACTOR * np.quantile(errors, 0.75)
    typical_size = np.median(abs(targets)) or 1
    return LeastSquaresFit(weights, float(np.median(errors) / typical_size))
