"""Features that most rows lack."""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints, concatenated_ranges, group_ids, offsets_from_lengths


class SparseRows(NamedTuple):
    """Row r has values[k] in columns[k], for k from offsets[r] to offsets[r + 1]."""

    offsets: Ints
    columns: Ints
    values: Floats

    @classmethod
    def empty(cls, rows: int) -> "SparseRows":
        return cls(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0))

    @classmethod
    def concatenate(cls, parts: "list[SparseRows]") -> "SparseRows":
        offsets, columns, values = zip(*parts, strict=True)
        lengths = np.concatenate([np.diff(part) for part in offsets])
        return cls(offsets_from_lengths(lengths), np.concatenate(columns), np.concatenate(values))

    def take(self, rows: Ints) -> "SparseRows":
        lengths = np.diff(self.offsets)[rows]
        positions = concatenated_ranges(self.offsets[rows], lengths)
        return SparseRows(
            offsets_from_lengths(lengths), self.columns[positions], self.values[positions]
        )

    def renumbered(self, new_columns: Ints) -> "SparseRows":
        """Give each column a new number, or drop it if that is -1."""
        columns = new_columns[self.columns].astype(np.int32)
        kept = columns >= 0
        return SparseRows(
            offsets_from_lengths(kept)[self.offsets], columns[kept], self.values[kept]
        )

    def times(self, weights: Floats) -> Floats:
        products = self.values * weights[self.columns]
        return np.bincount(group_ids(self.offsets), products, len(self.offsets) - 1).astype(
            np.float64
        )

    def column(self, number: int) -> Floats:
        positions = np.flatnonzero(self.columns == number)
        dense = np.zeros(len(self.offsets) - 1)
        dense[np.searchsorted(self.offsets, positions, "right") - 1] = self.values[positions]
        return dense
