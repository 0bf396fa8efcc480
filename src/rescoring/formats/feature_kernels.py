"""The compiled loops that parse feature fields."""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bytes, Floats, Ints
from rescoring.kernels.jit import kernel
from rescoring.kernels.spans import is_same, is_space, most_words, scan_float

EQUALS = ord("=")
COLON = ord(":")
# The columns of the arrays that the kernels return.
START, END, IS_ATTACHED = range(3)  # of a label; it is attached to its value in `LM0=-1`
VALUE_INDEX = 2  # of an unparsed value, after its START and END
ROW_COUNT, MIN_WIDTH, MAX_WIDTH = range(3)  # of a label's statistics


class FeatureGroups(NamedTuple):
    """Parsed feature fields. A group is a label and the values after it, as in `TM0= -1 -2`.

    Attributes:
        offsets: Row r has the groups from offsets[r] to offsets[r + 1].
        labels: The index of each group's label.
        sizes: The number of values in each group.
        values: The values of all groups, one group after another.
    """

    offsets: Ints
    labels: Ints
    sizes: Ints
    values: Floats


@kernel
def scan_groups(data: Bytes, starts: Ints, ends: Ints) -> tuple[FeatureGroups, Ints, Ints]:
    """Split the feature fields that lie in `data`, from `starts` to `ends`, into groups.

    It is one function because it is the hot loop of reading a list.

    Returns:
        The groups; the labels that they index, as rows of (START, END, IS_ATTACHED), in which a
        label may repeat; and the values left for Python to parse, as (START, END, VALUE_INDEX).
    """
    capacity = most_words(starts, ends)
    label_spans = np.empty((capacity, 3), np.int64)
    unparsed = np.empty((capacity, 3), np.int64)
    labels = np.empty(capacity, np.int32)
    sizes = np.empty(capacity, np.int32)
    values = np.empty(capacity)
    offsets = np.zeros(len(starts) + 1, np.int64)
    group_count = value_count = label_count = unparsed_count = 0
    for row in range(len(starts)):
        start = starts[row]
        field_end = ends[row]
        group_above = offsets[max(0, row - 1)]
        while start < field_end:
            if is_space(data[np.uint64(start)]):
                start += 1
                continue

            # Find the end of the word, and the `=` or `:` that ends any label in it.
            value, number_end = scan_float(data, start, field_end)
            end = number_end
            label_end = -1
            while end < field_end and not is_space(data[np.uint64(end)]):
                label_end = end if data[np.uint64(end)] == EQUALS else label_end
                end += 1
            if end > number_end and data[end - 1] == COLON:
                label_end = end - 1
            has_label = label_end >= 0
            has_value = label_end < end - 1

            # A label starts a group. So does a row's first word, whose label may be empty.
            if has_label or group_count == offsets[row]:
                length = max(0, label_end - start)
                # Most labels are the same as in the row above.
                label = labels[group_above] if group_above < offsets[row] else -1
                is_same_length = (
                    label >= 0 and label_spans[label, END] - label_spans[label, START] == length
                )
                if not (is_same_length and is_same(data, start, label_spans[label, START], length)):
                    label = label_count
                    label_spans[label, START] = start
                    label_spans[label, END] = start + length
                    label_spans[label, IS_ATTACHED] = has_label and has_value
                    label_count += 1
                labels[group_count] = label
                sizes[group_count] = 0
                group_count += 1
                group_above += 1

            if has_value:
                if has_label:
                    start = label_end + 1
                    value, number_end = scan_float(data, start, end)
                if number_end < end or np.isnan(value):
                    unparsed[unparsed_count, START] = start
                    unparsed[unparsed_count, END] = end
                    unparsed[unparsed_count, VALUE_INDEX] = value_count
                    unparsed_count += 1
                values[value_count] = value
                sizes[group_count - 1] += 1
                value_count += 1
            start = end + 1
        offsets[row + 1] = group_count
    groups = FeatureGroups(
        offsets, labels[:group_count], sizes[:group_count].copy(), values[:value_count].copy()
    )
    return groups, label_spans[:label_count], unparsed[:unparsed_count]


@kernel
def tally_labels(groups: FeatureGroups, label_count: int) -> Ints:
    """Return (ROW_COUNT, MIN_WIDTH, MAX_WIDTH) for each of the `label_count` labels in `groups`.

    A label's width in a row is its number of values there. It may head several of a row's groups.
    """
    offsets, labels, sizes, _ = groups
    stats = np.zeros((label_count, 3), np.int64)
    widths = np.zeros(label_count, np.int64)
    for row in range(len(offsets) - 1):
        for group in range(offsets[row], offsets[row + 1]):
            widths[labels[group]] += sizes[group]
        for group in range(offsets[row], offsets[row + 1]):
            label = labels[group]
            width = widths[label]
            if width == 0:  # counted at an earlier group of this row
                continue
            if stats[label, ROW_COUNT] == 0 or width < stats[label, MIN_WIDTH]:
                stats[label, MIN_WIDTH] = width
            if width > stats[label, MAX_WIDTH]:
                stats[label, MAX_WIDTH] = width
            stats[label, ROW_COUNT] += 1
            widths[label] = 0
    return stats


@kernel
def fill_features(
    dense: Floats, first_columns: Ints, groups: FeatureGroups
) -> tuple[Ints, Ints, Floats]:
    """Copy the dense values of `groups` into the matrix `dense`, and collect the sparse ones.

    `first_columns` gives each label's first column, with sparse column c written as -1 - c.
    Returns the offsets, columns and values of a `SparseRows`.
    """
    offsets, labels, sizes, values = groups
    sparse_count = len(values) - dense.size
    sparse_offsets = np.zeros(len(offsets), np.int64)
    sparse_columns = np.empty(sparse_count, np.int32)
    sparse_values = np.empty(sparse_count)
    filled = np.zeros(len(first_columns), np.int64)  # values so far of each label in this row
    value_index = sparse_index = 0
    for row in range(len(dense)):
        for group in range(offsets[row], offsets[row + 1]):
            filled[labels[group]] = 0
        for group in range(offsets[row], offsets[row + 1]):
            label = labels[group]
            first_column = first_columns[label]
            for position in range(filled[label], filled[label] + sizes[group]):
                if first_column >= 0:
                    dense[row, first_column + position] = values[value_index]
                else:
                    sparse_columns[sparse_index] = position - 1 - first_column
                    sparse_values[sparse_index] = values[value_index]
                    sparse_index += 1
                value_index += 1
            filled[label] += sizes[group]
        sparse_offsets[row + 1] = sparse_index
    return sparse_offsets, sparse_columns, sparse_values
