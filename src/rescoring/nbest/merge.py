"""Several lists of the same sentences as one table."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from rescoring.arrays import Ints, group_ids, group_sums, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.kernels.spans import as_array, intern
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.sparse import SparseRows
from rescoring.nbest.table import Features, Table
from rescoring.text.tokens import Numbering


def merge_tables(tables: Sequence[Table]) -> Table:
    """Keep one of each hypothesis that has the same text and features.

    Totals from different decoder runs cannot be compared, so they go; ranks stay. The lists must
    have as many sentences.
    """
    if len(tables) == 1:
        return tables[0]
    first = tables[0]
    hypotheses, features = _joined_hypotheses(tables), _joined_features(tables)
    sentences = np.concatenate([group_ids(table.offsets) for table in tables])
    ranks = np.concatenate([table.decoder_ranks() for table in tables])
    order = np.lexsort((ranks, sentences))
    keys = np.column_stack([sentences, _text_numbers(hypotheses), *_signatures(features)])[order]
    starts = np.arange(len(keys)) * keys[0].nbytes
    rows = order[intern(as_array(keys.tobytes()), starts, starts + keys[0].nbytes)[1]]
    offsets = offsets_from_lengths(np.bincount(sentences[rows], minlength=first.sentence_count))
    return replace(
        first,
        hypotheses=hypotheses.take(rows),
        offsets=offsets,
        features=features.take(rows),
        totals=None,
        ranks=ranks[rows],
        reading=msgspec.structs.replace(first.reading, order="total"),
    )


def _joined_hypotheses(tables: Sequence[Table]) -> Hypotheses:
    parts = [table.hypotheses for table in tables]
    path, data = " + ".join(part.path for part in parts), b"".join(part.data for part in parts)
    shifts = offsets_from_lengths([len(part.data) for part in parts])
    shifted = [
        Hypotheses(path, data, part.line_numbers, *(span + shift for span in part.spans))
        for part, shift in zip(parts, shifts, strict=False)
    ]
    return replace(Hypotheses.concatenate(shifted), given=parts[0].given, usual=parts[0].usual)


def _joined_features(tables: Sequence[Table]) -> Features:
    sparse_names = Numbering()
    renumbered = [
        t.features.sparse.renumbered(sparse_names.ids(t.features.sparse_names)) for t in tables
    ]
    names = tuple(dict.fromkeys(name for table in tables for name in table.names))
    for table in tables:
        for name in set(names).difference(table.names, table.features.sparse_names):
            raise InputError(
                f"{table.path}: has no {name}; merge only lists with the same features"
            )
    matrix = np.empty((sum(map(len, tables)), len(names)))
    for number, name in enumerate(names):
        matrix[:, number] = np.concatenate([table.column(name) for table in tables])
    kept = Numbering()
    new_columns = np.array([-1 if name in names else kept[name] for name in sparse_names], np.int32)
    return Features(
        names, matrix, tuple(kept), SparseRows.concatenate(renumbered).renumbered(new_columns)
    )


def _text_numbers(hypotheses: Hypotheses) -> Ints:
    return intern(as_array(hypotheses.data), *hypotheses.text)[0]


def _signatures(features: Features) -> list[Ints]:
    """Integers that are equal where rows' features are. Sparse ones are hashed, in any order."""
    sparse = features.sparse
    mixed = (sparse.values.view(np.int64) ^ sparse.columns) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D
    hashes = [
        group_sums(half & 0xFFFFFFFF, sparse.offsets).astype(np.int64)
        for half in (mixed, mixed >> 32)
    ]
    return [*(features.matrix + 0.0).view(np.int64).T, *hashes]
