"""The three spaces of article vectors. Every vector has unit length, or is zero."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.sparse import csr_array

from rescoring.arrays import Floats, Ints, blocks
from rescoring.runtime.progress import progress
from rescoring.storage.folders import StoredFolder
from rescoring.storage.npy import append_rows, load_mapped
from wiki.index import PARTS
from wiki.topics.lda import fit_lda, infer_topic_weights
from wiki.topics.search import ARTICLE_BLOCK, Neighbours, Postings, search_dense, search_sparse
from wiki.topics.terms import Terms

if TYPE_CHECKING:
    from wiki.topics.approximate import ApproximateSearch

SPACE = PARTS["lsa"]  # all three spaces are of one kind
LSA_DIMENSIONS = 300
FITTED_ARTICLES = 100_000  # the most articles that a model is fitted on
APPROXIMATE_FROM = 1_000_000  # articles
CELLS = "cells.faiss"


def article_blocks(terms: Terms) -> list[Ints]:
    """Return the numbers of all the articles of `terms`, in blocks of ARTICLE_BLOCK."""
    return [np.arange(rows.start, rows.stop) for rows in blocks(terms.article_count, ARTICLE_BLOCK)]


class TopicSpace(ABC):
    """A vector for every article, as stored in the folder `path`, and a search among them.

    Attributes:
        folder: The stored folder.
        terms: The term counts that the vectors were made from.
    """

    def __init__(self, path: Path, terms: Terms) -> None:
        self.folder = StoredFolder(path, SPACE)
        self.terms = terms

    @classmethod
    @abstractmethod
    def build(cls, terms: Terms, folder: Path) -> None:
        """Make the space from the articles' `terms`, and write its files into `folder`."""

    @abstractmethod
    def embed(self, counts: csr_array) -> Floats | csr_array:
        """Return the vectors of new texts, given a row of term counts for each."""

    @abstractmethod
    def article_vectors(self, rows: Ints) -> Floats | csr_array:
        """Return the vectors of the articles whose numbers are in `rows`."""

    @abstractmethod
    def search(self, queries: Floats | csr_array, neighbours: Neighbours, exact: bool) -> None:
        """Fill `neighbours` with each query's nearest articles. `exact` rules out faiss."""

    def is_approximate(self, exact: bool) -> bool:
        """Return whether a search with this value of `exact` goes through faiss."""
        return CELLS in self.folder.manifest.files and not exact


class TfidfSpace(TopicSpace):
    """Sparse TF-IDF vectors, searched through an inverted index."""

    @classmethod
    def build(cls, terms: Terms, folder: Path) -> None:
        """Write the inverted index of the articles' `terms` into `folder`."""
        with (
            append_rows(folder / "starts.npy", np.int64, len(terms.idf) + 1) as add_starts,
            append_rows(folder / "articles.npy", np.uint16) as add_articles,
            append_rows(folder / "weights.npy", np.float32) as add_weights,
            progress("TF-IDF", terms.article_count, " articles") as bar,
        ):
            for rows in article_blocks(terms):
                by_term = terms.tfidf(terms.article_counts(rows)).tocsc()
                add_starts([by_term.indptr.astype(np.int64) + terms.offsets[rows[0]]])
                add_articles(by_term.indices)
                add_weights(by_term.data)
                bar.update(len(rows))

    @cached_property
    def postings(self) -> Postings:
        """The inverted index, mapped from disk."""
        return Postings(
            starts=load_mapped(self.folder.file("starts.npy")),
            articles=load_mapped(self.folder.file("articles.npy")),
            weights=load_mapped(self.folder.file("weights.npy")),
        )

    def embed(self, counts: csr_array) -> csr_array:
        """Return the TF-IDF vector of each row of term counts."""
        return self.terms.tfidf(counts)

    def article_vectors(self, rows: Ints) -> csr_array:
        """Return the vectors of the articles in `rows`, computed from their term counts."""
        return self.embed(self.terms.article_counts(rows))

    def search(self, queries: csr_array, neighbours: Neighbours, exact: bool) -> None:
        """Fill `neighbours` with each query's nearest articles. This search is always exact."""
        search_sparse(self.postings, self.terms.article_count, queries, neighbours)


class DenseSpace(TopicSpace):
    """A model fitted on a sample of the articles, and all their vectors, mapped from disk.

    Attributes:
        display_name: What the progress bar calls the space.
    """

    display_name: ClassVar[str]

    @staticmethod
    @abstractmethod
    def fit(terms: Terms, counts: csr_array) -> dict[str, Floats]:
        """Fit a model to some articles' `counts` of `terms`, and return its arrays by name."""

    @staticmethod
    @abstractmethod
    def project(terms: Terms, counts: csr_array, model: dict[str, Floats]) -> Floats:
        """Return the vector that `model` gives each row of `counts` of `terms`, at any length."""

    @classmethod
    def build(cls, terms: Terms, folder: Path) -> None:
        """Fit the model to the articles' `terms`, and write it and their vectors into `folder`.

        A large index also gets an approximate search.
        """
        stride = math.ceil(terms.article_count / FITTED_ARTICLES)
        sample_counts = terms.article_counts(np.arange(0, terms.article_count, stride))
        model = cls.fit(terms, sample_counts)
        for name, array in model.items():
            np.save(folder / f"model.{name}.npy", array)

        def embed(counts: csr_array) -> Floats:
            return _normalise_rows(cls.project(terms, counts, model))

        trial_queries = embed(sentence_sized(sample_counts))
        dimensions = trial_queries.shape[1]
        with (
            append_rows(folder / "vectors.npy", np.float32, dimensions) as add_vectors,
            progress(cls.display_name, terms.article_count, " articles") as bar,
        ):
            for rows in article_blocks(terms):
                add_vectors(embed(terms.article_counts(rows)))
                bar.update(len(rows))
        if terms.article_count >= APPROXIMATE_FROM:
            from wiki.topics.approximate import ApproximateSearch

            search = ApproximateSearch.build(load_mapped(folder / "vectors.npy"), trial_queries)
            search.save(folder / CELLS)

    @cached_property
    def model(self) -> dict[str, Floats]:
        """The arrays that `fit` returned, from the files model.NAME.npy."""
        arrays = {}
        for file_name in self.folder.manifest.files:
            if file_name.startswith("model."):
                name = file_name.split(".")[1]
                arrays[name] = np.load(self.folder.file(file_name))
        return arrays

    @cached_property
    def vectors(self) -> Floats:
        """All articles' vectors, mapped from disk."""
        return load_mapped(self.folder.file("vectors.npy"))

    @cached_property
    def approximate(self) -> "ApproximateSearch":
        """The approximate search, which only a large index has."""
        from wiki.topics.approximate import ApproximateSearch

        return ApproximateSearch.load(self.folder.file(CELLS), self.vectors)

    def embed(self, counts: csr_array) -> Floats:
        """Return the unit vector that the model gives each row of term counts."""
        return _normalise_rows(self.project(self.terms, counts, self.model))

    def article_vectors(self, rows: Ints) -> Floats:
        """Return the stored vectors of the articles in `rows`."""
        return self.vectors[rows]

    def search(self, queries: Floats, neighbours: Neighbours, exact: bool) -> None:
        """Fill `neighbours` with each query's nearest articles. `exact` rules out faiss."""
        if self.is_approximate(exact):
            self.approximate.search(queries, neighbours)
        else:
            search_dense(self.vectors, queries, neighbours)


class LsaSpace(DenseSpace):
    """Latent semantic analysis: a truncated SVD of the TF-IDF vectors."""

    display_name = "LSA"

    @staticmethod
    def fit(terms: Terms, counts: csr_array) -> dict[str, Floats]:
        """Return the singular vectors of the TF-IDF of `counts` as `axes`, (terms, dimensions)."""
        from sklearn.utils.extmath import randomized_svd

        rank = min(LSA_DIMENSIONS, *counts.shape)
        _, singular_values, axes = randomized_svd(
            terms.tfidf(counts), rank, n_iter=4, random_state=0
        )
        # Axes beyond the matrix's rank are noise, and would dilute every sentence's similarity.
        is_significant = singular_values > 1e-4 * singular_values[0]
        return {"axes": np.ascontiguousarray(axes[is_significant].T, np.float32)}

    @staticmethod
    def project(terms: Terms, counts: csr_array, model: dict[str, Floats]) -> Floats:
        """Return the TF-IDF vector of each row of `counts`, projected onto the model's axes."""
        return terms.tfidf(counts) @ model["axes"]


class LdaSpace(DenseSpace):
    """Latent Dirichlet allocation: a vector holds a text's weight for each topic."""

    display_name = "LDA"

    @staticmethod
    def fit(terms: Terms, counts: csr_array) -> dict[str, Floats]:
        """Return the arrays of an LDA model that is fitted to the raw `counts`."""
        return fit_lda(counts)

    @staticmethod
    def project(terms: Terms, counts: csr_array, model: dict[str, Floats]) -> Floats:
        """Return the topic weights that `model` infers for each row of `counts`."""
        return infer_topic_weights(counts, model["term_topics"], model["alpha"])


SPACE_TYPES: dict[str, type[TopicSpace]] = {"tfidf": TfidfSpace, "lsa": LsaSpace, "lda": LdaSpace}


def _normalise_rows(vectors: Floats) -> Floats:
    """Scale each row to unit length in place, and return the array. A row of zeros stays so."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= norms.clip(min=1e-12)[:, None]
    return vectors


def sentence_sized(counts: csr_array) -> csr_array:
    """Return about ten terms from each of some rows of `counts`, as stand-ins for sentences."""
    stride = max(1, counts.shape[0] // 1000)
    sample = counts[::stride].copy()
    row_lengths = np.diff(sample.indptr)
    draws = np.random.default_rng(0).random(sample.nnz)
    is_kept = draws * np.repeat(row_lengths, row_lengths) < 10
    sample.data = is_kept.astype(np.float32)
    sample.eliminate_zeros()
    return sample
