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
from wiki.topics.spaces import TopicSpace, article_blocks

SENTENCE_BLOCK = 1 << 15


class Retriever:
    """Finds the articles nearest to sentences, and averages their vectors into topic vectors.

    Attributes:
        rank_space: The space in which articles are compared with a sentence.
        vector_space: The space whose article vectors are averaged.
        settings: How many articles to take, how near they must be, and whether to search exactly.
        device: Where exact search runs.
        terms: The terms that both spaces are made of.
        dimensions: The length of a topic vector.
    """

    def __init__(
        self, rank_space: TopicSpace, vector_space: TopicSpace, settings: Retrieval, device: str
    ) -> None:
        check_device(device)
        self.rank = rank_space
        self.vector_space = vector_space
        self.settings = settings
        self.device = device
        self.terms = rank_space.terms
        self.dimensions: int = vector_space.article_vectors(np.arange(1)).shape[1]

    @property
    def fingerprint(self) -> str:
        """A digest of the terms and both spaces, by which a model recognises its index."""
        parts = (self.terms, self.rank, self.vector_space)
        return digest([part.folder.fingerprint for part in parts])

    def nearest(self, sentences: Tokens, groups: Ints | None = None) -> Neighbours:
        """Find the nearest articles.

        Args:
            sentences: The tokenised sentences.
            groups: Offsets that divide the sentences into groups, such as n-best lists. Each group
                is then one query, with its sentences' mean term counts.

        Returns:
            A row of articles and their similarities for each sentence, or for each group.
        """
        counts = self.terms.vocabulary.counts(sentences)
        if groups is not None:
            counts = _mean_counts(counts, groups)
        query_count = counts.shape[0]
        neighbours = Neighbours.none(
            query_count, self.settings.articles, self.settings.min_similarity
        )
        on_gpu = self._wants_gpu(query_count)
        with progress("finding articles", query_count, " sentences") as bar:
            for rows in blocks(query_count, SENTENCE_BLOCK):
                block = Neighbours(neighbours.articles[rows], neighbours.similarities[rows])
                self._search(self.rank.embed(counts[rows]), block, on_gpu)
                bar.update(len(block.articles))
        return neighbours

    def mean_vectors(self, articles: Ints) -> Floats:
        """Return the mean vector of each row of `articles`, or zeros for a row that is all -1."""
        article_counts = (articles >= 0).sum(axis=1)
        distinct, columns = np.unique(articles[articles >= 0], return_inverse=True)
        weights = 1 / np.repeat(article_counts, article_counts).astype(np.float32)
        offsets = offsets_from_lengths(article_counts)
        averaging = csr_array((weights, columns, offsets), shape=(len(articles), len(distinct)))
        vectors = averaging @ self.vector_space.article_vectors(distinct)
        return vectors.toarray() if issparse(vectors) else vectors

    def topic_vectors(self, sentences: Tokens) -> Floats:
        """Return each sentence's topic vector: the mean vector of its nearest articles."""
        return self.mean_vectors(self.nearest(sentences).articles)

    def titles(self, articles: Ints) -> list[str]:
        """Return the titles of one row of `articles`, leaving out each -1."""
        return self.terms.titles.take(articles[articles >= 0]).to_pylist()

    def _wants_gpu(self, query_count: int) -> bool:
        # A GPU searches only exactly, so that topics do not differ by device.
        if self.rank.is_approximate(self.settings.exact):
            return False
        vector = self.rank.article_vectors(np.arange(1))
        # The CPU visits only the articles that share a term with a sparse query.
        pair_cost = 0 if issparse(vector) else vector.size
        return wants_gpu(self.device, query_count * self.terms.article_count * pair_cost)

    def _search(self, queries: Floats | csr_array, neighbours: Neighbours, on_gpu: bool) -> None:
        if on_gpu:
            from wiki.topics.torch_search import search_in_torch

            vector_blocks = map(self.rank.article_vectors, article_blocks(self.terms))
            search_in_torch(vector_blocks, queries, neighbours, torch_device(self.device))
        else:
            self.rank.search(queries, neighbours, self.settings.exact)


def _mean_counts(counts: csr_array, groups: Ints) -> csr_array:
    """Return each group's mean row, rounded, which keeps the terms that most of the group has."""
    row_count = counts.shape[0]
    weights = 1 / np.diff(groups)[group_ids(groups)].astype(np.float32)
    shape = (len(groups) - 1, row_count)
    averaging = csr_array((weights, np.arange(row_count), groups), shape=shape)
    means = averaging @ counts
    means.data = np.round(means.data)
    means.eliminate_zeros()
    return means
