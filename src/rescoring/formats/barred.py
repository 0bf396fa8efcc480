"""Lists of the form `id ||| text ||| features [||| total]`, perhaps with more fields.

Moses, cdec, Joshua, Marian and Nematus all write these.
"""

import re
from dataclasses import replace

import numpy as np

from rescoring.arrays import Ints, group_of
from rescoring.formats.features import UNNAMED, BadRow, label_of, parse_features
from rescoring.formats.rows import finite_numbers, make_table
from rescoring.spans import as_array, find_byte, stripped
from rescoring.table import Hypotheses, Table

BAR = ord("|")
LAYOUT = "id ||| text ||| features ||| total"
MARIAN_FEATURES = re.compile(rb"(?:WordScores=.*)?\bF0=")


class Fields:
    """Where each line's fields lie. A line's surplus separators count as part of its text."""

    def __init__(self, data: bytes, lines: Ints) -> None:
        self.data, self.lines = data, lines
        bars = find_byte(as_array(data), BAR)
        run_starts = np.flatnonzero(np.diff(bars, prepend=-2) != 1)
        self.separators = bars[run_starts[np.diff(run_starts, append=len(bars)) == 3]]
        bounds = np.searchsorted(self.separators, np.append(lines[0], len(data)))
        self.first, counts = bounds[:-1], np.diff(bounds) + 1
        votes = np.bincount(counts)
        self.count = max(3, int(counts[0] if votes[counts[0]] == votes.max() else votes.argmax()))
        self.surplus = counts - self.count
        for row in np.flatnonzero(self.surplus < 0)[:1].tolist():
            raise BadRow(row, f"{counts[row]} of {self.count} fields ({LAYOUT})")

    def __getitem__(self, field: int) -> Ints:
        starts, ends = self.lines
        if field > 0:
            starts = self.separators[self.first + field - 1 + self.surplus * (field > 1)] + 3
        if field < self.count - 1:
            ends = self.separators[self.first + field + self.surplus * (field > 0)]
        return stripped(as_array(self.data), starts, ends)

    def feature_field(self) -> int:
        """Moses puts its optional fields after the total, and Marian before the features."""
        if self.count > 4:
            start, end = self[self.count - 2][:, 0]
            if MARIAN_FEATURES.match(self.data, start, end) and self[2][0, 0] < start:
                return self.count - 2
        return 2


def read_barred(path: str, data: bytes, line_numbers: Ints, lines: Ints, first_id: int) -> Table:
    """Raises BadRow."""
    fields = Fields(data, lines)
    position = fields.feature_field()
    features, has_totals = fields[position], fields.count > position + 1
    total = fields[position + 1] if has_totals else features[[1, 1]]
    _check_single_reading(fields)
    rows = Hypotheses(path, data, line_numbers, lines, fields[1], features, total)
    return make_table(rows, finite_numbers(data, fields[0], "sentence id"), first_id, has_totals)


def _check_single_reading(fields: Fields) -> None:
    """Refuse surplus separators where the third field could be the features too."""
    for row in np.flatnonzero(fields.surplus).tolist():
        start, end = fields.separators[fields.first[row] + 1 :][:2]
        try:
            found = parse_features(fields.data, np.array([start + 3]), np.array([end]))
        except BadRow:
            continue
        if found.names:
            count = fields.count + fields.surplus[row]
            raise BadRow(row, f"{count} fields, where other lines have {fields.count}")


def has_unnamed_scores(table: Table) -> bool:
    return table.totals is None and bool(table.names) and label_of(table.names[0]) == UNNAMED


def as_nematus(table: Table) -> Table:
    """The first value is the total. A column with nothing below zero is a cost, so is negated."""
    unnamed = np.array([label_of(name) == UNNAMED for name in table.names])
    matrix = table.features.matrix
    matrix = np.where(unnamed & (matrix >= 0).all(0), -matrix, matrix)
    return replace(
        table, features=replace(table.features, matrix=matrix), totals=matrix[:, 0].copy()
    )


def is_ordered_by_total(table: Table) -> bool:
    assert table.totals is not None
    within = np.diff(group_of(table.offsets)) == 0
    return bool((np.diff(table.totals)[within] <= 0).all())
