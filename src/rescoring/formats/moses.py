"""Lists of the form `id ||| text ||| features [||| total]`, perhaps with more fields.

Moses, cdec, Joshua, Marian and Nematus all write these.
"""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from rescoring.arrays import Ints
from rescoring.formats.features import BadRow, join_features, parse_features
from rescoring.formats.rows import Part, blaming, finite_numbers, make_table, refuse_long
from rescoring.kernels.jit import kernel
from rescoring.kernels.spans import as_array, line_spans, stripped
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.table import Table
from rescoring.runtime.threads import parallel_map

BAR = ord("|")
LAYOUT = "id ||| text ||| features ||| total"
SEPARATOR = re.compile(rb"(?<!\|)\|\|\|(?!\|)")
MARIAN_FEATURES = re.compile(rb"\s*(?:WordScores=.*)?\bF0=")
LATER_SCORES = re.compile(rb"(?<= )(?!WordScores=)[^\s=|]++= [^|]*")
PART_BYTES = 1 << 22


class Fields:
    """Where each line's fields lie. A line's surplus separators count as part of its text."""

    def __init__(self, data: bytes, lines: Ints, count: int) -> None:
        self.data, self.array, self.lines, self.count = data, as_array(data), lines, count
        bars = np.flatnonzero(self.array[lines[0, 0] : lines[1, -1]] == BAR) + lines[0, 0]
        self.separators, bounds = _separators(bars, lines[1])
        self.first, self.surplus = bounds[:-1], np.diff(bounds) + 1 - count
        for row in np.flatnonzero(self.surplus < 0)[:1].tolist():
            raise BadRow(row, f"{count + self.surplus[row]} of {count} fields ({LAYOUT})")
        for row in np.flatnonzero(self.surplus).tolist():
            if self._third_could_be_features(row):
                raise BadRow(
                    row, f"{count + self.surplus[row]} fields, where other lines have {count}"
                )

    def __getitem__(self, field: int) -> Ints:
        starts, ends = self.lines
        if field > 0:
            starts = self.separators[self.first + field - 1 + self.surplus * (field > 1)] + 3
        if field < self.count - 1:
            ends = self.separators[self.first + field + self.surplus * (field > 0)]
        return stripped(self.array, starts, ends)

    def _third_could_be_features(self, row: int) -> bool:
        start, end = self.separators[self.first[row] + 1 :][:2]
        try:
            return bool(parse_features(self.data, np.array([start + 3]), np.array([end])).labels)
        except BadRow:
            return False


@kernel
def _separators(bars: Ints, line_ends: Ints) -> tuple[Ints, Ints]:
    """The runs of exactly three bars, and the offsets of each line's."""
    found, offsets = np.empty(len(bars) // 3, np.int64), np.zeros(len(line_ends) + 1, np.int64)
    count = bar = 0
    for line in range(len(line_ends)):
        while bar < len(bars) and bars[bar] < line_ends[line]:
            run = 1
            while bar + run < len(bars) and bars[bar + run] == bars[bar] + run:
                run += 1
            if run == 3:
                found[count] = bars[bar]
                count += 1
            bar += run
        offsets[line + 1] = count
    return found, offsets


def _layout(opening: list[bytes]) -> tuple[int, int]:
    """The usual number of fields, and which holds the features.

    Moses puts its optional fields after the total, and Marian before the features.
    """
    split = [SEPARATOR.split(line) for line in opening]
    count = Counter(map(len, split)).most_common(1)[0][0]
    fields = next(fields for fields in split if len(fields) == count)
    return max(3, count), count - 2 if count > 4 and MARIAN_FEATURES.match(fields[-2]) else 2


def read_moses(path: str, data: bytes, opening: list[bytes], first_id: int) -> Table:
    """`opening` holds the first lines that are not blank."""
    count, position = _layout(opening)

    def parse(bounds: tuple[int, int]) -> tuple[int, Part | None]:
        """The number of lines within the bounds, and their rows, numbered from 1."""
        lines = stripped(as_array(data), *line_spans(as_array(data), *bounds))
        line_count, numbers = lines.shape[1], np.flatnonzero(lines[1] > lines[0]) + 1
        if not len(numbers):
            return line_count, None
        lines = lines.take(numbers - 1, axis=1)
        with blaming(path, lambda row: data.count(b"\n", 0, bounds[0]) + numbers[row]):
            refuse_long(lines[1] - lines[0])
            fields = Fields(data, lines, count)
            features, has_totals = fields[position], count > position + 1
            total = fields[position + 1] if has_totals else features[[1, 1]]
            rows = Hypotheses(path, data, numbers, lines, fields[1], features, total)
            ids = finite_numbers(data, fields[0], "sentence id")
            return line_count, Part.parse(rows, ids, first_id, has_totals)

    cuts = [0]
    while cuts[-1] < len(data):
        cuts.append(data.find(b"\n", cuts[-1] + PART_BYTES) + 1 or len(data))
    parts, lines_before = [], 0
    for line_count, part in parallel_map(parse, list(pairwise(cuts))):
        if part:
            part.rows.line_numbers[:] += lines_before
            parts.append(part)
        lines_before += line_count
    table = make_table(parts)
    has_later_scores = position > 2 and any(map(_scored_span, opening))
    return _with_later_scores(table) if has_later_scores else table


def _scored_span(line: bytes) -> re.Match[bytes] | None:
    """The scores in a line's third field, after any alignment or word scores there."""
    fields = SEPARATOR.split(line)
    return LATER_SCORES.search(fields[2]) if len(fields) > 4 else None


def _with_later_scores(table: Table) -> Table:
    """marian-scorer appends its score to the third field, whatever that holds."""
    rows = table.hypotheses
    spans = np.array([rows.features[0], rows.features[0]])
    for row, (start, end) in enumerate(zip(rows.text[1].tolist(), spans[0].tolist(), strict=True)):
        if found := LATER_SCORES.search(rows.data, start, end):
            spans[:, row] = found.span()
    in_file = np.argsort(spans[0])
    with blaming(rows.path, rows.line_numbers[in_file].__getitem__):
        later = join_features([parse_features(rows.data, *spans[:, in_file].copy())])
    later = later.take(np.argsort(in_file))
    columns = dict(zip(later.names, later.matrix.T, strict=True))
    columns |= {name: later.sparse.column(n) for n, name in enumerate(later.sparse_names)}
    return replace(table.with_columns(columns), added=())
