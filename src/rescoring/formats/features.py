"""The feature field of a list: `LM0= -1 -2`, `lm: -1 -2`, `LM0=-1` or bare numbers."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bytes, Floats, Ints, blocks, group_of
from rescoring.compiled import kernel
from rescoring.spans import as_array, decoded, intern, parse_floats, word_spans
from rescoring.sparse import SparseRows
from rescoring.table import Features
from rescoring.threads import in_parallel

EQUALS, COLON, NINE = b"=:9"
UNNAMED = "unnamed"
PER_WORD = "WordScores"  # an early Marian put these among the features
MAX_DENSE, MAX_SPARSE = 2_000, 5_000_000
BLOCK_ROWS = 2_048


class BadRow(Exception):
    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


class Groups(NamedTuple):
    """A group is a label and the values that follow it."""

    offsets: Ints  # of each row's groups
    labels: Ints
    sizes: Ints
    values: Floats


class Label(NamedTuple):
    rows: int  # that have it
    fewest: int  # values under it in such a row
    most: int
    may_be_absent: bool

    def joined(self, other: "Label") -> "Label":
        sizes = min(self.fewest, other.fewest), max(self.most, other.most)
        return Label(self.rows + other.rows, *sizes, self.may_be_absent)


@dataclass(frozen=True)
class Block:
    rows: slice
    labels: dict[str, Label]
    groups: Groups

    def widths(self, label: str) -> Floats:
        """How many values each row has under a label."""
        number = list(self.labels).index(label) if label in self.labels else -1
        sizes = self.groups.sizes * (self.groups.labels == number)
        return np.bincount(group_of(self.groups.offsets), sizes, len(self.groups.offsets) - 1)


def column_names(label: str, width: int) -> list[str]:
    return [label] if width == 1 else [f"{label}[{i}]" for i in range(width)]


def label_of(column: str) -> str:
    label, bracket, position = column.rpartition("[")
    return label if bracket and position.removesuffix("]").isdigit() else column


def parse_features(data: bytes, starts: Ints, ends: Ints) -> Features:
    """Parse the given feature fields. Raises BadRow."""
    rows = blocks(len(starts), BLOCK_ROWS)
    parts = list(in_parallel(lambda part: _parse(data, starts, ends, part), rows))
    dense: list[str] = []
    sparse: list[str] = []
    first_columns = {}  # counted downwards from -1 for sparse columns
    for name, label in _agreed_labels(parts, len(starts)).items():
        in_all = label.rows == len(starts) and name != PER_WORD
        first_columns[name] = len(dense) if in_all else -1 - len(sparse)
        (dense if in_all else sparse).extend(column_names(name, label.most))
        if len(dense) > MAX_DENSE or len(sparse) > MAX_SPARSE:
            raise BadRow(0, f"more than {MAX_DENSE:,} dense or {MAX_SPARSE:,} sparse features")
    matrix = np.empty((len(starts), len(dense)))

    def fill(part: Block) -> SparseRows:
        columns = np.array([first_columns[name] for name in part.labels], np.int64)
        return SparseRows(*_fill(matrix[part.rows], columns, part.groups))

    # Each block is freed once it is copied, so that the values are never held twice.
    filled = in_parallel(fill, (parts.pop(0) for _ in rows))
    entries = SparseRows.concatenate(list(filled))
    if PER_WORD in first_columns:
        kept = np.array([label_of(name) != PER_WORD for name in sparse])
        entries = entries.renumbered(np.where(kept, kept.cumsum() - 1, -1))
        sparse = list(compress(sparse, kept))
    return Features(tuple(dense), matrix, tuple(sparse), entries)


def _parse(data: bytes, starts: Ints, ends: Ints, rows: slice) -> Block:
    array = as_array(data)
    labels, numbers, sizes, offsets = _split(array, *word_spans(array, starts[rows], ends[rows]))

    def bad(start: int, end: int, problem: str) -> BadRow:
        row = int(np.searchsorted(starts, start, "right")) - 1
        return BadRow(row, problem.format(repr(data[start:end].decode()[:40])))

    values = parse_floats(data, numbers[0], numbers[1])
    if not np.isfinite(values).all():
        start, end = numbers[:, np.argmin(np.isfinite(values))]
        raise bad(start, end, "the feature value {} is not a finite number")
    if not sizes.all():
        start, end, _ = labels[:, np.argmin(sizes)]
        raise bad(start, end, "the label {} has no value")
    ids, first = intern(array, labels[0], labels[1])
    groups = Groups(offsets, ids, sizes, values)
    names = [name or UNNAMED for name in decoded(data, labels[0, first], labels[1, first])]
    tallies = zip(
        names, _tally(groups, len(names)).tolist(), labels[2, first].tolist(), strict=True
    )
    # Name=value is sparse in cdec and Joshua; a name with '_' is sparse in Moses.
    found = {name: Label(*tally, bool(glued) or "_" in name) for name, tally, glued in tallies}
    if len(found) < len(names):
        raise BadRow(rows.start, f"{UNNAMED!r} is the name of the values that have no label")
    return Block(rows, found, groups)


def _agreed_labels(parts: list[Block], row_count: int) -> dict[str, Label]:
    labels: dict[str, Label] = {}
    for part in parts:
        for name, label in part.labels.items():
            labels[name] = labels[name].joined(label) if name in labels else label
    for name, label in labels.items():
        is_missed = label.rows < row_count and not label.may_be_absent
        if name != PER_WORD and (label.fewest < label.most or is_missed):
            widths = np.concatenate([part.widths(name) for part in parts]).astype(np.int64)
            judged = np.flatnonzero((widths > 0) | (not label.may_be_absent))
            usual = Counter(widths[judged].tolist()).most_common(1)[0][0]
            row = int(judged[widths[judged] != usual][0])
            what = "unnamed values" if name == UNNAMED else f"values under {name!r}"
            raise BadRow(row, f"{widths[row]} {what}, where other lines have {usual}")
    return labels


@kernel
def _split(data: Bytes, starts: Ints, ends: Ints, offsets: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Sort words into labels (start, end, is glued to its value) and numbers (start, end)."""
    labels, numbers = np.empty((3, len(starts)), np.int64), np.empty((2, len(starts)), np.int64)
    sizes, row_groups = np.empty(len(starts), np.int32), np.zeros(len(offsets), np.int64)
    group = number = 0
    for row in range(len(offsets) - 1):
        for word in range(offsets[row], offsets[row + 1]):
            start, end = starts[word], ends[word]
            label_end = -1
            if data[end - 1] == EQUALS or data[end - 1] == COLON:
                label_end = end - 1
            elif data[start] > NINE:
                for position in range(start, end):
                    if data[position] == EQUALS:
                        label_end = position
            if label_end >= 0 or word == offsets[row]:
                labels[0, group], labels[1, group] = start, max(start, label_end)
                labels[2, group] = 0 <= label_end < end - 1
                sizes[group] = 0
                group += 1
            if label_end < end - 1:
                numbers[0, number], numbers[1, number] = max(start, label_end + 1), end
                sizes[group - 1] += 1
                number += 1
        row_groups[row + 1] = group
    return labels[:, :group], numbers[:, :number], sizes[:group].copy(), row_groups


@kernel
def _tally(groups: Groups, label_count: int) -> Ints:
    """For each label, the first three fields of a Label. It can come back later in its line."""
    offsets, labels, sizes, _ = groups
    tallies, widths = np.zeros((label_count, 3), np.int64), np.zeros(label_count, np.int64)
    for row in range(len(offsets) - 1):
        for group in range(offsets[row], offsets[row + 1]):
            widths[labels[group]] += sizes[group]
        for group in range(offsets[row], offsets[row + 1]):
            label = labels[group]
            width = widths[label]
            if width:
                tallies[label, 1] = min(tallies[label, 1], width) if tallies[label, 0] else width
                tallies[label, 2] = max(tallies[label, 2], width)
                tallies[label, 0] += 1
                widths[label] = 0
    return tallies


@kernel
def _fill(dense: Floats, first_columns: Ints, groups: Groups) -> tuple[Ints, Ints, Floats]:
    """Copy the dense values, and return the sparse ones."""
    offsets, labels, sizes, values = groups
    count = len(values) - dense.size
    sparse_offsets, filled = (
        np.zeros(len(offsets), np.int64),
        np.zeros(len(first_columns), np.int64),
    )
    sparse_columns, sparse_values = np.empty(count, np.int32), np.empty(count)
    value = entry = 0
    for row in range(len(dense)):
        for group in range(offsets[row], offsets[row + 1]):
            filled[labels[group]] = 0
        for group in range(offsets[row], offsets[row + 1]):
            label = labels[group]
            first = first_columns[label]
            for position in range(filled[label], filled[label] + sizes[group]):
                if first >= 0:
                    dense[row, first + position] = values[value]
                else:
                    sparse_columns[entry], sparse_values[entry] = (
                        position - 1 - first,
                        values[value],
                    )
                    entry += 1
                value += 1
            filled[label] += sizes[group]
        sparse_offsets[row + 1] = entry
    return sparse_offsets, sparse_columns, sparse_values
