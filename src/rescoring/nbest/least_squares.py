"""Explaining one score by a weighted sum of others, as far as it ranks a sentence's hypotheses."""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids, group_sums

ROUNDS = 3


class Fit(NamedTuple):
    """`unexplained` is the typical error as a share of the score's typical size."""

    weights: Floats
    unexplained: float


def fit_within_lists(features: Floats, score: Floats, offsets: Ints) -> Fit:
    """Least squares, on the differences from each list's mean."""
    matrix = np.column_stack([features, score])
    means = group_sums(matrix, offsets) / np.diff(offsets).clip(min=1)[:, None]
    matrix -= means[group_ids(offsets)]
    rows = np.ones(len(matrix), bool)
    for _ in range(ROUNDS):  # rows with a penalty that the decoder does not print are outliers
        weights = np.linalg.lstsq(matrix[rows, :-1], matrix[rows, -1], rcond=1e-9)[0]
        errors = abs(matrix[:, :-1] @ weights - matrix[:, -1])
        rows = errors <= 5 * np.quantile(errors, 0.75)
    return Fit(weights, float(np.median(errors) / (np.median(abs(matrix[:, -1])) or 1)))
