"""A sentence's nearest articles, and the topic vector that they give it."""

import numpy as np
from scipy.sparse import csr_array, issparse

from rescoring.arrays import Floats, Ints, blocks, group_ids, offsets_from_lengths
from rescoring.runtime.devices import check_device, torch_device, wants_gpu
from rescoring.runtime.progress import progress
from rescoring.storage.folders import digest
from rescoring.text.tokens import Tokens
from wiki.settings import Retrieval
from wiki.topics.search import Neighbours
from wiki.topics.spaces import Space, article_blocks

SENTENCE_BLOCK = 1 << 15


class Retriever:
    def __init__(self, rank: Space, vectors: Space, settings: Retrieval, device: str) -> None:
        self.rank, self.vectors, self.settings = rank, vectors, settings
        self.terms = rank.terms
        check_device(device)
        self.device = device
        self.dimensions: int = vectors.article_vectors(np.arange(1)).shape[1]

    @property
    def fingerprint(self) -> str:
        return digest([part.folder.fingerprint for part in (self.terms, self.rank, self.vectors)])

    def nearest(self, sentences: Tokens, groups: Ints | None = None) -> Neighbours:
        """With `groups` (offsets), each group of sentences is one, with its mean counts."""
        counts = self.terms.vocabulary.counts(sentences)
        if groups is not None:
            shares = 1 / np.diff(groups)[group_ids(groups)].astype(np.float32)
            shape = (len(groups) - 1, len(sentences))
            counts = csr_array((shares, np.arange(len(sentences)), groups), shape) @ counts
            counts.data = np.round(counts.data)  # keeps the terms that most of the group has
            counts.eliminate_zeros()
        found = Neighbours.none(
            counts.shape[0], self.settings.articles, self.settings.min_similarity
        )
        on_gpu = self._wants_gpu(counts.shape[0])
        with progress("finding articles", counts.shape[0], " sentences") as bar:
            for rows in blocks(counts.shape[0], SENTENCE_BLOCK):
                part = Neighbours(found.articles[rows], found.similarities[rows])
                self._search(self.rank.embed(counts[rows]), part, on_gpu)
                bar.update(len(part.articles))
        return found

    def _wants_gpu(self, queries: int) -> bool:
        """A GPU searches only exactly, so that topics do not differ by device."""
        if self.rank.is_approximate(self.settings.exact):
            return False
        vector = self.rank.article_vectors(np.arange(1))
        # The CPU visits only the articles that share a term with a sparse query.
        pair_cost = 0 if issparse(vector) else vector.size
        return wants_gpu(self.device, queries * self.terms.article_count * pair_cost)

    def _search(self, queries: Floats | csr_array, found: Neighbours, on_gpu: bool) -> None:
        if not on_gpu:
            self.rank.search(queries, found, self.settings.exact)
        else:
            from wiki.topics.torch_search import search_in_torch

            articles = map(self.rank.article_vectors, article_blocks(self.terms))
            search_in_torch(articles, queries, found, torch_device(self.device))

    def mean_vectors(self, articles: Ints) -> Floats:
        """The mean vector of each row's articles, or zero where it has none."""
        counts = (articles >= 0).sum(1)
        distinct, columns = np.unique(articles[articles >= 0], return_inverse=True)
        shares = 1 / np.repeat(counts, counts).astype(np.float32)
        means = csr_array(
            (shares, columns, offsets_from_lengths(counts)), (len(articles), len(distinct))
        )
        vectors = means @ self.vectors.article_vectors(distinct)
        return vectors.toarray() if issparse(vectors) else vectors

    def topic_vectors(self, sentences: Tokens) -> Floats:
        return self.mean_vectors(self.nearest(sentences).articles)

    def titles(self, articles: Ints) -> list[str]:
        return self.terms.titles.take(articles[articles >= 0]).to_pylist()
