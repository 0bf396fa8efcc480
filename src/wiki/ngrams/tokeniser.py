"""One tokenisation for articles and lists alike, whether a list is raw, tokenised or in capitals.

It splits more finely than any usual tokeniser, so text that one of those has split ends the same.
"""

import re
from functools import lru_cache

import regex

from rescoring.text.normalisation import PENN_MARKS, SPLIT_HYPHENS
from rescoring.text.tokens import Tokens
from wiki.words import match_key

# Scripts without spaces are split into characters, so that no segmenter has to agree with another.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
TOKEN = regex.compile(
    rf"'(?:s|t|re|ve|ll|d|m)\b|\d+(?:[.,]\d+)*|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+|[^\p{{Cf}}\s]",
    regex.VERSION1,
)
# What matters about a number is its shape.
SAME_CHARACTERS = str.maketrans("123456789‘ʼ“”„«»–—", '000000000\'\'"""""--')
WORD_CHARACTER = regex.compile(r"\w")
PENN_NEGATION = re.compile(r" (?=n(?:'|&apos;)t\b)", re.IGNORECASE)


@lru_cache(1 << 20)  # every shard has most of the same words
def split_word(word: str, language: str) -> tuple[str, ...]:
    """Return the lower-case tokens of a `word` that has no white space in it."""
    if word.isascii() and word.isalpha():
        return (word.lower(),)
    if word in SPLIT_HYPHENS:
        return (word.strip("@"),)
    key = match_key(word, language)
    return tuple(TOKEN.findall(PENN_MARKS.get(key, key).translate(SAME_CHARACTERS)))


def is_punctuation(token: str) -> bool:
    """Return whether a token of `split_word` is one that a speech transcript would lack."""
    return len(token) == 1 and not WORD_CHARACTER.match(token)


def tokenise(text: Tokens, language: str, punctuated: bool = True, penn: bool = False) -> Tokens:
    """Return the text in the index's tokens.

    Args:
        text: Sentences that have been split at white space.
        language: The code of their language.
        punctuated: Whether punctuation is kept.
        penn: Whether the text writes "do n't", which has to be joined first.
    """
    if penn:
        text = Tokens.from_lines(PENN_NEGATION.sub("", line) for line in text.lines())
    if punctuated:
        return text.rewritten(lambda word: split_word(word, language))
    return text.rewritten(
        lambda word: [token for token in split_word(word, language) if not is_punctuation(token)]
    )
