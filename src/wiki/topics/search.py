"""Exact search for the most similar articles, on the CPU. Equal scores go to the earlier one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from scipy.sparse import csr_array

from rescoring.arrays import Floats, Ints, blocks
from rescoring.kernels.jit import array_helper, kernel, vector_kernel
from rescoring.kernels.simd import PANEL, multiply, pack
from rescoring.runtime.threads import parallel_map, thread_count

ARTICLE_BLOCK = 1 << 16  # so that a posting's article fits 16 bits, and the sums fit the cache
DENSE_ROWS = 96  # articles in one matrix product
DENSE_QUERIES = 1280  # the most queries in one matrix product
STRIDE = 64  # sparse similarities that are compared with the threshold at once
UNIT = 32_000  # 1.0, in an int16


class Neighbours(NamedTuple):
    """The n nearest articles of each query, best first. A search fills both arrays in place.

    Attributes:
        articles: (queries, n) article numbers, with -1 where too few pass the threshold.
        similarities: (queries, n) cosine similarities, with the threshold where the article is -1.
    """

    articles: Ints
    similarities: Floats

    @classmethod
    def none(cls, query_count: int, n: int, min_similarity: float) -> "Neighbours":
        """Return room for `n` articles for each query, which must exceed `min_similarity`."""
        return cls(
            articles=np.full((query_count, n), -1, np.int32),
            similarities=np.full((query_count, n), min_similarity, np.float32),
        )


class Postings(NamedTuple):
    """An inverted index of TF-IDF weights, in blocks of ARTICLE_BLOCK articles.

    Each field is stored in a .npy file of its name.

    Attributes:
        starts: Term t's postings in block b are at starts[b, t]:starts[b, t + 1].
        articles: Each posting's article, counted from the start of its block.
        weights: Each posting's weight.
    """

    starts: Ints
    articles: Ints
    weights: Floats


def search_dense(vectors: Floats, queries: Floats, neighbours: Neighbours) -> None:
    """Fill `neighbours` with the `vectors` nearest to each query. All have length 1 or 0."""

    def search_block(rows: slice) -> None:
        query_panels = pack(_quantise(queries[rows]))
        _search_dense(
            vectors,
            queries[rows],
            query_panels,
            neighbours.articles[rows],
            neighbours.similarities[rows],
        )

    _search_in_threads(search_block, len(queries))


def search_sparse(
    postings: Postings, article_count: int, queries: csr_array, neighbours: Neighbours
) -> None:
    """Fill `neighbours` with each query's nearest of the `article_count` articles in `postings`."""
    offsets = queries.indptr.astype(np.int64)
    terms = queries.indices.astype(np.int64)

    def search_block(rows: slice) -> None:
        _search_sparse(
            posting_starts=postings.starts,
            posting_articles=postings.articles,
            posting_weights=postings.weights,
            article_count=article_count,
            query_offsets=offsets[rows.start : rows.stop + 1],
            query_terms=terms,
            query_weights=queries.data,
            articles=neighbours.articles[rows],
            similarities=neighbours.similarities[rows],
        )

    _search_in_threads(search_block, queries.shape[0])


def _search_in_threads(search_block: Callable[[slice], None], query_count: int) -> None:
    queries_per_thread = math.ceil(query_count / thread_count())
    block_size = min(DENSE_QUERIES, max(PANEL, queries_per_thread))
    for _ in parallel_map(search_block, blocks(query_count, block_size)):
        pass


@array_helper
def _insert(
    articles: Ints, similarities: Floats, query: int, article: int, similarity: np.float32
) -> None:
    """Put an article in its place among a query's neighbours, and drop the last of them."""
    place = similarities.shape[1] - 1
    while place and similarities[query, place - 1] < similarity:
        articles[query, place] = articles[query, place - 1]
        similarities[query, place] = similarities[query, place - 1]
        place -= 1
    articles[query, place] = article
    similarities[query, place] = similarity


@intrinsic
def _trailing_zeros(_: Any, integer_type: Any) -> Any:
    """In a kernel, return the position of an integer's lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero_is_undefined = ir.Constant(ir.IntType(1), 0)
        return builder.cttz(values[0], zero_is_undefined)

    return integer_type(integer_type), generate


@vector_kernel
def _quantise(vectors: Floats) -> Ints:
    """Round unit vectors to int16, and return each pair of those as one int32."""
    even_width = (vectors.shape[1] + 1) // 2 * 2
    rounded = np.zeros((len(vectors), even_width), np.int16)
    for row in range(len(vectors)):
        for j in range(vectors.shape[1]):
            rounded[row, j] = np.int32(np.rint(vectors[row, j] * np.float32(UNIT)))
    return rounded.view(np.int32)


@vector_kernel
def _search_dense(
    vectors: Floats, queries: Floats, query_panels: Ints, articles: Ints, similarities: Floats
) -> None:
    """Quantised products rule out nearly every article; only the rest get their real similarity.

    Rounding moves each vector by at most sqrt(dimensions) / 2 units, which bounds the error.
    """
    margin = 1.01 * np.sqrt(vectors.shape[1]) * UNIT
    products = np.empty((DENSE_ROWS, len(query_panels) * PANEL), np.int32)
    # What a quantised product must exceed. Nothing does for padding or for a query of zeros.
    thresholds = np.full(len(query_panels) * PANEL, np.iinfo(np.int32).max, np.int32)
    for query in range(len(similarities)):
        if queries[query].any():
            thresholds[query] = similarities[query, -1] * UNIT**2 - margin
    for first_article in range(0, len(vectors), DENSE_ROWS):
        block = vectors[first_article : first_article + DENSE_ROWS]
        multiply(_quantise(block), query_panels, products)
        for row in range(len(block)):
            for first_query in range(0, len(thresholds), PANEL):
                candidate_bits = np.int64(0)  # one for each query of the panel
                for j in range(PANEL):
                    column = np.uint64(first_query + j)  # unsigned, so that the loop vectorises
                    candidate_bits |= np.int64(products[row, column] > thresholds[column]) << j
                while candidate_bits:
                    query = first_query + _trailing_zeros(candidate_bits)
                    candidate_bits &= candidate_bits - 1  # clears the lowest bit
                    similarity = np.float32(0)
                    for j in range(block.shape[1]):
                        similarity += block[row, j] * queries[query, j]
                    if similarity > similarities[query, -1]:
                        _insert(articles, similarities, query, first_article + row, similarity)
                        thresholds[query] = similarities[query, -1] * UNIT**2 - margin


@kernel
def _search_sparse(
    posting_starts: Ints,
    posting_articles: Ints,
    posting_weights: Floats,
    article_count: int,
    query_offsets: Ints,
    query_terms: Ints,
    query_weights: Floats,
    articles: Ints,
    similarities: Floats,
) -> None:
    """Sum each query's postings into a similarity for every article of a block, and keep the best.

    Unsigned indices spare numba's test for negative ones.
    """
    sums = np.zeros(ARTICLE_BLOCK, np.float32)
    for block in range(len(posting_starts)):
        first_article = block * ARTICLE_BLOCK
        block_size = min(ARTICLE_BLOCK, article_count - first_article)
        for query in range(len(query_offsets) - 1):
            for entry in range(query_offsets[query], query_offsets[query + 1]):
                term = query_terms[entry]
                for position in range(posting_starts[block, term], posting_starts[block, term + 1]):
                    posting = np.uint64(position)
                    product = query_weights[entry] * posting_weights[posting]
                    sums[posting_articles[posting]] += product
            for start in range(0, block_size, STRIDE):
                threshold = similarities[query, -1]
                has_candidate = False
                for j in range(STRIDE):
                    has_candidate |= sums[np.uint64(start + j)] > threshold
                if has_candidate:
                    for i in range(start, start + STRIDE):
                        if sums[i] > similarities[query, -1]:
                            _insert(articles, similarities, query, first_article + i, sums[i])
                for j in range(STRIDE):
                    sums[np.uint64(start + j)] = 0
