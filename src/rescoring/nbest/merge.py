"""Merging several lists of the same sentences into one table."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from rescoring.arrays import Ints, group_ids, group_sums, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.kernels.spans import as_array, intern
from rescoring.nbest.features import Features
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.sparse import SparseRows
from rescoring.nbest.table import Table
from rescoring.text.tokens import Numbering

HASH_MULTIPLIER = 0x2545F4914F6CDD1D


def merge_tables(tables: Sequence[Table]) -> Table:
    """Return the union of `tables`, keeping one of the hypotheses with equal text and features.

    Totals from different decoder runs cannot be compared, so they go; ranks stay. The lists must
    have the same number of sentences.
    """
    first = tables[0]
    if len(tables) == 1:
        return first
    hypotheses = _concatenate_hypotheses(tables)
    features = _concatenate_features(tables)
    sentences = np.concatenate([group_ids(table.offsets) for table in tables])
    ranks = np.concatenate([table.decoder_ranks() for table in tables])
    order = np.lexsort((ranks, sentences))  # so that the best-ranked duplicate is kept
    keys = np.column_stack([sentences, _text_ids(hypotheses), *_feature_keys(features)])[order]
    rows = order[_first_occurrences(keys)]
    offsets = offsets_from_lengths(np.bincount(sentences[rows], minlength=first.sentence_count))
    return replace(
        first,
        hypotheses=hypotheses.take(rows),
        offsets=offsets,
        features=features.take(rows),
        totals=None,
        indices=None,
        ranks=ranks[rows],
        reading=msgspec.structs.replace(first.reading, order="total"),
    )


def _concatenate_hypotheses(tables: Sequence[Table]) -> Hypotheses:
    parts = [table.hypotheses for table in tables]
    path = " + ".join(part.path for part in parts)
    data = b"".join(part.data for part in parts)
    has_lines = all(part.has_lines for part in parts)
    shifted_parts = []
    shift = line_shift = 0
    for part in parts:
        shifted = replace(
            part,
            path=path,
            data=data,
            has_lines=has_lines,
            extras=None,
            lines=part.lines + (shift if has_lines else line_shift),
            text=part.text + shift,
            features=part.features + shift,
            total=part.total + shift,
        )
        shifted_parts.append(shifted)
        shift += len(part.data)
        line_shift += int(part.lines.max()) + 1
    return Hypotheses.concatenate(shifted_parts)


def _concatenate_features(tables: Sequence[Table]) -> Features:
    """A feature that is dense in any of the lists is dense in the result."""
    names = tuple(dict.fromkeys(name for table in tables for name in table.names))
    for table in tables:
        available = {*table.names, *table.features.sparse_names}
        for name in names:
            if name not in available:
                raise InputError(
                    f"{table.path}: has no {name}; merge only lists with the same features"
                )
    matrix = np.empty((sum(map(len, tables)), len(names)))
    for index, name in enumerate(names):
        matrix[:, index] = np.concatenate([table.column(name) for table in tables])

    sparse_columns = Numbering()
    sparse_parts = []
    for table in tables:
        new_columns = [
            -1 if name in names else sparse_columns[name] for name in table.features.sparse_names
        ]
        sparse_parts.append(table.features.sparse.renumbered(np.array(new_columns, np.int32)))
    return Features(names, matrix, tuple(sparse_columns), SparseRows.concatenate(sparse_parts))


def _text_ids(hypotheses: Hypotheses) -> Ints:
    """Return integers that are equal where the rows' texts are."""
    ids, _ = intern(as_array(hypotheses.data), *hypotheses.text)
    return ids


def _feature_keys(features: Features) -> list[Ints]:
    """Return columns of integers that are equal where the rows' features are.

    Sparse features are hashed, and the hashes summed, so that their order does not matter.
    """
    sparse = features.sparse
    hashes = (sparse.values.view(np.int64) ^ sparse.columns) * HASH_MULTIPLIER
    hashes = (hashes ^ (hashes >> 29)) * HASH_MULTIPLIER
    # The sums are floats, which are exact for 32 bits at a time.
    low_sums = group_sums(hashes & 0xFFFFFFFF, sparse.offsets).astype(np.int64)
    high_sums = group_sums((hashes >> 32) & 0xFFFFFFFF, sparse.offsets).astype(np.int64)
    dense_bits = (features.matrix + 0.0).view(np.int64)  # adding 0.0 turns -0.0 into 0.0
    return [*dense_bits.T, low_sums, high_sums]


def _first_occurrences(keys: Ints) -> Ints:
    """Return the index of the first of each distinct row of a matrix."""
    row_bytes = keys[0].nbytes
    starts = np.arange(len(keys)) * row_bytes
    _, first_rows = intern(as_array(keys.tobytes()), starts, starts + row_bytes)
    return first_rows
