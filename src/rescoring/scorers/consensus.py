"""Agreement with the rest of the list: minimum Bayes risk in linear time (DeNero et al. 2009)."""

import numpy as np

from rescoring.arrays import Floats, Ints, blocks, group_of, group_sums
from rescoring.compiled import hash_keys, kernel, slot_of
from rescoring.metrics.bleu import Bleu
from rescoring.metrics.formulas import BLEU_ORDER
from rescoring.metrics.ngrams import ngram_counts
from rescoring.table import Table
from rescoring.threads import in_parallel


class Consensus:
    """By order, the mean share of the list that has a hypothesis's n-grams; and their BLEU."""

    kind, fingerprint = "Consensus", None  # quicker than reading a cache

    def score(self, table: Table) -> dict[str, Floats]:
        tokens, matches = table.tokens, np.zeros((len(table), BLEU_ORDER))

        def match(part: slice) -> None:
            _expected_matches(
                table.offsets[part.start : part.stop + 1], tokens.ids, tokens.offsets, matches
            )

        list(in_parallel(match, blocks(table.sentence_count, 32)))
        ngrams = ngram_counts(tokens.lengths, BLEU_ORDER)
        mean_lengths = group_sums(tokens.lengths, table.offsets) / np.diff(table.offsets).clip(
            min=1
        )
        counts = np.column_stack(
            [tokens.lengths, mean_lengths[group_of(table.offsets)], matches, ngrams]
        )
        shares = {
            f"{n + 1}gram": matches[:, n] / ngrams[:, n].clip(min=1) for n in range(BLEU_ORDER)
        }
        return {**shares, "bleu": Bleu().gains(counts)}


@kernel
def _expected_matches(rows: Ints, ids: Ints, offsets: Ints, matches: Floats) -> None:
    """Each hypothesis's clipped matches with one drawn at random from its list.

    The k-th use of an n-gram matches just those hypotheses that also use it k times, so each
    (n-gram, k) is a node of the table, and counts its users.
    """
    order = matches.shape[1]
    for sentence in range(len(rows) - 1):
        first, last = rows[sentence], rows[sentence + 1]
        size = order * (offsets[last] - offsets[first])
        keys, nodes, found = hash_keys(2 * size), np.empty(size, np.int64), 0
        users, uses = np.zeros(len(keys), np.int32), np.zeros(len(keys), np.int32)
        last_user = np.full(len(keys), -1, np.int32)
        for row in range(first, last):
            for start in range(offsets[row], offsets[row + 1]):
                ngram = -1
                for position in range(start, min(start + order, offsets[row + 1])):
                    key = (ngram + 1) << 32 | ids[position]
                    node = ngram = slot_of(keys, key)
                    keys[ngram] = key
                    uses[ngram] = uses[ngram] + 1 if last_user[ngram] == row else 1
                    last_user[ngram] = row
                    if uses[ngram] > 1:
                        key = (ngram + 1) << 32 | 1 << 31 | uses[ngram]
                        node = slot_of(keys, key)
                        keys[node] = key
                    users[node] += 1
                    nodes[found] = node
                    found += 1
        found = 0
        for row in range(first, last):
            for start in range(offsets[row], offsets[row + 1]):
                for n in range(min(order, offsets[row + 1] - start)):
                    matches[row, n] += users[nodes[found]]
                    found += 1
            matches[row] /= last - first
