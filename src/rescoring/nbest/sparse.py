"""Features that most rows lack."""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints, concatenated_ranges, group_ids, offsets_from_lengths


class SparseRows(NamedTuple):
    """A matrix in compressed sparse row (CSR) form.

    Row r has values[k] in columns[k], for k from offsets[r] to offsets[r + 1].
    """

    offsets: Ints
    columns: Ints
    values: Floats

    @classmethod
    def empty(cls, row_count: int) -> "SparseRows":
        """Return a matrix of `row_count` rows with no entries."""
        return cls(np.zeros(row_count + 1, np.int64), np.empty(0, np.int32), np.empty(0))

    @classmethod
    def concatenate(cls, parts: "list[SparseRows]") -> "SparseRows":
        """Return the rows of all `parts`, one after another."""
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(
            offsets=offsets_from_lengths(lengths),
            columns=np.concatenate([part.columns for part in parts]),
            values=np.concatenate([part.values for part in parts]),
        )

    def take(self, rows: Ints) -> "SparseRows":
        """Return these `rows`, in this order."""
        lengths = np.diff(self.offsets)[rows]
        entries = concatenated_ranges(self.offsets[rows], lengths)
        return SparseRows(
            offsets_from_lengths(lengths), self.columns[entries], self.values[entries]
        )

    def renumbered(self, new_columns: Ints) -> "SparseRows":
        """Return the matrix with column c moved to `new_columns[c]`, or dropped if that is -1."""
        columns = new_columns[self.columns].astype(np.int32)
        is_kept = columns >= 0
        offsets = offsets_from_lengths(is_kept)[self.offsets]
        return SparseRows(offsets, columns[is_kept], self.values[is_kept])

    def dot(self, weights: Floats) -> Floats:
        """Return each row's dot product with `weights`, which has a value for every column."""
        products = self.values * weights[self.columns]
        row_count = len(self.offsets) - 1
        sums = np.bincount(group_ids(self.offsets), weights=products, minlength=row_count)
        return sums.astype(np.float64)

    def column(self, index: int) -> Floats:
        """Return the column with this `index` as a dense vector."""
        entries = np.flatnonzero(self.columns == index)
        rows = np.searchsorted(self.offsets, entries, "right") - 1
        dense = np.zeros(len(self.offsets) - 1)
        dense[rows] = self.values[entries]
        return dense
