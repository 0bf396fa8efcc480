"""A finished word-to-category table, small enough for a model to keep its own copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rescoring.arrays import Ints
from wiki.editions import DOTTED_I_LANGUAGES, capitalise, language_of
from wiki.words import match_key

SIMPLEMMA_CODES = {"sr": "hbs", "hr": "hbs", "bs": "hbs", "sh": "hbs"}
# Titles are nouns, and an English verb's lemma is often an unrelated one: led, Lead; based, Base.
VERB_ENDINGS = {"en": ("ed", "ing")}


def find_words(words: Sequence[str], keys: pa.ChunkedArray, language: str) -> Ints:
    """Each word's position among the keys, by its own form or else its lemma's; -1 if neither."""

    def positions(forms: list[str]) -> Ints:
        # Hash the few forms, not the millions of keys.
        wanted = pa.array(forms, keys.type)
        rows = np.flatnonzero(pc.is_in(keys, value_set=wanted).to_numpy())
        found = pc.index_in(wanted, value_set=keys.take(rows)).fill_null(-1).to_numpy()
        return np.append(rows, -1)[found]

    def positions_in_any_case(forms: list[str]) -> Ints:
        rows = positions(forms)
        if language not in DOTTED_I_LANGUAGES:
            return rows
        # str.lower does not give "ışık" for the title Işık, nor "inek" for İnek.
        as_titles = positions([capitalise(form, language).lower() for form in forms])
        return np.where(rows < 0, as_titles, rows)

    forms = [match_key(word, language) for word in words]
    rows = positions_in_any_case(forms)
    missing = np.flatnonzero(rows < 0)
    rows[missing] = positions_in_any_case(_lemmas([forms[i] for i in missing.tolist()], language))
    return rows


def _lemmas(forms: list[str], language: str) -> list[str]:
    from simplemma.strategies import DictionaryLookupStrategy
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    language = language_of(language)
    language = SIMPLEMMA_CODES.get(language, language)
    if language not in SUPPORTED_LANGUAGES:
        return forms
    # Its suffix rules would cut names down to unrelated titles, so only its dictionary is used.
    lemma = DictionaryLookupStrategy().get_lemma
    verb_endings = VERB_ENDINGS.get(language, ())
    lemmas = (
        None if not form or form.endswith(verb_endings) else lemma(form, language) for form in forms
    )
    return [match_key(found or form, language) for found, form in zip(lemmas, forms, strict=True)]


@dataclass(frozen=True)
class WordLabels:
    table: pa.Table  # key, and label: null for a word that must not fall back on its lemma
    language: str

    def lookup(self, words: Sequence[str]) -> list[str | None]:
        rows = find_words(words, self.table["key"], self.language)
        return self.table["label"].take(pa.array(rows, mask=rows < 0)).to_pylist()

    def save(self, path: Path) -> None:
        table = self.table.replace_schema_metadata({"language": self.language})
        pq.write_table(table, path, compression="zstd")

    @classmethod
    def load(cls, path: Path) -> "WordLabels":
        table = pq.ParquetFile(path).read()
        return cls(table, table.schema.metadata[b"language"].decode())
