"""The feature field of a list: `LM0= -1 -2`, `lm: -1 -2`, `LM0=-1` or bare numbers."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids, offsets_from_lengths
from rescoring.formats.feature_kernels import (
    FeatureGroups,
    fill_features,
    scan_groups,
    tally_labels,
)
from rescoring.kernels.spans import as_array, decoded, intern, slow_floats
from rescoring.nbest.features import Features
from rescoring.nbest.sparse import SparseRows
from rescoring.runtime.threads import parallel_map

UNNAMED = "unnamed"
WORD_SCORES = "WordScores"  # an early Marian put these among the features
MAX_DENSE = 2_000
MAX_SPARSE = 500_000


class RowError(Exception):
    """A `problem` in one `row` of a block. `report_lines` turns it into an error with a line."""

    def __init__(self, row: int, problem: str) -> None:
        self.row = row
        self.problem = problem

    def in_groups(self, offsets: Ints) -> "RowError":
        """Return the same error about the group that holds its row, given the groups' offsets."""
        return RowError(int(np.searchsorted(offsets, self.row, "right")) - 1, self.problem)


class LabelStats(NamedTuple):
    """How a feature label is used in some rows.

    Attributes:
        row_count: The number of rows that have it.
        min_width: The fewest values under it in such a row.
        max_width: The most values under it in such a row.
        may_be_absent: Whether it is written as a sparse feature, which a row may lack.
    """

    row_count: int
    min_width: int
    max_width: int
    may_be_absent: bool

    def merge(self, other: "LabelStats") -> "LabelStats":
        """Return the statistics of these rows and those of `other` together."""
        return LabelStats(
            row_count=self.row_count + other.row_count,
            min_width=min(self.min_width, other.min_width),
            max_width=max(self.max_width, other.max_width),
            may_be_absent=self.may_be_absent,
        )


@dataclass(frozen=True)
class FeatureBlock:
    """The features of a block of rows: its `groups`, and the `labels` that they index."""

    labels: dict[str, LabelStats]
    groups: FeatureGroups

    def __len__(self) -> int:
        return len(self.groups.offsets) - 1

    def widths(self, label: str) -> Ints:
        """Return how many values each row has under `label`."""
        index = list(self.labels).index(label) if label in self.labels else -1
        sizes = np.where(self.groups.labels == index, self.groups.sizes, 0)
        rows = group_ids(self.groups.offsets)
        return np.bincount(rows, weights=sizes, minlength=len(self)).astype(np.int64)


def column_names(label: str, width: int) -> list[str]:
    """Return the column names for a `label` with `width` values: `LM0`, or `TM0[0]` and so on."""
    if width == 1:
        return [label]
    return [f"{label}[{position}]" for position in range(width)]


def label_of(column: str) -> str:
    """Return the label in a column's name: `TM0` for `TM0[1]`, and `LM0` for `LM0`."""
    label, bracket, position = column.rpartition("[")
    return label if bracket and position.removesuffix("]").isdigit() else column


def parse_features(data: bytes, starts: Ints, ends: Ints) -> FeatureBlock:
    """Parse the feature fields that lie in `data`, from `starts` to `ends`, into a block.

    Raises RowError.
    """
    array = as_array(data)
    groups, label_spans, unparsed = scan_groups(array, starts, ends)
    _parse_remaining_values(groups.values, unparsed, data, starts)

    label_starts, label_ends, is_attached = np.ascontiguousarray(label_spans.T)
    label_ids, first_uses = intern(array, label_starts, label_ends)
    groups = groups._replace(labels=label_ids[groups.labels])
    names = decoded(data, label_starts[first_uses], label_ends[first_uses])
    names = [name or UNNAMED for name in names]
    if not groups.sizes.all():
        group = groups.sizes.argmin()
        name = names[groups.labels[group]]
        raise RowError(group_ids(groups.offsets)[group], f"the label {name[:40]!r} has no value")

    tallies = tally_labels(groups, len(names)).tolist()
    labels = {}
    for name, tally, attached in zip(names, tallies, is_attached[first_uses].tolist(), strict=True):
        row_count, min_width, max_width = tally
        # Name=value is sparse in cdec and Joshua; a name with '_' is sparse in Moses.
        may_be_absent = bool(attached) or "_" in name
        labels[name] = LabelStats(row_count, min_width, max_width, may_be_absent)
    if len(labels) < len(names):
        raise RowError(0, f"{UNNAMED!r} is the name of the values that have no label")
    return FeatureBlock(labels, groups)


def _parse_remaining_values(values: Floats, unparsed: Ints, data: bytes, row_starts: Ints) -> None:
    """Fill in the values that the kernel left for Python."""
    starts, ends, indices = unparsed.T
    values[indices] = slow_floats(data, starts, ends)
    is_finite = np.isfinite(values[indices])
    if not is_finite.all():
        bad = is_finite.argmin()
        row = int(np.searchsorted(row_starts, starts[bad], "right")) - 1
        text = data[starts[bad] : ends[bad]].decode()
        raise RowError(row, f"the feature value {text[:40]!r} is not a finite number")


def join_features(blocks: list[FeatureBlock]) -> Features:
    """Return the features of all `blocks`, emptying that list as they are copied.

    Raises RowError.
    """
    offsets = offsets_from_lengths([len(block) for block in blocks])
    row_count = offsets[-1]
    labels = _merge_labels(blocks, row_count)
    dense_names, sparse_names, first_columns = _assign_columns(labels, row_count)
    matrix = np.empty((row_count, len(dense_names)))

    def fill(job: tuple[int, FeatureBlock]) -> SparseRows:
        start, block = job
        columns = np.array([first_columns[name] for name in block.labels], np.int64)
        dense = matrix[start : start + len(block)]
        return SparseRows(*fill_features(dense, columns, block.groups))

    jobs = ((start, blocks.pop(0)) for start in offsets[:-1])
    sparse_blocks = list(parallel_map(fill, jobs))
    sparse = SparseRows.concatenate(sparse_blocks) if sparse_names else SparseRows.empty(row_count)
    if WORD_SCORES in labels:
        is_kept = np.array([label_of(name) != WORD_SCORES for name in sparse_names])
        sparse = sparse.renumbered(np.where(is_kept, is_kept.cumsum() - 1, -1))
        sparse_names = list(compress(sparse_names, is_kept))
    return Features(tuple(dense_names), matrix, tuple(sparse_names), sparse)


def _assign_columns(
    labels: dict[str, LabelStats], row_count: int
) -> tuple[list[str], list[str], dict[str, int]]:
    """Return the dense and the sparse column names, and `first_columns` for `fill_features`."""
    dense_names: list[str] = []
    sparse_names: list[str] = []
    first_columns = {}
    for label, stats in labels.items():
        if stats.row_count == row_count and label != WORD_SCORES:
            first_columns[label] = len(dense_names)
            dense_names += column_names(label, stats.max_width)
        else:
            first_columns[label] = -1 - len(sparse_names)
            sparse_names += column_names(label, stats.max_width)
        if len(dense_names) > MAX_DENSE or len(sparse_names) > MAX_SPARSE:
            raise RowError(0, f"more than {MAX_DENSE:,} dense or {MAX_SPARSE:,} sparse features")
    return dense_names, sparse_names, first_columns


def _merge_labels(blocks: list[FeatureBlock], row_count: int) -> dict[str, LabelStats]:
    """Return each label's statistics over all blocks, and refuse one whose width varies."""
    labels: dict[str, LabelStats] = {}
    for block in blocks:
        for label, stats in block.labels.items():
            labels[label] = labels[label].merge(stats) if label in labels else stats
    for label, stats in labels.items():
        is_missing = stats.row_count < row_count and not stats.may_be_absent
        if label != WORD_SCORES and (stats.min_width < stats.max_width or is_missing):
            raise _width_error(blocks, label, stats.may_be_absent)
    return labels


def _width_error(blocks: list[FeatureBlock], label: str, may_be_absent: bool) -> RowError:
    """Return the error for the first row in which the label lacks its most common width."""
    widths = np.concatenate([block.widths(label) for block in blocks])
    rows = np.flatnonzero(widths) if may_be_absent else np.arange(len(widths))
    common_width, _ = Counter(widths[rows].tolist()).most_common(1)[0]
    row = int(rows[widths[rows] != common_width][0])
    what = "unnamed values" if label == UNNAMED else f"values under {label!r}"
    return RowError(row, f"{widths[row]} {what}, where other lines have {common_width}")
