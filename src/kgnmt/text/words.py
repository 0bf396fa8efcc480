"""Reversible splitting of text into words, in any language."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import regex

from rescoring.arrays import Ints
from rescoring.text.normalisation import plain, segmented
from rescoring.text.tokens import Tokens

SPACE = "▁"  # starts a word, as in SentencePiece
JOINER = "￭"  # marks where the text had no space, as in OpenNMT
MARKER_SUBSTITUTES = str.maketrans({SPACE: "_", JOINER: "■"})  # for text that has the markers
WORD_OR_SYMBOL = regex.compile(r"[\p{L}\p{M}\p{N}]+|\X")
JOINER_WITH_SPACES = re.compile(f" ?{JOINER} ?")


def split_token(token: str) -> list[str]:
    """Return the words and punctuation of a token, with a JOINER wherever two of them touched.

    The punctuation carries the mark: l'eau gives l ￭'￭ eau.
    """
    runs = WORD_OR_SYMBOL.findall(plain(token).translate(MARKER_SUBSTITUTES))
    parts = [part for run in runs for part in segmented(run, "zh")]
    words = parts[:1]
    for left, right in pairwise(parts):
        if right[0].isalnum() and not left[0].isalnum():
            words[-1] += JOINER
            words.append(right)
        else:
            words.append(JOINER + right)
    return words


def split_words(text: Tokens, lowercase: bool) -> Tokens:
    """Return `text` with each token split by `split_token`, and first lowercased if asked."""
    return text.rewritten(lambda token: split_token(token.lower() if lowercase else token))


def bare_word(word: str) -> str:
    """Return a word without joiners or curly apostrophes, so that raw and tokenised text match."""
    return word.strip(JOINER).replace("’", "'")


def bare_sentences(text: Tokens) -> Iterator[tuple[str, ...]]:
    """Return each sentence of `text` as a tuple of its bare words."""
    words = np.array([bare_word(word) for word in text.words], object)[text.ids]
    return (tuple(words[start:stop]) for start, stop in pairwise(text.offsets))


def joined(units: list[str]) -> str:
    """Return the text of `units`, which have a SPACE wherever a word starts."""
    words = "".join(units).replace(SPACE, " ").split()
    return JOINER_WITH_SPACES.sub("", " ".join(words))


def is_annotated(token: str) -> bool:
    """Return whether a token names its entity, as kiwi|Kiwi_(people) does."""
    return token[0] != "|" and "|" in token[:-1]


def split_annotations(text: Tokens) -> tuple[Tokens, list[str], Ints]:
    """Separate the entity annotations in `text`, as in kiwi|Kiwi_(people), from its tokens.

    Returns:
        The text without annotations; the entity name of each distinct token, or "" if it has
        none; and, for each word that `split_words` makes of the text, an index into those names.
    """
    surface_forms = {}
    entity_names = []
    words_per_token = []
    for token in text.words:
        surface_form = token
        entity_name = ""
        if is_annotated(token):
            surface_form, _, entity_name = token.partition("|")
        surface_forms[token] = surface_form
        entity_names.append(entity_name)
        words_per_token.append(len(split_token(surface_form)))
    plain_text = text.rewritten(lambda token: [surface_forms[token]])
    name_indices = np.repeat(text.ids, np.array(words_per_token, np.int64)[text.ids])
    return plain_text, entity_names, name_indices


def strip_annotations(text: Tokens) -> Tokens:
    """Return `text` without its entity annotations."""
    plain_text, _, _ = split_annotations(text)
    return plain_text
