"""Estimating the trie from a text that need not fit in memory.

All that Kneser-Ney needs to know of an n-gram follows from the uses of its first word. So the text
is scanned a few times, each time for a range of first words, and the trie is written in order.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rescoring.arrays import Bools, Bytes, Floats, Ints, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.kernels.jit import kernel
from rescoring.runtime.threads import parallel_map
from rescoring.storage.npy import append_rows, load_mapped
from wiki.ngrams.discounts import estimate_discounts
from wiki.ngrams.trie import BACKOFF, COUNT, COUNT_STEP, NAME_FLAG, PROB, PROB_STEP, Trie
from wiki.ngrams.vocabulary import BOUNDARY, MAX_WORDS, WORD_BITS

CHUNK_POSITIONS = 1 << 21  # what one thread sorts at a time. Each chunk has its own discounts.
MIN_CHUNKS_PER_SCAN = 8
MAX_SCANS = 24  # so that time grows as the text does; a scan takes 16 bytes for each position
MAX_NODES = (1 << 32) - 1  # of one order


class Uses(NamedTuple):
    """Each use of some first words w1, in a text that reads w0 w1 w2 w3 w4.

    Attributes:
        offsets: Where each first word's uses start, and where the last one's end.
        following: w2, w3 and w4 as one number. Past the sentence's end, all are BOUNDARY.
        surrounding: w2, w3 and w0 as one number.
        starts_sentence: Whether the first of the first words is BOUNDARY.
    """

    offsets: Ints
    following: Ints
    surrounding: Ints
    starts_sentence: bool


class Level(NamedTuple):
    """The nodes of one order: their last words, counts, Kneser-Ney counts and children's number."""

    words: Ints
    counts: Ints
    adjusted_counts: Ints
    child_counts: Ints


def build_trie(
    text: Ints,
    counts: Ints,
    is_kept: Bools,
    path_of: Callable[[str], Path],
    advance: Callable[[int], object],
) -> Trie:
    """Estimate a model, write it, and return it.

    Args:
        text: The word ids, with one BOUNDARY before, between and after the sentences.
        counts: How often the text has each word.
        is_kept: Whether each word is kept. The others are passed over as if they were not there.
        path_of: Gives the file for a field of the `Trie`.
        advance: Is told how many more of the text's words are done.
    """
    node_counts = [0, 0, 0, 0]
    continuation_counts = []
    with ExitStack() as files:
        append: dict[str, Callable[[ArrayLike], None]] = {}
        for field in Trie._fields[1:]:
            dtype_and_shape = (np.uint8, 3) if field.startswith("values") else (np.uint32,)
            append[field] = files.enter_context(append_rows(path_of(field), *dtype_and_shape))
        for order in (1, 2, 3):
            append[f"children{order}"]([0])

        for levels, values in parallel_map(_estimate, _chunks(text, counts * is_kept, is_kept)):
            continuation_counts.append(levels[0].adjusted_counts)
            for order, level in enumerate(levels, 1):
                append[f"values{order}"](values[order - 1])
                if order > 1:
                    append[f"words{order}"](level.words)
                if order < 4:
                    ends = node_counts[order] + np.cumsum(level.child_counts, dtype=np.int64)
                    append[f"children{order}"](ends)
                    node_counts[order] += len(levels[order].words)
            if max(node_counts) > MAX_NODES:
                raise InputError(f"over the limit of {MAX_NODES:,} 4-grams; give --no-ngrams")
            advance(int(levels[0].counts.sum()))
    np.save(path_of("probs1"), _unigram_probs(np.concatenate(continuation_counts), is_kept))
    return Trie(*(load_mapped(path_of(field)) for field in Trie._fields))


def _chunks(text: Ints, counts: Ints, is_kept: Bools) -> Iterator[Uses]:
    """Yield the uses of every word in order, about CHUNK_POSITIONS at a time."""
    offsets = offsets_from_lengths(counts)
    cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], CHUNK_POSITIONS))
    bounds = sorted({*cuts.tolist(), len(counts)})
    positions_per_scan = max(MIN_CHUNKS_PER_SCAN * CHUNK_POSITIONS, offsets[-1] / MAX_SCANS)
    scan_numbers = offsets[bounds[:-1]] // math.ceil(positions_per_scan)
    for scan in np.unique(scan_numbers):
        chunks = np.flatnonzero(scan_numbers == scan)
        scan_bounds = bounds[chunks[0] : chunks[-1] + 2]
        first = scan_bounds[0]
        starts = offsets[first : scan_bounds[-1] + 1] - offsets[first]
        following, surrounding = _gather_uses(text, is_kept, first, starts)
        for low, high in pairwise(scan_bounds):
            chunk_offsets = starts[low - first : high - first + 1]
            yield Uses(chunk_offsets, following, surrounding, starts_sentence=low == BOUNDARY)


@kernel
def _gather_uses(text: Ints, is_kept: Bools, first: int, starts: Ints) -> tuple[Ints, Ints]:
    """Return the two keys of `Uses` for the words from `first` on, grouped at their `starts`."""
    following = np.empty(starts[-1], np.int64)
    surrounding = np.empty(starts[-1], np.int64)
    ends = starts[:-1].copy()
    w0 = w1 = w2 = w3 = w4 = np.int64(BOUNDARY)
    seen = 0
    for position in range(len(text) + 3):  # three more, for the last words to become w1
        word = np.int64(text[position]) if position < len(text) else np.int64(BOUNDARY)
        if not is_kept[word]:
            continue
        w0, w1, w2, w3, w4 = w1, w2, w3, w4, word
        seen += 1
        if seen > 3 and first <= w1 < first + len(ends):
            third = w3 if w2 != BOUNDARY else BOUNDARY
            fourth = w4 if third != BOUNDARY else BOUNDARY
            prefix = (w2 << WORD_BITS | third) << WORD_BITS
            following[ends[w1 - first]] = prefix | fourth
            surrounding[ends[w1 - first]] = prefix | w0
            ends[w1 - first] += 1
    return following, surrounding


def _estimate(uses: Uses) -> tuple[list[Level], list[Bytes]]:
    """Return the four orders' nodes under a chunk of first words, and their stored values."""
    for start, end in pairwise(uses.offsets.tolist()):
        if end - start > 1:  # numpy's sort is vectorised, and numba's is not
            uses.following[start:end].sort()
            uses.surrounding[start:end].sort()
    most_nodes = uses.offsets[-1] - uses.offsets[0]
    sizes = [len(uses.offsets) - 1, most_nodes, most_nodes, most_nodes]
    # Pages that stay untouched take no memory.
    levels = [Level(*(np.zeros(size, np.uint32) for _ in Level._fields)) for size in sizes]
    sizes[1:] = _count_nodes(uses, *levels)
    levels = [Level(*(a[:size] for a in level)) for level, size in zip(levels, sizes, strict=True)]
    levels[3] = levels[3]._replace(adjusted_counts=levels[3].counts)

    values = [np.zeros((size, 3), np.uint8) for size in sizes]
    for order in range(3):
        children = levels[order + 1]
        discounts = estimate_discounts(children.adjusted_counts)
        _smooth(levels[order].child_counts, children, discounts, values[order], values[order + 1])
    return levels, values


@kernel
def _count_nodes(
    uses: Uses, unigrams: Level, bigrams: Level, trigrams: Level, fourgrams: Level
) -> tuple[int, int, int]:
    """Fill the levels from sorted uses. Returns the numbers of bigrams, trigrams and 4-grams.

    An adjusted count is of the distinct words before the n-gram, unless it starts a sentence.
    """
    last_unigram_after = np.full(MAX_WORDS, -1, np.int32)  # by the word before it
    last_bigram_after = np.full(MAX_WORDS, -1, np.int32)
    node2 = node3 = node4 = -1
    for node1 in range(len(unigrams.counts)):
        starts_sentence = uses.starts_sentence and node1 == 0
        previous_following = previous_surrounding = -1
        for use in range(uses.offsets[node1], uses.offsets[node1 + 1]):
            following = uses.following[use]
            w2 = following >> 2 * WORD_BITS
            w3 = following >> WORD_BITS & MAX_WORDS - 1
            w0 = uses.surrounding[use] & MAX_WORDS - 1
            unigrams.counts[node1] += 1
            if not (starts_sentence and w0 == BOUNDARY):
                unigrams.adjusted_counts[node1] += last_unigram_after[w0] != node1
                last_unigram_after[w0] = node1
            if starts_sentence and w2 == BOUNDARY:  # an empty sentence, or the text's end
                continue

            if w2 != previous_following >> 2 * WORD_BITS:
                node2 += 1
                bigrams.words[node2] = w2
                unigrams.child_counts[node1] += 1
            bigrams.counts[node2] += 1
            bigrams.adjusted_counts[node2] += starts_sentence or last_bigram_after[w0] != node2
            last_bigram_after[w0] = node2

            if w2 != BOUNDARY:
                if following >> WORD_BITS != previous_following >> WORD_BITS:
                    node3 += 1
                    trigrams.words[node3] = w3
                    bigrams.child_counts[node2] += 1
                trigrams.counts[node3] += 1
                is_new_before = uses.surrounding[use] != previous_surrounding
                trigrams.adjusted_counts[node3] += starts_sentence or is_new_before

            if w3 != BOUNDARY:
                if following != previous_following:
                    node4 += 1
                    fourgrams.words[node4] = following & MAX_WORDS - 1
                    trigrams.child_counts[node3] += 1
                fourgrams.counts[node4] += 1
            previous_following = following
            previous_surrounding = uses.surrounding[use]
    return node2 + 1, node3 + 1, node4 + 1


@kernel
def _smooth(
    child_counts: Ints, children: Level, discounts: Floats, context_values: Bytes, values: Bytes
) -> None:
    """Write each context's back-off weight, and its children's counts and probabilities."""
    end = 0
    for context in range(len(child_counts)):
        start = end
        end = start + child_counts[context]
        total = 0.0
        discounted = 0.0
        for child in range(start, end):
            total += children.adjusted_counts[child]
            discounted += discounts[min(3, children.adjusted_counts[child])]
        if total:
            context_values[context, BACKOFF] = min(
                255, 0.5 - np.log(discounted / total) / PROB_STEP
            )
        for child in range(start, end):
            count = children.adjusted_counts[child]
            prob = (count - discounts[min(3, count)]) / total
            values[child, PROB] = min(255, 0.5 - np.log(prob) / PROB_STEP)
            log_count = np.log(1.0 + children.counts[child])
            values[child, COUNT] = min(NAME_FLAG - 1, 0.5 + log_count / COUNT_STEP)


def _unigram_probs(continuation_counts: Ints, is_kept: Bools) -> Floats:
    """What is discounted is shared evenly, which gives an unknown word its probability."""
    discounts = estimate_discounts(continuation_counts)[continuation_counts.clip(max=3)]
    even_share = max(discounts.sum(), 1e-3) / is_kept.sum()
    probs = (continuation_counts - discounts + even_share) / max(1, continuation_counts.sum())
    return probs.astype(np.float32)
