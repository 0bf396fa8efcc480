"""Latent Dirichlet allocation: gensim fits the topics, and inference needs only two arrays."""

import numpy as np
from scipy.sparse import csr_array

from rescoring.arrays import Floats, Ints, blocks
from rescoring.kernels.jit import scalar_helper, vector_kernel
from rescoring.runtime.progress import progress
from rescoring.runtime.threads import parallel_map

TOPICS = 100
UPDATES, ARTICLES_PER_UPDATE = 24, 2_000
ITERATIONS, TOLERANCE = 50, 1e-3  # gensim's own


def fit_lda(counts: csr_array) -> dict[str, Floats]:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    articles, terms = counts.shape
    names = {column: str(column) for column in range(terms)}
    model = LdaModel(None, TOPICS, names, random_state=0, eval_every=None)
    order = np.random.default_rng(0).permutation(articles)
    parts = blocks(articles, ARTICLES_PER_UPDATE)
    with progress("fitting LDA", max(UPDATES, len(parts)), " updates") as bar:
        for update in range(max(UPDATES, len(parts))):
            rows = order[parts[update % len(parts)]]
            model.update(list(Sparse2Corpus(counts[rows], documents_columns=False)))
            bar.update()
    return {"term_topics": np.ascontiguousarray(model.expElogbeta.T), "alpha": model.alpha}


def topic_weights(counts: csr_array, term_topics: Floats, alpha: Floats) -> Floats:
    """How many of each row's words each topic accounts for."""
    offsets, terms = counts.indptr.astype(np.int64), counts.indices.astype(np.int64)
    weights = np.zeros((counts.shape[0], len(alpha)), np.float32)

    def infer(rows: slice) -> None:
        part = offsets[rows.start : rows.stop + 1]
        _infer(part, terms, counts.data, term_topics, alpha, weights[rows])

    list(parallel_map(infer, blocks(len(weights), 256)))
    return weights


@scalar_helper
def _exp_digamma(x: float) -> float:
    shifted = x + 6.0
    square = 1 / (shifted * shifted)
    rest = 0.5 / shifted + square * (1 / 12 - square * (1 / 120 - square / 252))
    rest += 1 / x + 1 / (x + 1) + 1 / (x + 2) + 1 / (x + 3) + 1 / (x + 4) + 1 / (x + 5)
    return shifted * np.exp(-rest)


@vector_kernel
def _infer(
    offsets: Ints, terms: Ints, counts: Floats, term_topics: Floats, alpha: Floats, out: Floats
) -> None:
    """Variational inference (Hoffman et al. 2010). The start is even, not random as in gensim."""
    shares, sums = np.empty(len(alpha)), np.empty(len(alpha))
    for row in range(len(out)):
        gamma = np.ones(len(alpha))
        for _ in range(ITERATIONS):
            for topic in range(len(alpha)):
                shares[topic], sums[topic] = _exp_digamma(gamma[topic]), 0
            for k in range(offsets[row], offsets[row + 1]):
                term, total = terms[k], 1e-100
                for topic in range(len(alpha)):
                    total += shares[topic] * term_topics[term, topic]
                scale = counts[k] / total
                for topic in range(len(alpha)):
                    sums[topic] += scale * term_topics[term, topic]
            change = 0.0
            for topic in range(len(alpha)):
                weight = shares[topic] * sums[topic]
                change += abs(alpha[topic] + weight - gamma[topic])
                gamma[topic], out[row, topic] = alpha[topic] + weight, weight
            if change < TOLERANCE * len(alpha):
                break
