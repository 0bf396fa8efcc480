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


def _padded(vectors: Floats) -> Floats:
    """faiss uses vector instructions only for a multiple of 16 dimensions."""
    return np.pad(vectors, ((0, 0), (0, -vectors.shape[1] % 16)))


class ApproximateSearch:
    """Searches the nearest cells' 8-bit vectors, then ranks the candidates by their exact ones."""

    def __init__(self, cells: faiss.IndexIVF, vectors: Floats) -> None:
        self.cells, self.vectors = cells, vectors

    @classmethod
    def build(cls, vectors: Floats, trial_queries: Floats) -> "ApproximateSearch":
        """Visits as many cells as the trial queries need to reach the target recall."""
        faiss.omp_set_num_threads(thread_count())
        count = max(1, min(int(2 * math.sqrt(len(vectors))), len(vectors) // 50))
        cells = faiss.index_factory(
            _padded(vectors[:1]).shape[1], f"IVF{count},SQ8", faiss.METRIC_INNER_PRODUCT
        )
        cells.cp.niter, cells.cp.spherical = 10, True
        cells.train(_padded(vectors[:: max(1, len(vectors) // (50 * count))]))
        for rows in blocks(len(vectors), 1 << 16):
            cells.add(_padded(vectors[rows]))
        search, exact = cls(cells, vectors), Neighbours.none(len(trial_queries), 10, 0)
        search_dense(vectors, trial_queries, exact)
        while cells.nprobe < count and search.recall(trial_queries, exact) < TARGET_RECALL:
            cells.nprobe = min(count, math.ceil(1.4 * cells.nprobe))
        return search

    def save(self, path: Path) -> None:
        faiss.write_index(self.cells, str(path))

    @classmethod
    def load(cls, path: Path, vectors: Floats) -> "ApproximateSearch":
        return cls(faiss.read_index(str(path)), vectors)

    def search(self, queries: Floats, found: Neighbours) -> None:
        faiss.omp_set_num_threads(thread_count())
        n = found.articles.shape[1]
        for rows in blocks(len(queries), max(1, 10_000 // n)):
            candidates = np.sort(
                self.cells.search(_padded(queries[rows]), CANDIDATES_PER_ARTICLE * n)[1]
            )
            scores = np.einsum("qcd,qd->qc", self.vectors[candidates], queries[rows])
            scores[candidates < 0] = -1
            order = np.argsort(-scores, axis=1, kind="stable")[:, :n]
            scores = np.take_along_axis(scores, order, 1)
            passed = scores > found.similarities[rows]
            found.articles[rows][passed] = np.take_along_axis(candidates, order, 1)[passed]
            found.similarities[rows][passed] = scores[passed]

    def recall(self, queries: Floats, exact: Neighbours) -> float:
        """The share of results as near as the exact n-th, so that equal vectors count as found."""
        found = Neighbours.none(len(queries), exact.articles.shape[1], 0)
        self.search(queries, found)
        hits = (found.articles >= 0) & (found.similarities >= exact.similarities[:, -1:] - 1e-6)
        return float(hits.sum() / max(1, (exact.articles >= 0).sum()))
