"""The 10,000 terms that topics are made of, and every article's counts of them."""

from collections import Counter
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import regex
from scipy.sparse import csr_array

from rescoring.arrays import (
    Floats,
    Ints,
    concatenated_ranges,
    group_ids,
    group_sums,
    offsets_from_lengths,
)
from rescoring.errors import InputError
from rescoring.runtime.progress import progress
from rescoring.storage.folders import StoredFolder
from rescoring.storage.npy import append_rows, load_mapped
from rescoring.text.normalisation import HAN, segmented
from rescoring.text.tokens import Tokens
from wiki.articles import Pages
from wiki.index import PARTS
from wiki.words import match_key, stop_words

TERMS = PARTS["terms"]
TERM_COUNT = 10_000
SAMPLE_BYTES = 1 << 27
LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")


@lru_cache(1 << 18)  # every shard has most of the same words
def _terms_of(word: str, language: str) -> list[str]:
    if word.isascii() and word.isalpha():
        return [word.lower()]
    parts = LETTERS.findall(match_key(word, language))
    return [term for part in parts for term in segmented(part, language)]


def _count(tokens: Tokens, columns: Ints, width: int) -> csr_array:
    """A row of counts per sentence. `columns` holds each word's column, or -1."""
    ids = columns[tokens.ids]
    offsets = offsets_from_lengths(ids >= 0)[tokens.offsets]
    counts = csr_array(
        (np.ones(offsets[-1], np.float32), ids[ids >= 0], offsets), (len(tokens), width)
    )
    counts.sum_duplicates()
    return counts


class Vocabulary:
    def __init__(self, terms: list[str], language: str) -> None:
        self.columns, self.language = {term: n for n, term in enumerate(terms)}, language

    def counts(self, tokens: Tokens) -> csr_array:
        tokens = tokens.rewritten(lambda word: _terms_of(word, self.language))
        columns = np.array([self.columns.get(term, -1) for term in tokens.words], np.int32)
        return _count(tokens, columns, len(self.columns))


def _choose_terms(pages: Pages, language: str) -> list[str]:
    """The terms in the most articles, less function words."""
    frequencies: Counter[str] = Counter()
    articles = 0
    for shard in pages.sample(SAMPLE_BYTES):
        tokens = pages.articles(shard)[1].rewritten(lambda word: _terms_of(word, language))
        width = len(tokens.words)
        found = np.bincount(_count(tokens, np.arange(width), width).indices, minlength=width)
        frequencies.update(dict(zip(tokens.words, found.tolist(), strict=True)))
        articles += len(tokens)
    # Stop lists also hold topical nouns, so a listed word goes only if it is common here too.
    listed = stop_words(language)
    useful = [
        term
        for term, count in frequencies.most_common()
        if (len(term) > 1 or HAN.match(term))
        and count <= (0.02 * articles if term in listed else max(20, 0.5 * articles))
    ]
    if not useful:
        raise InputError("the articles hold no words to make topics of; give --topics none")
    return useful[:TERM_COUNT]


def build_terms(pages: Pages, language: str, folder: Path) -> None:
    terms = _choose_terms(pages, language)
    vocabulary, frequencies, lengths = Vocabulary(terms, language), np.zeros(len(terms)), []
    with (
        append_rows(folder / "columns.npy", np.uint16) as add_columns,
        append_rows(folder / "counts.npy", np.uint16) as add_counts,
        pq.ParquetWriter(
            folder / "titles.parquet", pa.schema({"title": pa.large_string()})
        ) as titles,
        progress("counting terms", len(pages.shards), " shards") as bar,
    ):
        for shard in pages.shards:
            names, tokens = pages.articles(shard)
            counts = vocabulary.counts(tokens)
            titles.write_table(pa.table({"title": names}))
            add_columns(counts.indices)
            add_counts(counts.data.clip(max=np.iinfo(np.uint16).max))
            lengths.append(np.diff(counts.indptr))
            frequencies += np.bincount(counts.indices, minlength=len(terms))
            bar.update()
    offsets = offsets_from_lengths(np.concatenate(lengths))
    np.save(folder / "offsets.npy", offsets)
    np.save(folder / "idf.npy", np.log(len(offsets) / frequencies).astype(np.float32))
    (folder / "terms.json").write_bytes(msgspec.json.encode(terms))


class Terms:
    def __init__(self, path: Path, language: str) -> None:
        self.folder = folder = StoredFolder(path, TERMS)
        self.vocabulary = Vocabulary(
            msgspec.json.decode(folder.file("terms.json").read_bytes()), language
        )
        self.idf: Floats = np.load(folder.file("idf.npy"))
        self.offsets = load_mapped(folder.file("offsets.npy"))
        self.article_count = len(self.offsets) - 1

    @cached_property
    def _stored_counts(self) -> tuple[Ints, Ints]:
        return load_mapped(self.folder.file("columns.npy")), load_mapped(
            self.folder.file("counts.npy")
        )

    @cached_property
    def titles(self) -> pa.ChunkedArray:
        return pq.ParquetFile(self.folder.file("titles.parquet")).read()["title"]

    def article_counts(self, rows: Ints) -> csr_array:
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        positions = concatenated_ranges(self.offsets[rows], lengths)
        columns, counts = (array[positions] for array in self._stored_counts)
        parts = (counts.astype(np.float32), columns.astype(np.int32), offsets_from_lengths(lengths))
        return csr_array(parts, (len(rows), len(self.idf)))

    def tfidf(self, counts: csr_array) -> csr_array:
        """(1 + log count) * log((articles + 1) / articles with the term), at unit length."""
        weights = (1 + np.log(counts.data)) * self.idf[counts.indices]
        weights /= np.sqrt(group_sums(weights**2, counts.indptr))[group_ids(counts.indptr)]
        return csr_array((weights, counts.indices, counts.indptr), counts.shape)
