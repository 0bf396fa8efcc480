"""Exact search for the most similar articles, on the CPU. Equal scores go to the earlier one."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import csr_array

from rescoring.arrays import Floats, Ints, blocks
from rescoring.kernels.jit import array_helper, kernel, vector_kernel
from rescoring.kernels.simd import PANEL, multiply, pack
from rescoring.runtime.threads import parallel_map, thread_count

ARTICLE_BLOCK = 1 << 16  # so that a posting's article fits 16 bits, and the sums fit the cache
DENSE_ROWS, DENSE_QUERIES = 96, 1280
STRIDE = 64
UNIT = 32_000  # 1.0, in an int16


class Neighbours(NamedTuple):
    """(sentences, n), best first. Where too few pass the threshold, the article is -1."""

    articles: Ints
    similarities: Floats

    @classmethod
    def none(cls, sentences: int, n: int, threshold: float) -> "Neighbours":
        return cls(
            np.full((sentences, n), -1, np.int32), np.full((sentences, n), threshold, np.float32)
        )


class Postings(NamedTuple):
    """Term t's articles in block b are at starts[b, t]:starts[b, t + 1]."""

    starts: Ints
    articles: Ints
    weights: Floats


def _query_blocks(count: int) -> list[slice]:
    return blocks(count, min(DENSE_QUERIES, max(PANEL, -(-count // thread_count()))))


def search_dense(vectors: Floats, queries: Floats, found: Neighbours) -> None:
    def search(rows: slice) -> None:
        _search_dense(
            vectors,
            queries[rows],
            pack(_rounded(queries[rows])),
            found.articles[rows],
            found.similarities[rows],
        )

    list(parallel_map(search, _query_blocks(len(queries))))


def search_sparse(postings: Postings, count: int, queries: csr_array, found: Neighbours) -> None:
    offsets, terms = queries.indptr.astype(np.int64), queries.indices.astype(np.int64)

    def search(rows: slice) -> None:
        part = (offsets[rows.start : rows.stop + 1], terms, queries.data)
        _search_sparse(*postings, count, *part, found.articles[rows], found.similarities[rows])

    list(parallel_map(search, _query_blocks(queries.shape[0])))


@array_helper
def _insert(articles: Ints, scores: Floats, query: int, article: int, score: np.float32) -> None:
    place = scores.shape[1] - 1
    while place and scores[query, place - 1] < score:
        articles[query, place] = articles[query, place - 1]
        scores[query, place] = scores[query, place - 1]
        place -= 1
    articles[query, place], scores[query, place] = article, score


@vector_kernel
def _rounded(vectors: Floats) -> Ints:
    """Unit vectors as pairs of int16."""
    rounded = np.zeros((len(vectors), (vectors.shape[1] + 1) // 2 * 2), np.int16)
    for row in range(len(vectors)):
        for j in range(vectors.shape[1]):
            rounded[row, j] = np.int32(np.rint(vectors[row, j] * np.float32(UNIT)))
    return rounded.view(np.int32)


@vector_kernel
def _search_dense(
    vectors: Floats, queries: Floats, panels: Ints, articles: Ints, scores: Floats
) -> None:
    """Rounded products rule out nearly every article; only the rest get their real similarity.

    Rounding moves each vector by at most sqrt(dimensions) / 2 units, which bounds the error.
    """
    margin = 1.01 * np.sqrt(vectors.shape[1]) * UNIT
    block = np.empty((DENSE_ROWS, len(panels) * PANEL), np.int32)
    bars = np.full(len(panels) * PANEL, np.iinfo(np.int32).max, np.int32)
    for query in range(len(scores)):
        if queries[query].any():
            bars[query] = scores[query, -1] * UNIT**2 - margin
    for first in range(0, len(vectors), DENSE_ROWS):
        rows = vectors[first : first + DENSE_ROWS]
        multiply(_rounded(rows), panels, block)
        for i in range(len(rows)):
            for start in range(0, len(bars), PANEL):
                passed = np.int64(0)
                for j in range(PANEL):
                    passed |= (
                        np.int64(block[i, np.uint64(start + j)] > bars[np.uint64(start + j)]) << j
                    )
                while passed:
                    query = start + trailing_zeros(passed)
                    passed &= passed - 1
                    similarity = np.float32(0)
                    for j in range(rows.shape[1]):
                        similarity += rows[i, j] * queries[query, j]
                    if similarity > scores[query, -1]:
                        _insert(articles, scores, query, first + i, similarity)
                        bars[query] = scores[query, -1] * UNIT**2 - margin


@kernel
def _search_sparse(
    starts: Ints,
    posted_articles: Ints,
    posted_weights: Floats,
    count: int,
    offsets: Ints,
    terms: Ints,
    weights: Floats,
    articles: Ints,
    scores: Floats,
) -> None:
    sums = np.zeros(ARTICLE_BLOCK, np.float32)
    for block in range(len(starts)):
        first = block * ARTICLE_BLOCK
        for query in range(len(offsets) - 1):
            for k in range(offsets[query], offsets[query + 1]):
                for posting in range(starts[block, terms[k]], starts[block, terms[k] + 1]):
                    p = np.uint64(posting)
                    sums[posted_articles[p]] += weights[k] * posted_weights[p]
            for start in range(0, min(ARTICLE_BLOCK, count - first), STRIDE):
                worst, better = scores[query, -1], False
                for j in range(STRIDE):
                    better |= sums[np.uint64(start + j)] > worst
                for i in range(start, start + STRIDE * better):
                    if sums[i] > scores[query, -1]:
                        _insert(articles, scores, query, first + i, sums[i])
                for j in range(STRIDE):
                    sums[np.uint64(start + j)] = 0
