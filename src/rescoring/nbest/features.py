"""The feature values of a list's rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids
from rescoring.kernels.jit import kernel
from rescoring.nbest.sparse import SparseRows


@dataclass(frozen=True)
class Features:
    """Named feature values. A feature that every row has is dense; the others are sparse.

    Attributes:
        names: The names of the dense features.
        matrix: Their values, as (rows, dense features).
        sparse_names: The names of the sparse features.
        sparse: Their values. An absent one counts as 0.
    """

    names: tuple[str, ...]
    matrix: Floats
    sparse_names: tuple[str, ...]
    sparse: SparseRows

    def of_rows(self, rows: Ints) -> list[dict[str, float]]:
        """Return the features that each of these `rows` has, by name."""
        dense_rows = self.matrix[rows].tolist()
        features = [dict(zip(self.names, values, strict=True)) for values in dense_rows]
        if self.sparse_names:
            offsets, columns, values = self.sparse.take(rows)
            for row, column, value in zip(
                group_ids(offsets), columns, values.tolist(), strict=True
            ):
                features[row][self.sparse_names[column]] = value
        return features

    def take(self, rows: Ints) -> "Features":
        """Return the features of these `rows`, in this order."""
        sparse = self.sparse.take(rows) if self.sparse_names else SparseRows.empty(len(rows))
        return Features(self.names, self.matrix[rows], self.sparse_names, sparse)

    def weighted_sums(self, weights: Mapping[str, float]) -> Floats:
        """Return each row's dot product with `weights`, in which a missing name counts as 0."""

        def weight_vector(names: tuple[str, ...]) -> Floats:
            return np.array([weights.get(name, 0) for name in names], np.float64)

        sums = _dense_dot(self.matrix, weight_vector(self.names))
        if self.sparse_names:
            sums += self.sparse.dot(weight_vector(self.sparse_names))
        return sums


@kernel
def _dense_dot(matrix: Floats, weights: Floats) -> Floats:
    """Return matrix @ weights, summed in one order: BLAS can give equal rows unequal sums."""
    sums = np.empty(len(matrix))
    for row in range(len(matrix)):
        total = 0.0
        for column in range(len(weights)):
            total += matrix[row, column] * weights[column]
        sums[row] = total
    return sums
