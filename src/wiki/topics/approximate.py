"""Approximate search among millions of dense vectors, with faiss."""

import math
from pathlib import Path

import faiss
import numpy as np

from rescoring.arrays import Floats, blocks
from rescoring.runtime.threads import thread_count
from wiki.topics.search import Neighbours, search_dense

TARGET_RECALL = 0.975
CANDIDATES_PER_ARTICLE = 3
TRIAL_NEIGHBOURS = 10  # the n at which recall is measured
MIN_VECTORS_PER_CELL = 50


def _pad(vectors: Floats) -> Floats:
    """Pad with zeros: faiss uses vector instructions only for a multiple of 16 dimensions."""
    return np.pad(vectors, ((0, 0), (0, -vectors.shape[1] % 16)))


class ApproximateSearch:
    """Searches the nearest cells' 8-bit vectors, then ranks the candidates by their exact ones.

    Attributes:
        cells: faiss's inverted file (IVF) of quantised article vectors.
        vectors: The exact article vectors.
    """

    def __init__(self, cells: faiss.IndexIVF, vectors: Floats) -> None:
        self.cells = cells
        self.vectors = vectors

    @classmethod
    def build(cls, vectors: Floats, trial_queries: Floats) -> "ApproximateSearch":
        """Return a search over `vectors`.

        It visits as many cells as `trial_queries` need to reach the target recall.
        """
        faiss.omp_set_num_threads(thread_count())
        cell_count = min(int(2 * math.sqrt(len(vectors))), len(vectors) // MIN_VECTORS_PER_CELL)
        cell_count = max(1, cell_count)
        dimensions = _pad(vectors[:1]).shape[1]
        cells = faiss.index_factory(dimensions, f"IVF{cell_count},SQ8", faiss.METRIC_INNER_PRODUCT)
        cells.cp.niter = 10
        cells.cp.spherical = True
        stride = max(1, len(vectors) // (MIN_VECTORS_PER_CELL * cell_count))
        cells.train(_pad(vectors[::stride]))
        for rows in blocks(len(vectors), 1 << 16):
            cells.add(_pad(vectors[rows]))

        search = cls(cells, vectors)
        exact = Neighbours.none(len(trial_queries), TRIAL_NEIGHBOURS, min_similarity=0)
        search_dense(vectors, trial_queries, exact)
        while cells.nprobe < cell_count and search.recall(trial_queries, exact) < TARGET_RECALL:
            cells.nprobe = min(cell_count, math.ceil(1.4 * cells.nprobe))
        return search

    def save(self, path: Path) -> None:
        """Write the cells, but not the exact vectors, to the file `path`."""
        faiss.write_index(self.cells, str(path))

    @classmethod
    def load(cls, path: Path, vectors: Floats) -> "ApproximateSearch":
        """Return the search that `save` wrote to `path`, over the same exact `vectors`."""
        return cls(faiss.read_index(str(path)), vectors)

    def search(self, queries: Floats, neighbours: Neighbours) -> None:
        """Fill the empty `neighbours` with each query's nearest articles."""
        faiss.omp_set_num_threads(thread_count())
        n = neighbours.articles.shape[1]
        for rows in blocks(len(queries), max(1, 10_000 // n)):
            _, candidates = self.cells.search(_pad(queries[rows]), CANDIDATES_PER_ARTICLE * n)
            candidates.sort()  # so that equal similarities go to the earlier article
            similarities = np.einsum("qcd,qd->qc", self.vectors[candidates], queries[rows])
            similarities[candidates < 0] = -1
            best = np.argsort(-similarities, axis=1, kind="stable")[:, :n]
            articles = np.take_along_axis(candidates, best, axis=1)
            similarities = np.take_along_axis(similarities, best, axis=1)
            above_threshold = similarities > neighbours.similarities[rows]
            neighbours.articles[rows][above_threshold] = articles[above_threshold]
            neighbours.similarities[rows][above_threshold] = similarities[above_threshold]

    def recall(self, queries: Floats, exact: Neighbours) -> float:
        """Return the recall of this search for `queries`, against their `exact` neighbours.

        A result is a hit if it is as near as the exact n-th, so that equal vectors count alike.
        """
        approximate = Neighbours.none(len(queries), exact.articles.shape[1], min_similarity=0)
        self.search(queries, approximate)
        is_near_enough = approximate.similarities >= exact.similarities[:, -1:] - 1e-6
        hits = (approximate.articles >= 0) & is_near_enough
        return float(hits.sum() / max(1, (exact.articles >= 0).sum()))
