"""The feature field of a list: `LM0= -1 -2`, `lm: -1 -2`, `LM0=-1` or bare numbers."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bytes, Floats, Ints, group_of, offsets_of
from rescoring.compiled import kernel
from rescoring.spans import (
    as_array,
    decoded,
    intern,
    is_same,
    is_space,
    most_words,
    scan_float,
    slow_floats,
)
from rescoring.sparse import SparseRows
from rescoring.table import Features
from rescoring.threads import in_parallel

EQUALS, COLON = b"=:"
UNNAMED = "unnamed"
PER_WORD = "WordScores"  # an early Marian put these among the features
MAX_DENSE, MAX_SPARSE = 2_000, 5_000_000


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
class FeatureBlock:
    labels: dict[str, Label]
    groups: Groups

    def __len__(self) -> int:
        return len(self.groups.offsets) - 1

    def widths(self, label: str) -> Ints:
        """How many values each row has under a label."""
        number = list(self.labels).index(label) if label in self.labels else -1
        sizes = self.groups.sizes * (self.groups.labels == number)
        return np.bincount(
            group_of(self.groups.offsets), sizes, len(self.groups.offsets) - 1
        ).astype(np.int64)


def column_names(label: str, width: int) -> list[str]:
    return [label] if width == 1 else [f"{label}[{i}]" for i in range(width)]


def label_of(column: str) -> str:
    label, bracket, position = column.rpartition("[")
    return label if bracket and position.removesuffix("]").isdigit() else column


def join_features(parts: list[FeatureBlock]) -> Features:
    """Empties `parts` as it copies them. Raises BadRow."""
    starts = offsets_of([len(part) for part in parts])
    dense: list[str] = []
    sparse: list[str] = []
    first_columns = {}  # counted downwards from -1 for sparse columns
    for name, label in _agreed_labels(parts, starts[-1]).items():
        in_all = label.rows == starts[-1] and name != PER_WORD
        first_columns[name] = len(dense) if in_all else -1 - len(sparse)
        (dense if in_all else sparse).extend(column_names(name, label.most))
        if len(dense) > MAX_DENSE or len(sparse) > MAX_SPARSE:
            raise BadRow(0, f"more than {MAX_DENSE:,} dense or {MAX_SPARSE:,} sparse features")
    matrix = np.empty((starts[-1], len(dense)))

    def fill(job: tuple[int, FeatureBlock]) -> SparseRows:
        start, part = job
        columns = np.array([first_columns[name] for name in part.labels], np.int64)
        return SparseRows(*_fill(matrix[start : start + len(part)], columns, part.groups))

    filled = in_parallel(fill, ((start, parts.pop(0)) for start in starts[:-1]))
    pieces = list(filled)
    entries = SparseRows.concatenate(pieces) if sparse else SparseRows.empty(len(matrix))
    if PER_WORD in first_columns:
        kept = np.array([label_of(name) != PER_WORD for name in sparse])
        entries = entries.renumbered(np.where(kept, kept.cumsum() - 1, -1))
        sparse = list(compress(sparse, kept))
    return Features(tuple(dense), matrix, tuple(sparse), entries)


def parse_features(data: bytes, starts: Ints, ends: Ints) -> FeatureBlock:
    """Parse some feature fields. Raises BadRow."""
    array = as_array(data)
    groups, spans, unread = _scan(array, starts, ends)
    groups.values[unread[:, 0]] = rest = slow_floats(data, unread[:, 1], unread[:, 2])
    for _, start, end in unread[~np.isfinite(rest)][:1]:
        row, text = int(np.searchsorted(starts, start, "right")) - 1, data[start:end].decode()
        raise BadRow(row, f"the feature value {text[:40]!r} is not a finite number")
    label_starts, label_ends, glued = np.ascontiguousarray(spans.T)
    ids, first = intern(array, label_starts, label_ends)
    groups = groups._replace(labels=ids[groups.labels])
    names = [name or UNNAMED for name in decoded(data, label_starts[first], label_ends[first])]
    for group in np.flatnonzero(groups.sizes == 0)[:1]:
        label = names[groups.labels[group]]
        raise BadRow(group_of(groups.offsets)[group], f"the label {label[:40]!r} has no value")
    tallies = zip(names, _tally(groups, len(names)).tolist(), glued[first].tolist(), strict=True)
    # Name=value is sparse in cdec and Joshua; a name with '_' is sparse in Moses.
    found = {
        name: Label._make([*tally, bool(glued) or "_" in name]) for name, tally, glued in tallies
    }
    if len(found) < len(names):
        raise BadRow(0, f"{UNNAMED!r} is the name of the values that have no label")
    return FeatureBlock(found, groups)


def _agreed_labels(parts: list[FeatureBlock], row_count: int) -> dict[str, Label]:
    labels: dict[str, Label] = {}
    for part in parts:
        for name, label in part.labels.items():
            labels[name] = labels[name].joined(label) if name in labels else label
    for name, label in labels.items():
        is_missed = label.rows < row_count and not label.may_be_absent
        if name != PER_WORD and (label.fewest < label.most or is_missed):
            widths = np.concatenate([part.widths(name) for part in parts])
            judged = np.flatnonzero((widths > 0) | (not label.may_be_absent))
            usual = Counter(widths[judged].tolist()).most_common(1)[0][0]
            row = int(judged[widths[judged] != usual][0])
            what = "unnamed values" if name == UNNAMED else f"values under {name!r}"
            raise BadRow(row, f"{widths[row]} {what}, where other lines have {usual}")
    return labels


@kernel
def _scan(data: Bytes, starts: Ints, ends: Ints) -> tuple[Groups, Ints, Ints]:
    """Also returns the labels (start, end, is glued to its value), which may repeat, and the
    values that are left for Python to read (number, start, end)."""
    most = most_words(starts, ends)
    spans, unread = np.empty((most, 3), np.int64), np.empty((most, 3), np.int64)
    labels, sizes, values = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most)
    offsets = np.zeros(len(starts) + 1, np.int64)
    group = count = span_count = unread_count = 0
    for row in range(len(starts)):
        start, limit, above = starts[row], ends[row], offsets[max(0, row - 1)]
        while start < limit:
            if is_space(data[np.uint64(start)]):
                start += 1
                continue
            value, read_to = scan_float(data, start, limit)
            end, label_end = read_to, -1
            while end < limit and not is_space(data[np.uint64(end)]):
                label_end = end if data[np.uint64(end)] == EQUALS else label_end
                end += 1
            if end > read_to and data[end - 1] == COLON:
                label_end = end - 1
            if label_end >= 0 or group == offsets[row]:
                # Most labels are the same as in the row above.
                size, span = (
                    max(0, label_end - start),
                    labels[above] if above < offsets[row] else -1,
                )
                same = span >= 0 and spans[span, 1] - spans[span, 0] == size
                if not (same and is_same(data, start, spans[span, 0], size)):
                    span = span_count
                    spans[span, 0], spans[span, 1] = start, start + size
                    spans[span, 2] = 0 <= label_end < end - 1
                    span_count += 1
                labels[group], sizes[group] = span, 0
                group, above = group + 1, above + 1
            if label_end < end - 1:
                if label_end >= 0:
                    start = label_end + 1
                    value, read_to = scan_float(data, start, end)
                if read_to < end or np.isnan(value):
                    unread[unread_count, 0], unread[unread_count, 1] = count, start
                    unread[unread_count, 2] = end
                    unread_count += 1
                values[count] = value
                sizes[group - 1] += 1
                count += 1
            start = end + 1
        offsets[row + 1] = group
    groups = Groups(offsets, labels[:group], sizes[:group].copy(), values[:count].copy())
    return groups, spans[:span_count], unread[:unread_count]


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
