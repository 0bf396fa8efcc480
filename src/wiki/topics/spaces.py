"""The three spaces of article vectors. Every vector has unit length, or is zero."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from rescoring.arrays import Floats, Ints, blocks
from rescoring.runtime.progress import progress
from rescoring.storage.folders import StoredFolder
from rescoring.storage.npy import append_rows, load_mapped
from wiki.index import PARTS
from wiki.topics.lda import fit_lda, topic_weights
from wiki.topics.search import ARTICLE_BLOCK, Neighbours, Postings, search_dense, search_sparse
from wiki.topics.terms import Terms

if TYPE_CHECKING:
    from wiki.topics.approximate import ApproximateSearch

SPACE = PARTS["lsa"]  # all three spaces are of one kind
LSA_DIMENSIONS = 300
FITTED_ARTICLES = 100_000
APPROXIMATE_FROM = 1_000_000  # articles
CELLS = "cells.faiss"


def article_blocks(terms: Terms) -> list[Ints]:
    return [np.arange(b.start, b.stop) for b in blocks(terms.article_count, ARTICLE_BLOCK)]


class Space(ABC):
    def __init__(self, path: Path, terms: Terms) -> None:
        self.folder, self.terms = StoredFolder(path, SPACE), terms

    @classmethod
    @abstractmethod
    def build(cls, terms: Terms, folder: Path) -> None: ...

    @abstractmethod
    def embed(self, counts: csr_array) -> Floats | csr_array:
        """The vectors of new texts."""

    @abstractmethod
    def article_vectors(self, rows: Ints) -> Floats | csr_array: ...

    @abstractmethod
    def search(self, queries: Floats | csr_array, found: Neighbours, exact: bool) -> None: ...

    def is_approximate(self, exact: bool) -> bool:
        """Whether search goes through faiss."""
        return CELLS in self.folder.manifest.files and not exact


class Tfidf(Space):
    @classmethod
    def build(cls, terms: Terms, folder: Path) -> None:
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
        return Postings(
            *(load_mapped(self.folder.file(f"{name}.npy")) for name in Postings._fields)
        )

    def embed(self, counts: csr_array) -> csr_array:
        return self.terms.tfidf(counts)

    def article_vectors(self, rows: Ints) -> csr_array:
        return self.embed(self.terms.article_counts(rows))

    def search(self, queries: csr_array, found: Neighbours, exact: bool) -> None:
        search_sparse(self.postings, self.terms.article_count, queries, found)


class DenseSpace(Space):
    """A model fitted on a sample of the articles, and all their vectors, mapped from disk."""

    @staticmethod
    @abstractmethod
    def fit(terms: Terms, counts: csr_array) -> dict[str, Floats]: ...

    @staticmethod
    @abstractmethod
    def project(terms: Terms, counts: csr_array, model: dict[str, Floats]) -> Floats: ...

    @classmethod
    def build(cls, terms: Terms, folder: Path) -> None:
        sample = np.arange(0, terms.article_count, -(-terms.article_count // FITTED_ARTICLES))
        sample_counts = terms.article_counts(sample)
        model = cls.fit(terms, sample_counts)
        for name, array in model.items():
            np.save(folder / f"model.{name}.npy", array)
        trials = _unit(cls.project(terms, sentence_sized(sample_counts), model))
        with (
            append_rows(folder / "vectors.npy", np.float32, trials.shape[1]) as add_vectors,
            progress(cls.__name__.upper(), terms.article_count, " articles") as bar,
        ):
            for rows in article_blocks(terms):
                add_vectors(_unit(cls.project(terms, terms.article_counts(rows), model)))
                bar.update(len(rows))
        if terms.article_count >= APPROXIMATE_FROM:
            from wiki.topics.approximate import ApproximateSearch

            ApproximateSearch.build(load_mapped(folder / "vectors.npy"), trials).save(
                folder / CELLS
            )

    @cached_property
    def model(self) -> dict[str, Floats]:
        names = [name for name in self.folder.manifest.files if name.startswith("model.")]
        return {name.split(".")[1]: np.load(self.folder.file(name)) for name in names}

    @cached_property
    def vectors(self) -> Floats:
        return load_mapped(self.folder.file("vectors.npy"))

    @cached_property
    def approximate(self) -> "ApproximateSearch":
        from wiki.topics.approximate import ApproximateSearch

        return ApproximateSearch.load(self.folder.file(CELLS), self.vectors)

    def embed(self, counts: csr_array) -> Floats:
        return _unit(self.project(self.terms, counts, self.model))

    def article_vectors(self, rows: Ints) -> Floats:
        return self.vectors[rows]

    def search(self, queries: Floats, found: Neighbours, exact: bool) -> None:
        if self.is_approximate(exact):
            self.approximate.search(queries, found)
        else:
            search_dense(self.vectors, queries, found)


class Lsa(DenseSpace):
    @staticmethod
    def fit(terms: Terms, counts: csr_array) -> dict[str, Floats]:
        from sklearn.utils.extmath import randomized_svd

        rank = min(LSA_DIMENSIONS, *counts.shape)
        _, strengths, axes = randomized_svd(terms.tfidf(counts), rank, n_iter=4, random_state=0)
        # Axes beyond the matrix's rank are noise, and would dilute every sentence's similarity.
        return {"axes": np.ascontiguousarray(axes[strengths > 1e-4 * strengths[0]].T, np.float32)}

    @staticmethod
    def project(terms: Terms, counts: csr_array, model: dict[str, Floats]) -> Floats:
        return terms.tfidf(counts) @ model["axes"]


class Lda(DenseSpace):
    @staticmethod
    def fit(terms: Terms, counts: csr_array) -> dict[str, Floats]:
        return fit_lda(counts)

    @staticmethod
    def project(terms: Terms, counts: csr_array, model: dict[str, Floats]) -> Floats:
        return topic_weights(counts, **model)


SPACE_TYPES: dict[str, type[Space]] = {"tfidf": Tfidf, "lsa": Lsa, "lda": Lda}


def _unit(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= lengths.clip(min=1e-12)[:, None]
    return vectors


def sentence_sized(counts: csr_array) -> csr_array:
    """About ten terms from each of some articles: stand-ins for the sentences to come."""
    trials = counts[:: max(1, counts.shape[0] // 1000)].copy()
    lengths = np.repeat(np.diff(trials.indptr), np.diff(trials.indptr))
    trials.data = (np.random.default_rng(0).random(trials.nnz) * lengths < 10).astype(np.float32)
    trials.eliminate_zeros()
    return trials
