"""Agreement with the rest of the list: minimum Bayes risk in linear time (DeNero et al. 2009)."""

import numpy as np

from rescoring.arrays import Floats, Ints, blocks, group_ids, group_sums
from rescoring.kernels.jit import array_helper, kernel
from rescoring.metrics.bleu import Bleu
from rescoring.metrics.formulas import BLEU_ORDER
from rescoring.metrics.ngrams import ngram_counts
from rescoring.nbest.table import Table
from rescoring.runtime.threads import parallel_map

BLOCK_WORDS = 1 << 16


class Consensus:
    """By order, the mean share of the list that has a hypothesis's n-grams; and their BLEU."""

    kind, fingerprint = "Consensus", None  # quicker than reading a cache

    def score(self, table: Table) -> dict[str, Floats]:
        tokens = table.tokens
        matches = np.zeros((len(table), BLEU_ORDER))

        def match(part: slice) -> None:
            rows = table.offsets[part.start : part.stop + 1]
            buckets = np.zeros(len(tokens.words), np.int32)
            _expected_matches(rows, tokens.ids, tokens.offsets, buckets, matches)

        # A block has enough words to repay clearing a bucket for each word of the vocabulary.
        block_words = max(BLOCK_WORDS, len(tokens.words))
        size = 1 + table.sentence_count * block_words // (len(tokens.ids) + 1)
        list(parallel_map(match, blocks(table.sentence_count, size)))
        ngrams = ngram_counts(tokens.lengths, BLEU_ORDER)
        mean_lengths = group_sums(tokens.lengths, table.offsets) / np.diff(table.offsets).clip(
            min=1
        )
        counts = np.column_stack(
            [tokens.lengths, mean_lengths[group_ids(table.offsets)], matches, ngrams]
        )
        shares = {
            f"{n + 1}gram": matches[:, n] / ngrams[:, n].clip(min=1) for n in range(BLEU_ORDER)
        }
        return {**shares, "bleu": Bleu().sentence_scores(counts)}


@kernel
def _expected_matches(rows: Ints, ids: Ints, offsets: Ints, buckets: Ints, matches: Floats) -> None:
    """Each hypothesis's clipped matches with one drawn at random from its list.

    A radix sort brings equal n-grams together, in the order of their hypotheses. Each pass puts a
    word before the last pass's n-grams. That takes three numbers a word, however varied the list.
    """
    for sentence in range(len(rows) - 1):
        first, last = rows[sentence], rows[sentence + 1]
        words = ids[offsets[first] : offsets[last]]
        row_of = np.empty(len(words), np.uint32)
        starts = np.empty(len(words), np.uint32)
        longest = 0
        for row in range(first, last):
            longest = max(longest, offsets[row + 1] - offsets[row])
            for position in range(offsets[row] - offsets[first], offsets[row + 1] - offsets[first]):
                row_of[position] = row
                starts[position] = position
        grouped = np.empty(len(words), np.uint32)
        users = np.zeros(longest, np.int64)
        count = len(words)
        for n in range(matches.shape[1]):
            _group_by_word(starts[:count], words, buckets, grouped)
            _add_matches(grouped[:count], words, row_of, users, n + 1, matches[:, n])
            count = _extend_left(grouped[:count], row_of, starts)
        for row in range(first, last):
            for n in range(matches.shape[1]):
                matches[row, n] /= last - first


@array_helper
def _group_by_word(starts: Ints, words: Ints, buckets: Ints, out: Ints) -> None:
    """A stable counting sort, with words in the order met. `buckets` is all 0 before and after."""
    for start in starts:
        buckets[np.uint32(words[start])] -= 1  # negative while it is a size, and not yet a place
    free = 0
    for start in starts:
        word = np.uint32(words[start])
        place = buckets[word]
        if place < 0:
            size = -place
            place = free
            free += size
        out[np.uint32(place)] = start
        buckets[word] = place + 1
    for start in starts:
        buckets[np.uint32(words[start])] = 0


@array_helper
def _add_matches(
    starts: Ints, words: Ints, row_of: Ints, users: Ints, order: int, matches: Floats
) -> None:
    while len(starts):
        count = _run_length(starts, words, order)
        _add_matches_of_one(starts[:count], row_of, users, matches)
        starts = starts[count:]


@array_helper
def _add_matches_of_one(starts: Ints, row_of: Ints, users: Ints, matches: Floats) -> None:
    """The k-th use of an n-gram matches just those hypotheses that also use it k times.

    `users` counts them for each k, and is all 0 before and after.
    """
    use = most = 0
    previous = -1
    for start in starts:
        use = use + 1 if row_of[start] == previous else 0
        previous = row_of[start]
        users[np.uint64(use)] += 1
        most = max(most, use)
    previous = -1
    for start in starts:
        use = use + 1 if row_of[start] == previous else 0
        previous = row_of[start]
        matches[row_of[start]] += users[np.uint64(use)]
    for use in range(most + 1):
        users[use] = 0


@array_helper
def _run_length(starts: Ints, words: Ints, order: int) -> int:
    """How many n-grams at the front are the same."""
    count = 0
    for start in starts:
        differs = False
        for i in range(BLEU_ORDER):  # a constant, so that the loop is unrolled
            if i < order:
                differs |= words[np.uint64(start + i)] != words[np.uint64(starts[0] + i)]
        if differs:
            break
        count += 1
    return count


@array_helper
def _extend_left(starts: Ints, row_of: Ints, out: Ints) -> int:
    """Start each n-gram a word earlier, where its hypothesis has one. Returns their number."""
    count = 0
    for start in starts:
        if start and row_of[np.uint64(start - 1)] == row_of[start]:
            out[np.uint64(count)] = start - 1
            count += 1
    return count
