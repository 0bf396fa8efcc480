"""Lists of the form `id ||| text ||| features [||| total]`, perhaps with more fields.

Moses, cdec, Joshua, Marian and Nematus all write these.
"""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Ints
from rescoring.formats.detection import head_lines
from rescoring.formats.features import RowError, join_features, parse_features
from rescoring.formats.rows import (
    RowBlock,
    check_line_lengths,
    join_blocks,
    parse_finite_numbers,
    report_lines,
)
from rescoring.kernels.jit import kernel
from rescoring.kernels.spans import as_array, line_spans, stripped
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.table import Table
from rescoring.runtime.threads import parallel_map

BAR = ord("|")
LAYOUT = "id ||| text ||| features ||| total"
ID_FIELD, TEXT_FIELD, THIRD_FIELD = range(3)
SEPARATOR = re.compile(rb"(?<!\|)\|\|\|(?!\|)")
SEPARATOR_BYTES = len("|||")
MARIAN_FEATURES = re.compile(rb"\s*(?:WordScores=.*)?\bF0=")
# What marian-scorer appends to the third field, after any alignment or word scores there.
APPENDED_SCORES = re.compile(rb"(?<= )(?!WordScores=)[^\s=|]++= [^|]*")
PARSE_BLOCK_BYTES = 1 << 22


class MosesLayout(NamedTuple):
    """How many fields a file's lines have, and the index of the one that holds the features."""

    field_count: int
    feature_field: int


class MosesFields:
    """Where the fields of some lines lie. A line's surplus separators count as part of its text.

    It takes the file's bytes, the lines' spans in them, and how many fields each line should have.
    Raises RowError.
    """

    def __init__(self, data: bytes, lines: Ints, field_count: int) -> None:
        self.data = data
        self.array = as_array(data)
        self.lines = lines
        self.field_count = field_count
        starts, ends = lines
        bars = np.flatnonzero(self.array[starts[0] : ends[-1]] == BAR) + starts[0]
        self.separators, offsets = _find_separators(bars, ends)
        self.first_separators = offsets[:-1]
        self.surplus = np.diff(offsets) + 1 - field_count
        self._check_field_counts()

    def spans(self, field: int) -> Ints:
        """Return the stripped spans of the field with this index, as (2, lines)."""
        starts, ends = self.lines
        if field > 0:
            starts = self._separators_after(field - 1) + SEPARATOR_BYTES
        if field < self.field_count - 1:
            ends = self._separators_after(field)
        return stripped(self.array, starts, ends)

    def _separators_after(self, field: int) -> Ints:
        indices = self.first_separators + field
        if field >= TEXT_FIELD:
            indices += self.surplus
        return self.separators[indices]

    def _check_field_counts(self) -> None:
        expected = self.field_count
        is_short = self.surplus < 0
        if is_short.any():
            row = int(is_short.argmax())
            raise RowError(row, f"{expected + self.surplus[row]} of {expected} fields ({LAYOUT})")
        for row in np.flatnonzero(self.surplus).tolist():
            if self._third_could_be_features(row):
                count = expected + self.surplus[row]
                raise RowError(row, f"{count} fields, where other lines have {expected}")

    def _third_could_be_features(self, row: int) -> bool:
        first = self.first_separators[row]
        start = self.separators[first + 1] + SEPARATOR_BYTES
        end = self.separators[first + 2]
        try:
            return bool(parse_features(self.data, np.array([start]), np.array([end])).labels)
        except RowError:
            return False


@kernel
def _find_separators(bars: Ints, line_ends: Ints) -> tuple[Ints, Ints]:
    """Return where each run of exactly three bars starts, and the offsets of each line's runs."""
    separators = np.empty(len(bars) // SEPARATOR_BYTES, np.int64)
    offsets = np.zeros(len(line_ends) + 1, np.int64)
    count = bar = 0
    for line in range(len(line_ends)):
        while bar < len(bars) and bars[bar] < line_ends[line]:
            run = 1
            while bar + run < len(bars) and bars[bar + run] == bars[bar] + run:
                run += 1
            if run == SEPARATOR_BYTES:
                separators[count] = bars[bar]
                count += 1
            bar += run
        offsets[line + 1] = count
    return separators, offsets


def read_moses(path: str, data: bytes, first_id: int) -> Table:
    """Parse `data`, the bytes of the list at `path`, into a table. Ids count from `first_id`."""
    head = [SEPARATOR.split(line) for line in head_lines(data)]
    layout = _infer_layout(head)
    parse = partial(_parse_block, path=path, data=data, layout=layout, first_id=first_id)
    blocks = []
    lines_before = 0
    for line_count, block in parallel_map(parse, _block_bounds(data)):
        if block:
            block.hypotheses.line_numbers[:] += lines_before
            blocks.append(block)
        lines_before += line_count
    table = join_blocks(blocks)
    if layout.feature_field > THIRD_FIELD and any(map(_has_appended_scores, head)):
        return _add_appended_scores(table)
    return table


def _infer_layout(head: list[list[bytes]]) -> MosesLayout:
    """Return the most common layout among the first lines, each of which is a list of fields.

    Moses puts its optional fields after the total, and Marian before the features.
    """
    field_count, _ = Counter(map(len, head)).most_common(1)[0]
    typical_line = next(fields for fields in head if len(fields) == field_count)
    if field_count > 4 and MARIAN_FEATURES.match(typical_line[-2]):
        return MosesLayout(field_count, feature_field=field_count - 2)
    return MosesLayout(max(3, field_count), feature_field=THIRD_FIELD)


def _block_bounds(data: bytes) -> list[tuple[int, int]]:
    """Return the starts and ends of blocks of whole lines."""
    bounds = []
    start = 0
    while start < len(data):
        newline = data.find(b"\n", start + PARSE_BLOCK_BYTES)
        end = len(data) if newline < 0 else newline + 1
        bounds.append((start, end))
        start = end
    return bounds


def _parse_block(
    bounds: tuple[int, int], path: str, data: bytes, layout: MosesLayout, first_id: int
) -> tuple[int, RowBlock | None]:
    """Return the number of lines within the bounds, and any rows, with line numbers from 1."""
    start, end = bounds
    array = as_array(data)
    lines = stripped(array, *line_spans(array, start, end))
    line_count = lines.shape[1]
    line_numbers = np.flatnonzero(lines[1] > lines[0]) + 1
    if not len(line_numbers):
        return line_count, None
    lines = lines.take(line_numbers - 1, axis=1)

    def line_in_file(row: int) -> int:
        return data.count(b"\n", 0, start) + line_numbers[row]

    with report_lines(path, line_in_file):
        check_line_lengths(lines[1] - lines[0])
        fields = MosesFields(data, lines, layout.field_count)
        features = fields.spans(layout.feature_field)
        total_field = layout.feature_field + 1
        has_totals = total_field < layout.field_count
        # A missing total is an empty span at the end of the features.
        total = fields.spans(total_field) if has_totals else np.array([features[1], features[1]])
        hypotheses = Hypotheses(
            path=path,
            data=data,
            line_numbers=line_numbers,
            lines=lines,
            text=fields.spans(TEXT_FIELD),
            features=features,
            total=total,
        )
        ids = parse_finite_numbers(data, fields.spans(ID_FIELD), "sentence id")
        return line_count, RowBlock.parse(hypotheses, ids, first_id, has_totals)


def _has_appended_scores(fields: list[bytes]) -> bool:
    return len(fields) > 4 and APPENDED_SCORES.search(fields[THIRD_FIELD]) is not None


def _add_appended_scores(table: Table) -> Table:
    """Add as columns the scores that marian-scorer put in the third field, whatever that holds."""
    hypotheses = table.hypotheses
    text_ends = hypotheses.text[1]
    feature_starts = hypotheses.features[0]
    spans = np.array([feature_starts, feature_starts])  # empty in a row without such scores
    gaps = zip(text_ends.tolist(), feature_starts.tolist(), strict=True)
    for row, (start, end) in enumerate(gaps):
        if match := APPENDED_SCORES.search(hypotheses.data, start, end):
            spans[:, row] = match.span()

    file_order = np.argsort(spans[0])
    starts, ends = spans[:, file_order].copy()
    with report_lines(hypotheses.path, lambda row: hypotheses.line_numbers[file_order[row]]):
        scores = join_features([parse_features(hypotheses.data, starts, ends)])
    scores = scores.take(np.argsort(file_order))
    columns = dict(zip(scores.names, scores.matrix.T, strict=True))
    for index, name in enumerate(scores.sparse_names):
        columns[name] = scores.sparse.column(index)
    return replace(table.with_columns(columns), added=())
