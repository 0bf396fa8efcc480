"""A sentence-level metric between every hypothesis and every pseudo-reference of its sentence.

For n-gram metrics, each (n-gram, k-th use) in a sentence's list gets a number. A text is then a
bit set, and two texts' clipped matches are the popcount of their intersection.
"""

from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.bits import popcount
from rescoring.kernels.jit import EMPTY_SLOT, array_helper, kernel, vector_kernel
from rescoring.metrics.edits import levenshtein
from rescoring.metrics.formulas import (
    BLEU_ORDER,
    CHRF_ORDER,
    chrf_of_sums,
    negated_error_rate,
    sentence_bleu,
)
from rescoring.metrics.ter_search import ter_edits

HASH_MULTIPLIER = 0x2545F4914F6CDD1D


class Lists(NamedTuple):
    """Some sentences' texts. The pseudo-references are the hypotheses themselves, or follow them.

    Attributes:
        ids: The symbols of all the texts, end to end.
        offsets: Where each text starts in `ids`.
        bounds: A row for each sentence: its first text, the end of its hypotheses, its first
            pseudo-reference, and the end of those.
        cell_offsets: Where each sentence's matrix starts in the result. It has a row for each
            hypothesis, and a column for each pseudo-reference.
    """

    ids: Ints
    offsets: Ints
    bounds: Ints
    cell_offsets: Ints


@kernel
def pairwise_chrf(lists: Lists) -> Floats:
    """Return the matrices of sacrebleu's sentence chrF, in per cent. The symbols are characters."""
    utilities = np.empty(lists.cell_offsets[-1])
    for sentence in range(len(lists.bounds)):
        matches = _clipped_matches(lists, sentence, CHRF_ORDER)
        first, _, first_reference, end = lists.bounds[sentence]
        # The reciprocal of each text's number of n-grams, or 0 if it has none.
        scales = np.zeros((CHRF_ORDER, end - first))
        orders = np.empty(end - first)
        for text in range(end - first):
            length = lists.offsets[first + text + 1] - lists.offsets[first + text]
            orders[text] = min(length, CHRF_ORDER)
            for n in range(min(length, CHRF_ORDER)):
                scales[n, text] = 1 / (length - n)
        out = utilities[lists.cell_offsets[sentence] : lists.cell_offsets[sentence + 1]]
        _fill_chrf(matches, scales, orders, first_reference - first, out)
    return utilities


@vector_kernel
def _fill_chrf(matches: Ints, scales: Floats, orders: Floats, skipped: int, out: Floats) -> None:
    _, hypothesis_count, reference_count = matches.shape
    for i in range(hypothesis_count):
        for j in range(reference_count):
            reference = np.uint64(skipped + j)
            precision_sum = 0.0
            recall_sum = 0.0
            for n in range(CHRF_ORDER):
                precision_sum += matches[n, i, j] * scales[n, i]
                recall_sum += matches[n, i, j] * scales[n, reference]
            effective_order = min(orders[i], orders[reference])
            cell = np.uint64(i * reference_count + j)
            out[cell] = chrf_of_sums(precision_sum, recall_sum, effective_order)


@kernel
def pairwise_bleu(lists: Lists) -> Floats:
    """Return the matrices of sacrebleu's sentence BLEU, in per cent."""
    utilities = np.empty(lists.cell_offsets[-1])
    offsets = lists.offsets
    pair_matches = np.empty(BLEU_ORDER)
    for sentence in range(len(lists.bounds)):
        matches = _clipped_matches(lists, sentence, BLEU_ORDER)
        first, hypothesis_end, first_reference, end = lists.bounds[sentence]
        cell = lists.cell_offsets[sentence]
        for i in range(first, hypothesis_end):
            for j in range(first_reference, end):
                for n in range(BLEU_ORDER):
                    pair_matches[n] = matches[n, i - first, j - first_reference]
                length = offsets[i + 1] - offsets[i]
                utilities[cell] = sentence_bleu(pair_matches, length, offsets[j + 1] - offsets[j])
                cell += 1
    return utilities


@kernel
def pairwise_wer(lists: Lists) -> Floats:
    """Return the matrices of WER, in per cent and negated."""
    utilities = np.empty(lists.cell_offsets[-1])
    ids, offsets = lists.ids, lists.offsets
    for sentence in range(len(lists.bounds)):
        first, hypothesis_end, first_reference, end = lists.bounds[sentence]
        edits = np.zeros((hypothesis_end - first, end - first_reference), np.int32)
        is_square = first == first_reference
        for i in range(first, hypothesis_end):
            for j in range(i + 1 if is_square else first_reference, end):
                distance = levenshtein(
                    ids[offsets[i] : offsets[i + 1]], ids[offsets[j] : offsets[j + 1]]
                )
                edits[i - first, j - first_reference] = distance
                if is_square:
                    edits[j - first, i - first] = distance
        _fill_error_rates(lists, sentence, edits, utilities)
    return utilities


@kernel
def pairwise_ter(lists: Lists) -> Floats:
    """Return the matrices of sacrebleu's TER, in per cent and negated."""
    utilities = np.empty(lists.cell_offsets[-1])
    ids, offsets = lists.ids, lists.offsets
    for sentence in range(len(lists.bounds)):
        first, hypothesis_end, first_reference, end = lists.bounds[sentence]
        edits = np.zeros((hypothesis_end - first, end - first_reference), np.int32)
        for i in range(first, hypothesis_end):
            hypothesis = ids[offsets[i] : offsets[i + 1]].copy()
            for j in range(first_reference, end):
                if i != j:
                    reference = ids[offsets[j] : offsets[j + 1]]
                    edits[i - first, j - first_reference] = ter_edits(hypothesis, reference)
        _fill_error_rates(lists, sentence, edits, utilities)
    return utilities


@array_helper
def _fill_error_rates(lists: Lists, sentence: int, edits: Ints, utilities: Floats) -> None:
    first_reference = lists.bounds[sentence, 2]
    cell = lists.cell_offsets[sentence]
    for i in range(edits.shape[0]):
        for j in range(edits.shape[1]):
            length = lists.offsets[first_reference + j + 1] - lists.offsets[first_reference + j]
            utilities[cell] = negated_error_rate(edits[i, j], length)
            cell += 1


@kernel
def _clipped_matches(lists: Lists, sentence: int, order: int) -> Ints:
    """Return one sentence's matches, as (order, hypotheses, pseudo-references)."""
    first, hypothesis_end, first_reference, end = lists.bounds[sentence]
    symbols = lists.ids[lists.offsets[first] : lists.offsets[end]]
    offsets = lists.offsets[first : end + 1] - lists.offsets[first]
    matches = np.zeros((order, hypothesis_end - first, end - first_reference), np.int32)
    size = 16
    while size < 2 * len(symbols):
        size *= 2
    table = _NgramTable(
        keys=np.empty(size, np.int64),
        last_uses=np.empty(size, np.int32),
        next_bits=np.empty(size + len(symbols), np.int32),
    )
    slots = np.zeros(len(symbols), np.int32)
    bits = np.empty(len(symbols), np.int32)
    for n in range(order):
        bit_count = _number_ngrams(symbols, offsets, n, table, slots, bits)
        bit_sets = np.zeros(((bit_count + 63) // 64, end - first), np.uint64)
        for text in range(end - first):
            for position in range(offsets[text], offsets[text + 1] - n):
                bit = np.uint64(bits[np.uint64(position)])
                bit_sets[bit >> np.uint64(6), text] |= np.uint64(1) << (bit & np.uint64(63))
        _add_intersections(bit_sets, first_reference - first, matches[n])
    return matches


class _NgramTable(NamedTuple):
    """A hash table of one order's n-grams.

    Attributes:
        keys: For each slot, the slot of its n-gram less the last symbol, joined with that symbol.
        last_uses: For each slot, the position where its n-gram last started.
        next_bits: For each slot, the bit of its n-gram's first use in a text. Then for each bit,
            that of the next use. -1 stands for none so far.
    """

    keys: Ints
    last_uses: Ints
    next_bits: Ints


@array_helper
def _number_ngrams(
    symbols: Ints, offsets: Ints, n: int, table: _NgramTable, slots: Ints, bits: Ints
) -> int:
    """Give each n-gram of n + 1 symbols its bit, and return how many bits there are.

    `slots` has the slot of the shorter n-gram at each position, and gets that of the longer.
    Whether an n-gram is new cannot be predicted, so nothing branches on it.
    """
    keys, last_uses, next_bits = table
    size = len(keys)
    for i in range(size):
        keys[i] = EMPTY_SLOT
        last_uses[i] = -1
    for i in range(len(next_bits)):
        next_bits[i] = -1
    bit_count = 0
    for text in range(len(offsets) - 1):
        start = offsets[text]
        for signed_position in range(start, offsets[text + 1] - n):
            position = np.uint64(signed_position)
            key = np.int64(slots[position]) << 32 | symbols[np.uint64(signed_position + n)]
            slot = np.uint64((key * HASH_MULTIPLIER >> 36) & (size - 1))
            while min(np.uint64(keys[slot] ^ key), np.uint64(keys[slot] - EMPTY_SLOT)):
                slot = np.uint64((np.int64(slot) + 1) & (size - 1))
            keys[slot] = key
            slots[position] = slot

            last_use = last_uses[slot]
            last_uses[slot] = signed_position
            after_last_use = size + bits[np.uint64(max(last_use, 0))]
            link = np.uint64(after_last_use if last_use >= start else np.int64(slot))
            is_new = next_bits[link] < 0
            bit = bit_count if is_new else next_bits[link]
            bit_count += is_new
            next_bits[link] = bit
            bits[position] = bit
    return bit_count


@vector_kernel
def _add_intersections(bit_sets: Ints, skipped: int, matches: Ints) -> None:
    """`bit_sets` is (words, texts), and the pseudo-references start after `skipped` texts."""
    hypothesis_count, reference_count = matches.shape
    for i in range(hypothesis_count):
        # Among the hypotheses themselves, matches are symmetric.
        count = reference_count if skipped else i + 1
        for word in range(len(bit_sets)):
            own_bits = bit_sets[word, i]
            if own_bits:
                for j in range(count):
                    matches[i, j] += popcount(own_bits & bit_sets[word, np.uint64(skipped + j)])
    if not skipped:
        for i in range(hypothesis_count):
            for j in range(i):
                matches[j, i] = matches[i, j]
