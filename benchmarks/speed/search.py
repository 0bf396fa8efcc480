"""Nearest articles for news sentences: exact search against gensim's, and approximate search."""

import numpy as np
from gensim.similarities import MatrixSimilarity, SparseMatrixSimilarity
from scipy.sparse import csr_matrix, issparse

from benchmarks.support.common import parser, show, side_by_side, timed
from rescoring.arrays import blocks
from rescoring.storage.files import read_lines
from rescoring.text.tokens import Tokens
from wiki.topics.approximate import ApproximateSearch
from wiki.topics.search import Neighbours, search_dense
from wiki.topics.spaces import sentence_sized
from wikirescore import Index, Retrieval

QUERIES, N = 5000, 10


def ours(space, queries):
    found = Neighbours.none(queries.shape[0], N, 0)
    space.search(queries, found, exact=True)
    return found.similarities


def gensims(index, queries, size, own_top):
    """With its own num_best, or with numpy picking from all its similarities."""
    index.num_best = N if own_top else None
    parts = (
        index[csr_matrix(queries[rows]) if issparse(queries) else queries[rows]]
        for rows in blocks(queries.shape[0], size)
    )
    if own_top:
        return [found for part in parts for found in part]
    return np.vstack(
        [
            np.sort(np.take_along_axis(part, np.argpartition(part, -N)[:, -N:], 1))[:, ::-1]
            for part in parts
        ]
    )


def compare(name, space, queries):
    articles = space.article_vectors(np.arange(space.terms.article_count))
    index = (SparseMatrixSimilarity if issparse(articles) else MatrixSimilarity)(
        None, num_features=articles.shape[1], **({} if issparse(articles) else {"corpus_len": 0})
    )
    index.index, index.normalize = csr_matrix(articles) if issparse(articles) else articles, False
    error = abs(ours(space, queries) - gensims(index, queries, 250, False).clip(min=0)).max()
    runs = {
        (size, top): lambda s=size, t=top: gensims(index, queries, s, t)
        for size in (50, 250, 1000)
        for top in (False, True)
    }
    times = side_by_side(runs | {"ours": lambda: ours(space, queries)})
    best = min(runs, key=times.get)
    own_top = min(times[key] for key in runs if key[1])
    show(
        name,
        f"ours {times['ours']:.3f} s",
        f"gensim's num_best {own_top:.2f} s, {own_top / times['ours']:.1f}x",
        f"its best setting {best} {times[best]:.2f} s, {times[best] / times['ours']:.1f}x",
        f"within {error:.1e}",
    )


def approximate(space, queries, count):
    """Simulated articles: each is a real one, mixed with a little of two others."""
    rng, vectors = np.random.default_rng(0), np.zeros((count, queries.shape[1]), np.float32)
    for share in (1, 0.5, 0.3):
        for rows in blocks(count, 1 << 16):
            vectors[rows] += (
                share * space.vectors[rng.integers(len(space.vectors), size=rows.stop - rows.start)]
            )
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    trials = space.embed(sentence_sized(space.terms.article_counts(np.arange(len(space.vectors)))))
    building, search = timed(lambda: ApproximateSearch.build(vectors, trials))
    exact = Neighbours.none(len(queries), N, 0)
    exact_time = timed(lambda: search_dense(vectors, queries, exact))[0]
    seconds, recall = timed(lambda: search.recall(queries, exact))
    show(
        f"{count:,} simulated articles",
        f"built in {building:.0f} s",
        f"{search.cells.nprobe} of {search.cells.nlist} cells",
        f"recall@10 {recall:.3f}",
        f"{seconds:.1f} s, against {exact_time:.1f} s exactly",
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("index", type=Index, help="built from wiki/en-sample.xml.bz2")
    arguments.add_argument(
        "--articles", type=int, default=1_000_000, help="for the approximate search"
    )
    options = arguments.parse_args()
    sentences = Tokens.from_lines(read_lines(options.data / "fr-en-news/news.en.xz")[:QUERIES])
    for name in options.index.spaces:
        space = options.index.retriever(Retrieval(rank=name), "cpu").rank
        queries = space.embed(space.terms.vocabulary.counts(sentences))
        compare(name, space, queries)
        if name == "lsa" and options.articles:
            approximate(space, queries, options.articles)


if __name__ == "__main__":
    main()
