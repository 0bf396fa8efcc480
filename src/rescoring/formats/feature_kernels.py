"""The compiled loops over feature fields."""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bytes, Floats, Ints
from rescoring.kernels.jit import kernel
from rescoring.kernels.spans import (
    is_same,
    is_space,
    most_words,
    scan_float,
)

EQUALS, COLON = b"=:"


class Groups(NamedTuple):
    """A group is a label and the values that follow it."""

    offsets: Ints  # of each row's groups
    labels: Ints
    sizes: Ints
    values: Floats


@kernel
def scan_groups(data: Bytes, starts: Ints, ends: Ints) -> tuple[Groups, Ints, Ints]:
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
def tally_labels(groups: Groups, label_count: int) -> Ints:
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
def fill_features(dense: Floats, first_columns: Ints, groups: Groups) -> tuple[Ints, Ints, Floats]:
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
