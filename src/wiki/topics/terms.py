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
# A term is dropped if it is in a larger fraction of the articles than this. Stop lists also hold
# topical nouns, so a listed word goes only if it is common here too.
MAX_STOP_WORD_FRACTION = 0.02
MAX_TERM_FRACTION = 0.5
RARE_TERM_ARTICLES = (
    20  # an unlisted term in no more articles than this stays, however few they are
)
LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")


@lru_cache(1 << 18)  # every shard has most of the same words
def _word_to_terms(word: str, language: str) -> list[str]:
    if word.isascii() and word.isalpha():
        return [word.lower()]
    parts = LETTERS.findall(match_key(word, language))
    return [term for part in parts for term in segmented(part, language)]


def _split_into_terms(tokens: Tokens, language: str) -> Tokens:
    return tokens.rewritten(lambda word: _word_to_terms(word, language))


def _count_matrix(tokens: Tokens, word_columns: Ints, width: int) -> csr_array:
    """Return a row of counts per text. `word_columns` holds each word's column, or -1."""
    columns = word_columns[tokens.ids]
    is_counted = columns >= 0
    offsets = offsets_from_lengths(is_counted)[tokens.offsets]
    ones = np.ones(offsets[-1], np.float32)
    counts = csr_array((ones, columns[is_counted], offsets), shape=(len(tokens), width))
    counts.sum_duplicates()
    return counts


class TermVocabulary:
    """Turns texts into bags of words over a list of `terms`.

    Attributes:
        columns: Each term's position in that list.
        language: The language by whose rules words are split into terms.
    """

    def __init__(self, terms: list[str], language: str) -> None:
        self.columns = {term: column for column, term in enumerate(terms)}
        self.language = language

    def counts(self, tokens: Tokens) -> csr_array:
        """Return a sparse row of term counts for each text in `tokens`. OOV terms are ignored."""
        tokens = _split_into_terms(tokens, self.language)
        columns = np.array([self.columns.get(term, -1) for term in tokens.words], np.int32)
        return _count_matrix(tokens, columns, len(self.columns))


def _choose_terms(pages: Pages, language: str) -> list[str]:
    """Return the terms that are in the most articles, less function words."""
    document_frequencies: Counter[str] = Counter()
    article_count = 0
    for shard in pages.sample_shards(SAMPLE_BYTES):
        tokens = _split_into_terms(pages.read_articles(shard)[1], language)
        width = len(tokens.words)
        frequencies = _document_frequencies(_count_matrix(tokens, np.arange(width), width))
        document_frequencies.update(dict(zip(tokens.words, frequencies.tolist(), strict=True)))
        article_count += len(tokens)

    stop_list = stop_words(language)
    stop_word_limit = MAX_STOP_WORD_FRACTION * article_count
    term_limit = max(RARE_TERM_ARTICLES, MAX_TERM_FRACTION * article_count)
    terms = []
    for term, frequency in document_frequencies.most_common():
        limit = stop_word_limit if term in stop_list else term_limit
        if frequency <= limit and (len(term) > 1 or HAN.match(term)):
            terms.append(term)
    if not terms:
        raise InputError("the articles hold no words to make topics of; give --topics none")
    return terms[:TERM_COUNT]


def _document_frequencies(counts: csr_array) -> Ints:
    return np.bincount(counts.indices, minlength=counts.shape[1])


def build_terms(pages: Pages, language: str, folder: Path) -> None:
    """Choose the terms of `pages`, which are in `language`, and write their counts to `folder`."""
    terms = _choose_terms(pages, language)
    vocabulary = TermVocabulary(terms, language)
    document_frequencies = np.zeros(len(terms))
    row_lengths = []
    title_schema = pa.schema({"title": pa.large_string()})
    with (
        append_rows(folder / "columns.npy", np.uint16) as add_columns,
        append_rows(folder / "counts.npy", np.uint16) as add_counts,
        pq.ParquetWriter(folder / "titles.parquet", title_schema) as title_writer,
        progress("counting terms", len(pages.shards), " shards") as bar,
    ):
        for shard in pages.shards:
            titles, tokens = pages.read_articles(shard)
            counts = vocabulary.counts(tokens)
            title_writer.write_table(pa.table({"title": titles}))
            add_columns(counts.indices)
            add_counts(counts.data.clip(max=np.iinfo(np.uint16).max))
            row_lengths.append(np.diff(counts.indptr))
            document_frequencies += _document_frequencies(counts)
            bar.update()
    offsets = offsets_from_lengths(np.concatenate(row_lengths))
    article_count = len(offsets) - 1
    idf = np.log((article_count + 1) / document_frequencies)
    np.save(folder / "offsets.npy", offsets)
    np.save(folder / "idf.npy", idf.astype(np.float32))
    (folder / "terms.json").write_bytes(msgspec.json.encode(terms))


class Terms:
    """The terms and the articles' counts of them that are stored in the folder `path`.

    Attributes:
        folder: The stored folder.
        vocabulary: Counts the same terms in new texts, which are in `language`.
        idf: Each term's inverse document frequency.
        offsets: Article a's entries in the stored counts are at offsets[a]:offsets[a + 1].
        article_count: The number of articles.
    """

    def __init__(self, path: Path, language: str) -> None:
        self.folder = StoredFolder(path, TERMS)
        terms = msgspec.json.decode(self.folder.file("terms.json").read_bytes())
        self.vocabulary = TermVocabulary(terms, language)
        self.idf: Floats = np.load(self.folder.file("idf.npy"))
        self.offsets = load_mapped(self.folder.file("offsets.npy"))
        self.article_count = len(self.offsets) - 1

    @cached_property
    def _columns(self) -> Ints:
        return load_mapped(self.folder.file("columns.npy"))

    @cached_property
    def _counts(self) -> Ints:
        return load_mapped(self.folder.file("counts.npy"))

    @cached_property
    def titles(self) -> pa.ChunkedArray:
        """Each article's title."""
        return pq.ParquetFile(self.folder.file("titles.parquet")).read()["title"]

    def article_counts(self, rows: Ints) -> csr_array:
        """Return a sparse row of term counts for each article whose number is in `rows`."""
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        positions = concatenated_ranges(self.offsets[rows], lengths)
        columns = self._columns[positions].astype(np.int32)
        counts = self._counts[positions].astype(np.float32)
        offsets = offsets_from_lengths(lengths)
        return csr_array((counts, columns, offsets), shape=(len(rows), len(self.idf)))

    def tfidf(self, counts: csr_array) -> csr_array:
        """Return rows of term counts as TF-IDF vectors of unit length.

        A term's weight is (1 + log count) * log((articles + 1) / articles with the term).
        """
        weights = (1 + np.log(counts.data)) * self.idf[counts.indices]
        norms = np.sqrt(group_sums(weights**2, counts.indptr))
        weights /= norms[group_ids(counts.indptr)]
        return csr_array((weights, counts.indices, counts.indptr), shape=counts.shape)
