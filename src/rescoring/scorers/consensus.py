"""MBR features: agreement with the rest of the list, in linear time (DeNero et al. 2009)."""

import numpy as np

from rescoring.arrays import Floats, Ints, blocks, group_ids, group_sums
from rescoring.kernels.jit import array_helper, kernel
from rescoring.metrics.bleu import Bleu
from rescoring.metrics.formulas import BLEU_ORDER
from rescoring.metrics.ngrams import ngram_counts
from rescoring.nbest.table import Table
from rescoring.runtime.threads import parallel_map

MIN_BLOCK_WORDS = 1 << 16


class Consensus:
    """Scores a hypothesis against all those of its sentence, as equally likely references."""

    kind = "Consensus"
    fingerprint = None  # scoring is quicker than reading a cache

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the MBR features of each hypothesis of the table.

        `1gram` to `4gram` are its expected clipped n-gram precisions, and `bleu` is the sentence
        BLEU of its expected counts.
        """
        tokens = table.tokens
        matches = _expected_matches(table)
        totals = ngram_counts(tokens.lengths, BLEU_ORDER)
        scores = {}
        for n in range(BLEU_ORDER):
            scores[f"{n + 1}gram"] = matches[:, n] / totals[:, n].clip(min=1)

        list_sizes = np.diff(table.offsets).clip(min=1)
        mean_lengths = group_sums(tokens.lengths, table.offsets) / list_sizes
        bleu_counts = np.column_stack(
            [tokens.lengths, mean_lengths[group_ids(table.offsets)], matches, totals]
        )
        scores["bleu"] = Bleu().sentence_scores(bleu_counts)
        return scores


def _expected_matches(table: Table) -> Floats:
    """Return each hypothesis's expected clipped matches with a random one of its sentence.

    The result has a column for each n-gram order.
    """
    tokens = table.tokens
    matches = np.zeros((len(table), BLEU_ORDER))

    def fill_block(sentences: slice) -> None:
        row_offsets = table.offsets[sentences.start : sentences.stop + 1]
        buckets = np.zeros(len(tokens.words), np.int32)
        _fill_expected_matches(row_offsets, tokens.ids, tokens.offsets, buckets, matches)

    # A block has enough words to be worth clearing a bucket for each word of the vocabulary.
    block_words = max(MIN_BLOCK_WORDS, len(tokens.words))
    block_sentences = 1 + table.sentence_count * block_words // (len(tokens.ids) + 1)
    for _ in parallel_map(fill_block, blocks(table.sentence_count, block_sentences)):
        pass  # each block writes its rows of `matches`
    return matches


@kernel
def _fill_expected_matches(
    row_offsets: Ints, ids: Ints, offsets: Ints, buckets: Ints, matches: Floats
) -> None:
    """Fill in `matches` for the sentences whose rows start at `row_offsets`.

    A radix sort brings equal n-grams together, in the order of their hypotheses. Each pass puts a
    word before the last pass's n-grams. That takes three numbers a word, however varied the list.
    An n-gram is known by the position where it starts, among all the words of its sentence's list.
    """
    for sentence in range(len(row_offsets) - 1):
        first_row = row_offsets[sentence]
        end_row = row_offsets[sentence + 1]
        first_word = offsets[first_row]
        words = ids[first_word : offsets[end_row]]
        word_rows = np.empty(len(words), np.uint32)
        starts = np.empty(len(words), np.uint32)
        max_length = 0
        for row in range(first_row, end_row):
            max_length = max(max_length, offsets[row + 1] - offsets[row])
            for position in range(offsets[row] - first_word, offsets[row + 1] - first_word):
                word_rows[position] = row
                starts[position] = position

        grouped = np.empty(len(words), np.uint32)
        histogram = np.zeros(max_length, np.int64)
        ngram_count = len(words)
        for n in range(matches.shape[1]):
            _group_by_first_word(starts[:ngram_count], words, buckets, grouped)
            _add_matches(grouped[:ngram_count], words, word_rows, histogram, n + 1, matches[:, n])
            ngram_count = _extend_left(grouped[:ngram_count], word_rows, starts)

        for row in range(first_row, end_row):
            for n in range(matches.shape[1]):
                matches[row, n] /= end_row - first_row


@array_helper
def _group_by_first_word(starts: Ints, words: Ints, buckets: Ints, out: Ints) -> None:
    """Sort n-grams into `out` by a stable counting sort, with words in order of first occurrence.

    `buckets` is all 0 before and after.
    """
    for start in starts:
        buckets[np.uint32(words[start])] -= 1  # negative while it is a size, and not yet an index
    next_free = 0
    for start in starts:
        word = np.uint32(words[start])
        index = buckets[word]
        if index < 0:
            size = -index
            index = next_free
            next_free += size
        out[np.uint32(index)] = start
        buckets[word] = index + 1
    for start in starts:
        buckets[np.uint32(words[start])] = 0


@array_helper
def _add_matches(
    starts: Ints, words: Ints, word_rows: Ints, histogram: Ints, order: int, matches: Floats
) -> None:
    """Add the clipped matches of all n-grams of one order. Equal ones must be adjacent."""
    while len(starts):
        count = _run_length(starts, words, order)
        _add_matches_of_ngram(starts[:count], word_rows, histogram, matches)
        starts = starts[count:]


@array_helper
def _add_matches_of_ngram(starts: Ints, word_rows: Ints, histogram: Ints, matches: Floats) -> None:
    """Add the clipped matches of one n-gram, given all its occurrences.

    Its k-th occurrence in a hypothesis matches just those hypotheses that have it at least k times.
    `histogram` counts them for each k, and is all 0 before and after.
    """
    repeat = 0
    max_repeat = 0
    previous_row = -1
    for start in starts:
        repeat = repeat + 1 if word_rows[start] == previous_row else 0
        previous_row = word_rows[start]
        histogram[np.uint64(repeat)] += 1
        max_repeat = max(max_repeat, repeat)
    previous_row = -1
    for start in starts:
        repeat = repeat + 1 if word_rows[start] == previous_row else 0
        previous_row = word_rows[start]
        matches[word_rows[start]] += histogram[np.uint64(repeat)]
    for repeat in range(max_repeat + 1):
        histogram[repeat] = 0


@array_helper
def _run_length(starts: Ints, words: Ints, order: int) -> int:
    """Return how many n-grams at the front of `starts` are equal."""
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
def _extend_left(starts: Ints, word_rows: Ints, out: Ints) -> int:
    """Start each n-gram a word earlier, where its hypothesis has one. Return how many remain."""
    count = 0
    for start in starts:
        if start and word_rows[np.uint64(start - 1)] == word_rows[start]:
            out[np.uint64(count)] = start - 1
            count += 1
    return count
