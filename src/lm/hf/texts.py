"""A list's hypotheses and sources as the raw text that pretrained models learnt from."""

import re

import numpy as np

from lm.hf.languages import short_code
from rescoring.arrays import Ints, group_ids
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.text.conventions import Conventions
from rescoring.text.normalisation import detokenised
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Numbering, Tokens

SENTENCE_START = re.compile(r"(?:^|[.?!] )\W*\w")
ENGLISH_I = re.compile(r"\bi\b(?!\.)")


def hypothesis_texts(table: Table, language: str | None, rows: Ints | None = None) -> list[str]:
    """Return the text of these `rows`, or of all. `language` is by default English."""
    words = table.tokens if rows is None else table.tokens.take(rows)
    conventions = table.hypotheses.conventions
    return _raw_texts(words, conventions, table.is_tokenised, short_code(language or "en"))


def source_texts(table: Table, language: str | None, model: str) -> list[str]:
    """Return each sentence's source, or raise an InputError that says that `model` needs it."""
    if table.sources is None:
        raise InputError(f"{model} needs the source text; give --source")
    conventions = table.source_conventions
    is_tokenised = conventions.is_tokenised()
    if not language and (is_tokenised or conventions.case == "upper"):
        language = conventions.language
    words = merge_subwords(Tokens.from_lines(table.sources))
    return _raw_texts(words, conventions, is_tokenised, short_code(language or "en"))


def _raw_texts(
    words: Tokens, conventions: Conventions, is_tokenised: bool, language: str
) -> list[str]:
    if not len(words):
        return []
    texts = detokenised(words, language) if is_tokenised else words.lines()
    return [recased(text, language) for text in texts] if conventions.case == "upper" else texts


def recased(text: str, language: str) -> str:
    """Return text that is all in capitals, as transcripts often are, in sentence case."""
    text = SENTENCE_START.sub(lambda start: start[0].upper(), text.lower())
    return ENGLISH_I.sub("I", text) if language == "en" else text


def distinct(items: list[str]) -> tuple[list[str], Ints]:
    """Return the distinct items, and where each item is among them."""
    numbering = Numbering()
    places = numbering.ids(items)
    return list(numbering), places.astype(np.int64)


def distinct_rows(table: Table) -> tuple[Ints, Ints]:
    """Return a row for each of a sentence's distinct hypotheses, and every row's place in those."""
    pairs = zip(group_ids(table.offsets).tolist(), table.tokens.lines(), strict=True)
    _, places = distinct([f"{sentence} {line}" for sentence, line in pairs])
    return np.unique(places, return_index=True)[1], places
