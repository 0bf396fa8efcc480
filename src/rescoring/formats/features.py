"""The feature field of a list: `LM0= -1 -2`, `lm: -1 -2`, `LM0=-1` or bare numbers."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Ints, group_ids, offsets_from_lengths
from rescoring.formats.feature_kernels import Groups, fill_features, scan_groups, tally_labels
from rescoring.kernels.spans import (
    as_array,
    decoded,
    intern,
    slow_floats,
)
from rescoring.nbest.sparse import SparseRows
from rescoring.nbest.table import Features
from rescoring.runtime.threads import parallel_map

UNNAMED = "unnamed"
PER_WORD = "WordScores"  # an early Marian put these among the features
MAX_DENSE, MAX_SPARSE = 2_000, 500_000


class BadRow(Exception):
    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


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
            group_ids(self.groups.offsets), sizes, len(self.groups.offsets) - 1
        ).astype(np.int64)


def column_names(label: str, width: int) -> list[str]:
    return [label] if width == 1 else [f"{label}[{i}]" for i in range(width)]


def label_of(column: str) -> str:
    label, bracket, position = column.rpartition("[")
    return label if bracket and position.removesuffix("]").isdigit() else column


def join_features(parts: list[FeatureBlock]) -> Features:
    """Empties `parts` as it copies them. Raises BadRow."""
    starts = offsets_from_lengths([len(part) for part in parts])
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
        return SparseRows(*fill_features(matrix[start : start + len(part)], columns, part.groups))

    filled = parallel_map(fill, ((start, parts.pop(0)) for start in starts[:-1]))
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
    groups, spans, unread = scan_groups(array, starts, ends)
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
        raise BadRow(group_ids(groups.offsets)[group], f"the label {label[:40]!r} has no value")
    tallies = zip(
        names, tally_labels(groups, len(names)).tolist(), glued[first].tolist(), strict=True
    )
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
