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
MAX_WORDS = 50_000
ROUNDS = 5

# A context is a neighbour on one side: a frequent word, any rare word, or the sentence boundary.
# The left contexts are numbered first, and then the right ones.
CONTEXT_WORDS = 5_000
RARE_CONTEXT = CONTEXT_WORDS
BOUNDARY_CONTEXT = CONTEXT_WORDS + 1
CONTEXTS_PER_SIDE = CONTEXT_WORDS + 2
CONTEXT_COUNT = 2 * CONTEXTS_PER_SIDE


def cluster_words(tokens: Tokens, cluster_count: int) -> dict[str, int]:
    """Group the frequent words of `tokens` into `cluster_count` clusters.

    Returns the cluster of each word. Words that are too rare to cluster are left out.
    """
    word_counts = tokens.word_counts()
    by_frequency = np.argsort(-word_counts, kind="stable")
    vocabulary_size = min(MAX_WORDS, int((word_counts >= MIN_COUNT).sum()))
    ranks = np.argsort(by_frequency)[tokens.ids]
    offsets, contexts, counts = _count_contexts(ranks, tokens.offsets, vocabulary_size)

    clusters = np.arange(vocabulary_size) % cluster_count
    joint_counts = np.zeros((CONTEXT_COUNT, cluster_count), np.float32)
    np.add.at(joint_counts, (contexts, np.repeat(clusters, np.diff(offsets))), counts)
    with progress(f"{cluster_count} clusters", ROUNDS, " rounds") as bar:
        for _ in range(ROUNDS):
            cluster_totals = joint_counts.sum(0, np.float64)
            _exchange(offsets, contexts, counts, clusters, joint_counts, cluster_totals)
            bar.update()

    words = [tokens.words[word_id] for word_id in by_frequency[:vocabulary_size]]
    return dict(zip(words, clusters.tolist(), strict=True))


def _count_contexts(
    ranks: Ints, sentence_offsets: Ints, vocabulary_size: int
) -> tuple[Ints, Ints, Floats]:
    """Count the contexts of the most frequent words, in a text given as frequency ranks.

    Returns a (words, contexts) matrix in CSR form: the row offsets, the contexts and the counts.
    """
    left = np.roll(ranks.clip(max=RARE_CONTEXT), 1)
    right = np.roll(ranks.clip(max=RARE_CONTEXT), -1)
    is_nonempty = np.diff(sentence_offsets) > 0
    left[sentence_offsets[:-1][is_nonempty]] = BOUNDARY_CONTEXT
    right[sentence_offsets[1:][is_nonempty] - 1] = BOUNDARY_CONTEXT
    right += CONTEXTS_PER_SIDE

    def word_context_keys(neighbours: Ints) -> Ints:
        return (ranks * CONTEXT_COUNT + neighbours)[ranks < vocabulary_size]

    keys = np.concatenate([word_context_keys(left), word_context_keys(right)])
    keys, counts = np.unique(keys, return_counts=True)
    words, contexts = np.divmod(keys, CONTEXT_COUNT)
    offsets = offsets_from_lengths(np.bincount(words, minlength=vocabulary_size))
    return offsets, contexts, counts.astype(np.float32)


@vector_kernel
def _exchange(
    offsets: Ints,
    contexts: Ints,
    counts: Floats,
    clusters: Ints,
    joint_counts: Floats,
    cluster_totals: Floats,
) -> None:
    """Move each word once to its best cluster, updating the last three arguments in place.

    The log-likelihood is the sum of n log n over `joint_counts`, less that over `cluster_totals`.
    """
    likelihood_deltas = np.empty(joint_counts.shape[1], np.float32)
    for word in range(len(clusters)):
        start = offsets[word]
        end = offsets[word + 1]
        word_total = counts[start:end].sum()

        # Take the word out of its cluster.
        for k in range(start, end):
            joint_counts[contexts[k], clusters[word]] -= counts[k]
        cluster_totals[clusters[word]] -= word_total

        # Try it in every cluster.
        likelihood_deltas[:] = 0
        for k in range(start, end):
            context = contexts[k]
            added = counts[k]
            for cluster in range(len(likelihood_deltas)):
                likelihood_deltas[cluster] += _xlogx_delta(joint_counts[context, cluster], added)
        for cluster in range(len(likelihood_deltas)):
            cluster_total = np.float32(cluster_totals[cluster])
            likelihood_deltas[cluster] -= _xlogx_delta(cluster_total, word_total)

        # Put it into the best.
        best = likelihood_deltas.argmax()
        clusters[word] = best
        for k in range(start, end):
            joint_counts[contexts[k], best] += counts[k]
        cluster_totals[best] += word_total


@scalar_helper
def _xlogx_delta(count: np.float32, added: np.float32) -> np.float32:
    """Return (n + a) log (n + a) - n log n, in a form that does not cancel in float32."""
    ratio = added / max(count, np.float32(1))
    log1p_series = ratio * (np.float32(1) - np.float32(0.5) * ratio)
    return added * log(count + added) + count * (
        log1p_series if ratio < 0.01 else log(np.float32(1) + ratio)
    )
