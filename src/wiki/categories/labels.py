"""A finished word-to-category table, small enough for a model to keep its own copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rescoring.arrays import Ints
from wiki.editions import DOTTED_I_LANGUAGES, canonical_language, capitalise
from wiki.words import match_key

SIMPLEMMA_CODES = {"sr": "hbs", "hr": "hbs", "bs": "hbs", "sh": "hbs"}
# Titles are nouns, and an English verb's lemma is often an unrelated one: flew, Fly; led, Lead.
PLURAL_ENDINGS = {"en": ("s", "men", "children", "feet", "teeth", "mice", "geese", "a", "i")}


def find_words(words: Sequence[str], keys: pa.ChunkedArray, language: str) -> Ints:
    """Find words among an index's match keys, by their own form or else by their lemma.

    Args:
        words: The words, as a text has them.
        keys: The match keys to search.
        language: The language of both.

    Returns:
        Each word's position in `keys`, or -1 if it is not there.
    """
    forms = [match_key(word, language) for word in words]
    rows = _find_in_any_case(forms, keys, language)
    missing = np.flatnonzero(rows < 0)
    lemmas = lemmatise([forms[i] for i in missing.tolist()], language)
    rows[missing] = _find_in_any_case(lemmas, keys, language)
    return rows


def _find_in_any_case(forms: list[str], keys: pa.ChunkedArray, language: str) -> Ints:
    rows = _find_exactly(forms, keys)
    if language not in DOTTED_I_LANGUAGES:
        return rows
    # str.lower does not give "ışık" for the title Işık, nor "inek" for İnek.
    lowered_titles = [capitalise(form, language).lower() for form in forms]
    return np.where(rows < 0, _find_exactly(lowered_titles, keys), rows)


def _find_exactly(forms: list[str], keys: pa.ChunkedArray) -> Ints:
    # Hash the few forms, not the millions of keys.
    queries = pa.array(forms, keys.type)
    matching_rows = np.flatnonzero(pc.is_in(keys, value_set=queries).to_numpy())
    positions = pc.index_in(queries, value_set=keys.take(matching_rows)).fill_null(-1).to_numpy()
    return np.append(matching_rows, -1)[positions]  # position -1 picks the appended -1


def lemmatise(forms: list[str], language: str) -> list[str]:
    """Return the match key of each form's lemma, or of the form if it has none."""
    from simplemma.strategies import DictionaryLookupStrategy
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    language = canonical_language(language)
    language = SIMPLEMMA_CODES.get(language, language)
    if language not in SUPPORTED_LANGUAGES:
        return forms
    # Its suffix rules would cut names down to unrelated titles, so only its dictionary is used.
    get_lemma = DictionaryLookupStrategy().get_lemma
    plural_endings = PLURAL_ENDINGS.get(language, "")
    keys = []
    for form in forms:
        lemma = None
        if form and form.endswith(plural_endings):
            lemma = get_lemma(form, language)
        keys.append(match_key(lemma or form, language))
    return keys


@dataclass(frozen=True)
class LabelTable:
    """A `table` of labels for text in `language`, which a model can store."""

    table: pa.Table
    language: str

    def save(self, path: Path) -> None:
        """Write the labels and their language to the Parquet file `path`."""
        table = self.table.replace_schema_metadata({"language": self.language})
        pq.write_table(table, path, compression="zstd")

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return the labels that `save` wrote to `path`."""
        table = pq.ParquetFile(path).read()
        return cls(table, table.schema.metadata[b"language"].decode())


@dataclass(frozen=True)
class WordLabels(LabelTable):
    """The category label of every word that an index knows, out of context.

    The columns are `key`, a word's match key, and `label`. The label is null for a word that has
    none and must not fall back on its lemma's.
    """

    def lookup(self, words: Sequence[str]) -> list[str | None]:
        """Return each word's label, or None for a word that has none."""
        rows = find_words(words, self.table["key"], self.language)
        return self.table["label"].take(pa.array(rows, mask=rows < 0)).to_pylist()
