"""Word clusters, by the predictive exchange algorithm (Uszkoreit and Brants 2008).

Each word in turn moves to the cluster that its left and right neighbours predict best.
"""

import numpy as np

from rescoring.arrays import Floats, Ints, offsets_from_lengths
from rescoring.kernels.fast_math import log
from rescoring.kernels.jit import scalar_helper, vector_kernel
from rescoring.runtime.progress import progress
from rescoring.text.tokens import Tokens

MIN_COUNT = 3  # a rarer word would be fitted to its few contexts, and so give them away
MAX_WORDS, CONTEXT_WORDS, ROUNDS = 50_000, 5_000, 5


def cluster_words(tokens: Tokens, cluster_count: int) -> dict[str, int]:
    counts = tokens.word_counts()
    by_frequency = np.argsort(-counts, kind="stable")
    words = by_frequency[: min(MAX_WORDS, int((counts >= MIN_COUNT).sum()))]
    ranks = np.argsort(by_frequency)[tokens.ids]
    offsets, contexts, uses = _context_counts(ranks, tokens.offsets, len(words))
    clusters = np.arange(len(words)) % cluster_count
    table = np.zeros((2 * (CONTEXT_WORDS + 2), cluster_count), np.float32)
    np.add.at(table, (contexts, np.repeat(clusters, np.diff(offsets))), uses)
    with progress(f"{cluster_count} clusters", ROUNDS, " rounds") as bar:
        for _ in range(ROUNDS):
            _exchange(offsets, contexts, uses, clusters, table, table.sum(0, np.float64))
            bar.update()
    return {tokens.words[word]: int(cluster) for word, cluster in zip(words, clusters, strict=True)}


def _context_counts(
    ranks: Ints, sentence_offsets: Ints, word_count: int
) -> tuple[Ints, Ints, Floats]:
    """For each of the commonest words, its distinct neighbours and how often it has each."""
    rare, boundary, width = CONTEXT_WORDS, CONTEXT_WORDS + 1, CONTEXT_WORDS + 2
    filled = np.diff(sentence_offsets) > 0
    left, right = (np.roll(ranks.clip(max=rare), shift) for shift in (1, -1))
    left[sentence_offsets[:-1][filled]] = right[sentence_offsets[1:][filled] - 1] = boundary
    pairs = np.concatenate(
        [(ranks * 2 * width + side)[ranks < word_count] for side in (left, right + width)]
    )
    pairs, uses = np.unique(pairs, return_counts=True)
    words, contexts = np.divmod(pairs, 2 * width)
    return (
        offsets_from_lengths(np.bincount(words, minlength=word_count)),
        contexts,
        uses.astype(np.float32),
    )


@vector_kernel
def _exchange(
    offsets: Ints, contexts: Ints, uses: Floats, clusters: Ints, table: Floats, sizes: Floats
) -> None:
    """One round. The likelihood is the sum of n log n over the table, less that over the sizes."""
    gains = np.empty(table.shape[1], np.float32)
    for word in range(len(clusters)):
        start, end = offsets[word], offsets[word + 1]
        total = uses[start:end].sum()
        for k in range(start, end):
            table[contexts[k], clusters[word]] -= uses[k]
        sizes[clusters[word]] -= total
        gains[:] = 0
        for k in range(start, end):
            context, added = contexts[k], uses[k]
            for cluster in range(len(gains)):
                gains[cluster] += _growth(table[context, cluster], added)
        for cluster in range(len(gains)):
            gains[cluster] -= _growth(np.float32(sizes[cluster]), total)
        clusters[word] = best = gains.argmax()
        for k in range(start, end):
            table[contexts[k], best] += uses[k]
        sizes[best] += total


@scalar_helper
def _growth(count: np.float32, added: np.float32) -> np.float32:
    """(n + a) log (n + a) - n log n, in a form that does not cancel in float32."""
    ratio = added / max(count, np.float32(1))
    series = ratio * (np.float32(1) - np.float32(0.5) * ratio)
    return added * log(count + added) + count * (
        series if ratio < 0.01 else log(np.float32(1) + ratio)
    )
