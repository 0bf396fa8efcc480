"""Clipped n-gram matches between hypotheses and their references."""

import numpy as np

from rescoring.arrays import Ints
from rescoring.kernels.jit import EMPTY_SLOT, empty_hash_table, find_slot, kernel
from rescoring.metrics.pairing import PairedTokens

ROOT = -1  # the trie's node for the empty n-gram


@kernel
def _ngram_trie(ids: Ints, offsets: Ints, order: int) -> tuple[Ints, Ints]:
    """Return a trie of the references' n-grams, and each one's highest count in any reference.

    A node is a slot of a hash table. Its key joins its parent's slot and its last word.
    """
    keys = empty_hash_table(2 * order * (offsets[-1] - offsets[0]))
    max_counts = np.zeros(len(keys), np.int32)
    for reference in range(len(offsets) - 1):
        counts = np.zeros(len(keys), np.int32)
        end = offsets[reference + 1]
        for start in range(offsets[reference], end):
            node = ROOT
            for position in range(start, min(start + order, end)):
                key = (node + 1) << 32 | ids[position]
                node = find_slot(keys, key)
                keys[node] = key
                counts[node] += 1
                max_counts[node] = max(max_counts[node], counts[node])
    return keys, max_counts


@kernel
def count_matches(paired: PairedTokens, matches: Ints) -> None:
    """Add the paired hypotheses' clipped n-gram matches to `matches`, one column for each order."""
    sentence_offsets, ids, offsets, reference_ids, reference_offsets, reference_count = paired
    order = matches.shape[1]
    for sentence in range(len(sentence_offsets) - 1):
        first_reference = sentence * reference_count
        bounds = reference_offsets[first_reference : first_reference + reference_count + 1]
        keys, max_counts = _ngram_trie(reference_ids, bounds, order)
        # A node's count is that of the last row to reach it, so nothing is cleared between rows.
        counts = np.zeros(len(keys), np.int32)
        last_rows = np.full(len(keys), -1)
        for row in range(sentence_offsets[sentence], sentence_offsets[sentence + 1]):
            end = offsets[row + 1]
            for start in range(offsets[row], end):
                node = ROOT
                for n in range(min(order, end - start)):
                    node = find_slot(keys, (node + 1) << 32 | ids[start + n])
                    if keys[node] == EMPTY_SLOT:
                        break
                    counts[node] = counts[node] + 1 if last_rows[node] == row else 1
                    last_rows[node] = row
                    matches[row, n] += counts[node] <= max_counts[node]  # clips without a branch


def ngram_counts(lengths: Ints, order: int) -> Ints:
    """Return how many n-grams a text of each length has, with a column for n from 1 to `order`."""
    counts = lengths.astype(np.int32)[:, None] - np.arange(order, dtype=np.int32)
    return counts.clip(min=0)
