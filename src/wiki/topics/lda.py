"""Latent Dirichlet allocation: gensim fits the topics, and inference needs only two arrays."""

import numpy as np
from scipy.sparse import csr_array

from rescoring.arrays import Floats, Ints, blocks
from rescoring.kernels.jit import scalar_helper, vector_kernel
from rescoring.runtime.progress import progress
from rescoring.runtime.threads import parallel_map

TOPICS = 100
UPDATES = 24  # at least; there are more if one pass over the articles needs them
ARTICLES_PER_UPDATE = 2_000
# Inference stops as gensim's does.
ITERATIONS = 50
TOLERANCE = 1e-3


def fit_lda(counts: csr_array) -> dict[str, Floats]:
    """Fit an LDA model to `counts`, which has a row of term counts for each article.

    Returns:
        `term_topics`, exp(E[log beta]) as (terms, topics), and the Dirichlet prior `alpha`.
    """
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    article_count, term_count = counts.shape
    id2word = {column: str(column) for column in range(term_count)}
    model = LdaModel(num_topics=TOPICS, id2word=id2word, random_state=0, eval_every=None)
    order = np.random.default_rng(0).permutation(article_count)
    batches = blocks(article_count, ARTICLES_PER_UPDATE)
    update_count = max(UPDATES, len(batches))
    with progress("fitting LDA", update_count, " updates") as bar:
        for update in range(update_count):
            rows = order[batches[update % len(batches)]]
            model.update(list(Sparse2Corpus(counts[rows], documents_columns=False)))
            bar.update()
    return {"term_topics": np.ascontiguousarray(model.expElogbeta.T), "alpha": model.alpha}


def infer_topic_weights(counts: csr_array, term_topics: Floats, alpha: Floats) -> Floats:
    """Infer the topics of texts.

    Args:
        counts: A row of term counts for each text.
        term_topics: The array of that name from `fit_lda`.
        alpha: The array of that name from `fit_lda`.

    Returns:
        How many of each text's words each topic accounts for, as (texts, topics).
    """
    offsets = counts.indptr.astype(np.int64)
    terms = counts.indices.astype(np.int64)
    weights = np.zeros((counts.shape[0], len(alpha)), np.float32)

    def infer(rows: slice) -> None:
        block_offsets = offsets[rows.start : rows.stop + 1]
        _infer(block_offsets, terms, counts.data, term_topics, alpha, weights[rows])

    for _ in parallel_map(infer, blocks(len(weights), 256)):
        pass
    return weights


@scalar_helper
def _exp_digamma(x: float) -> float:
    """Return exp(digamma(x)), by the asymptotic series at x + 6 and the recurrence back to x."""
    shifted = x + 6.0
    inverse_square = 1 / (shifted * shifted)
    correction = 0.5 / shifted + inverse_square * (
        1 / 12 - inverse_square * (1 / 120 - inverse_square / 252)
    )
    correction += 1 / x + 1 / (x + 1) + 1 / (x + 2) + 1 / (x + 3) + 1 / (x + 4) + 1 / (x + 5)
    return shifted * np.exp(-correction)


@vector_kernel
def _infer(
    offsets: Ints, terms: Ints, counts: Floats, term_topics: Floats, alpha: Floats, out: Floats
) -> None:
    """Variational inference (Hoffman et al. 2010). The start is even, not random as in gensim."""
    exp_log_theta = np.empty(len(alpha))
    term_sums = np.empty(len(alpha))
    for row in range(len(out)):
        gamma = np.ones(len(alpha))
        for _ in range(ITERATIONS):
            for topic in range(len(alpha)):
                exp_log_theta[topic] = _exp_digamma(gamma[topic])
                term_sums[topic] = 0
            for entry in range(offsets[row], offsets[row + 1]):
                term = terms[entry]
                phi_norm = 1e-100
                for topic in range(len(alpha)):
                    phi_norm += exp_log_theta[topic] * term_topics[term, topic]
                scale = counts[entry] / phi_norm
                for topic in range(len(alpha)):
                    term_sums[topic] += scale * term_topics[term, topic]
            change = 0.0
            for topic in range(len(alpha)):
                weight = exp_log_theta[topic] * term_sums[topic]
                change += abs(alpha[topic] + weight - gamma[topic])
                gamma[topic] = alpha[topic] + weight
                out[row, topic] = weight
            if change < TOLERANCE * len(alpha):
                break
