"""Clipped n-gram matches between hypotheses and their references."""

import numpy as np

from rescoring.arrays import Ints
from rescoring.kernels.jit import EMPTY_SLOT, empty_hash_table, find_slot, kernel
from rescoring.metrics.metric import Pairing


@kernel
def ngram_trie(ids: Ints, offsets: Ints, order: int) -> tuple[Ints, Ints]:
    """The sentences' n-grams, and the most that any one sentence has of each.

    A node is a slot of the hash table; its key joins its parent's slot and its last word.
    """
    keys = empty_hash_table(2 * order * (offsets[-1] - offsets[0]))
    most = np.zeros(len(keys), np.int32)
    for sentence in range(len(offsets) - 1):
        seen = np.zeros(len(keys), np.int32)
        end = offsets[sentence + 1]
        for start in range(offsets[sentence], end):
            node = -1
            for position in range(start, min(start + order, end)):
                key = (node + 1) << 32 | ids[position]
                node = find_slot(keys, key)
                keys[node] = key
                seen[node] += 1
                most[node] = max(most[node], seen[node])
    return keys, most


@kernel
def count_matches(pairing: Pairing, matches: Ints) -> None:
    """Fills a column per order."""
    rows, ids, offsets, reference_ids, reference_offsets, each = pairing
    order = matches.shape[1]
    for sentence in range(len(rows) - 1):
        bounds = reference_offsets[sentence * each : (sentence + 1) * each + 1]
        keys, most = ngram_trie(reference_ids, bounds, order)
        used, user = np.zeros(len(keys), np.int32), np.full(len(keys), -1)
        for row in range(rows[sentence], rows[sentence + 1]):
            end = offsets[row + 1]
            for start in range(offsets[row], end):
                node = -1
                for n in range(min(order, end - start)):
                    node = find_slot(keys, (node + 1) << 32 | ids[start + n])
                    if keys[node] == EMPTY_SLOT:
                        break
                    used[node] = used[node] + 1 if user[node] == row else 1
                    user[node] = row
                    matches[row, n] += used[node] <= most[node]


def ngram_counts(lengths: Ints, order: int) -> Ints:
    return (lengths.astype(np.int32)[:, None] - np.arange(order, dtype=np.int32)).clip(min=0)
