"""A 4-gram Kneser-Ney model as a trie that is mapped from disk.

A node's children are sorted by word. Each node has three bytes, which are quantised logarithms.
"""

from typing import Any, NamedTuple

import numpy as np

from rescoring.arrays import Bytes, Floats, Ints
from rescoring.kernels.jit import array_helper, kernel
from rescoring.storage.folders import StoredFolder
from rescoring.storage.npy import load_mapped
from wiki.ngrams.vocabulary import BOUNDARY, WORD_BITS

# The columns of a node's values.
COUNT = 0  # log(1 + count) / COUNT_STEP, plus NAME_FLAG if the n-gram is a name
PROB = 1  # -log(discounted probability, before interpolation) / PROB_STEP
BACKOFF = 2  # -log(its back-off weight as a context) / PROB_STEP
COUNT_STEP = np.log(2) / 4
PROB_STEP = 0.1
NAME_FLAG = 128

# What `score_ngrams` gives each sentence.
OUTPUTS = ("ngram", "bigrams", "trigrams", "fourgrams", "names")
CACHE_BITS = 14


class Trie(NamedTuple):
    """The stored arrays. A unigram's node is its word's id, and -1 stands for no node.

    `wordsN` has the last word of each N-gram, and `valuesN` its three bytes. The children of the
    N-gram at node i are the nodes from `childrenN[i]` to `childrenN[i + 1]` of the next order.
    """

    probs1: Floats
    values1: Bytes
    children1: Ints
    words2: Ints
    values2: Bytes
    children2: Ints
    words3: Ints
    values3: Bytes
    children3: Ints
    words4: Ints
    values4: Bytes

    @staticmethod
    def file_name(punctuated: bool, field: str) -> str:
        """Return the name of one array's file, for the text with punctuation or without."""
        return f"{'written' if punctuated else 'spoken'}-{field}.npy"

    @classmethod
    def load(cls, folder: StoredFolder, punctuated: bool) -> "Trie":
        """Map one of the two tries in `folder`."""
        paths = [folder.file(cls.file_name(punctuated, field)) for field in cls._fields]
        return cls(*map(load_mapped, paths))


@array_helper
def find_child(children: Ints, words: Ints, parent: int, word: int) -> int:
    """Return the node that follows `parent` with `word`, or -1. `words` is of the next order."""
    if parent < 0:
        return -1
    # Large files are checked only by size, so a damaged offset must not lead outside them.
    low: Any = np.int64(children[parent])
    high: Any = np.int64(children[parent + 1])
    size = min(high, len(words)) - low
    if size <= 0:
        return -1
    while size > 1:
        half = size >> 1
        low += half * (words[np.uint64(low + half)] <= word)
        size -= half
    return low if words[low] == word else -1


@kernel
def score_ngrams(
    trie: Trie, index_ids: Ints, ids: Ints, offsets: Ints, scores: Floats, log_probs: Floats
) -> None:
    """Fill `scores` with a row of OUTPUTS for each sentence, each summed over its words and end.

    Args:
        trie: The model.
        index_ids: The index's id for each of the text's own word ids.
        ids: The text's words.
        offsets: Where each sentence starts in `ids`, and where the last ends.
        scores: The result, as (sentences, outputs).
        log_probs: Unless it is empty, it gets those of each sentence's words and then of its end.
    """
    probs = np.exp(-PROB_STEP * np.arange(256))
    # A list repeats nearly all of its n-grams, so each step's result is kept in a small cache.
    keys = np.full(1 << CACHE_BITS, -1, np.int64)
    next_nodes = np.empty((len(keys), 2), np.int64)
    values = np.zeros((len(keys), 8), np.float32)
    for sentence in range(len(offsets) - 1):
        log_prob = bigrams = trigrams = fourgrams = names = 0.0
        node1, node2, node3 = BOUNDARY, -1, -1
        end = offsets[sentence + 1]
        for position in range(offsets[sentence], end + 1):
            word = BOUNDARY
            if position < end:
                word = int(index_ids[np.uint32(ids[np.uint64(position)])])
            # The longest known context implies the shorter ones.
            context = 3 * node1
            context = 3 * node2 + 1 if node2 >= 0 else context
            context = 3 * node3 + 2 if node3 >= 0 else context
            key = context << WORD_BITS | word
            slot = np.uint64(key * 0x2545F4914F6CDD1D) >> np.uint64(64 - CACHE_BITS)
            if keys[slot] != key:
                keys[slot] = key
                _step(trie, probs, (node1, node2, node3), word, slot, next_nodes, values)
            node1, node2, node3 = word, next_nodes[slot, 0], next_nodes[slot, 1]
            log_prob += values[slot, 0]
            if len(log_probs):
                log_probs[position + sentence] = values[slot, 0]
            bigrams += values[slot, 1]
            trigrams += values[slot, 2]
            fourgrams += values[slot, 3]
            names += values[slot, 4]
        # Assigning a whole row would take two seconds more to compile.
        for column, total in enumerate((log_prob, bigrams, trigrams, fourgrams, names)):
            scores[sentence, column] = total


@array_helper
def _step(
    trie: Trie,
    probs: Floats,
    context: tuple[int, int, int],
    word: int,
    slot: np.uint64,
    next_nodes: Ints,
    values: Floats,
) -> None:
    """Write into `slot` the word's OUTPUTS after these nodes, and the nodes that it leads to."""
    node1, node2, node3 = context
    bigram = find_child(trie.children1, trie.words2, node1, word)
    trigram = find_child(trie.children2, trie.words3, node2 if bigram >= 0 else -1, word)
    fourgram = find_child(trie.children3, trie.words4, node3 if trigram >= 0 else -1, word)
    next_nodes[slot, 0] = bigram
    next_nodes[slot, 1] = trigram

    prob = float(trie.probs1[word])
    prob = _interpolate(prob, probs, trie.values1, node1, trie.values2, bigram)
    prob = _interpolate(prob, probs, trie.values2, node2, trie.values3, trigram)
    prob = _interpolate(prob, probs, trie.values3, node3, trie.values4, fourgram)
    values[slot, 0] = np.log(prob)

    counts = (
        np.int64(trie.values2[bigram, COUNT]) if bigram >= 0 else 0,
        np.int64(trie.values3[trigram, COUNT]) if trigram >= 0 else 0,
        np.int64(trie.values4[fourgram, COUNT]) if fourgram >= 0 else 0,
    )
    for order in range(3):
        values[slot, 1 + order] = counts[order] % NAME_FLAG * COUNT_STEP
    values[slot, 4] = (counts[0] | counts[1] | counts[2]) >= NAME_FLAG


@array_helper
def _interpolate(
    lower_prob: float, probs: Floats, context_values: Bytes, context: int, values: Bytes, node: int
) -> float:
    if context < 0:
        return lower_prob
    prob = probs[context_values[context, BACKOFF]] * lower_prob
    return prob + probs[values[node, PROB]] if node >= 0 else prob
