"""Finding titles of one or more words in a text, by hashes that do not depend on tokenisation."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np
import regex

from rescoring.arrays import Ints
from rescoring.kernels.jit import EMPTY_SLOT, empty_hash_table, find_slot, kernel
from rescoring.text.tokens import Tokens
from wiki.ngrams.tokeniser import UNSPACED
from wiki.words import match_key

MAX_PHRASE_TOKENS = 6
PIECE = regex.compile(rf"[\w--[{UNSPACED}]]+|[^\s@]", regex.VERSION1)
MASK = (1 << 63) - 1
MULTIPLIER = 0x2545F4914F6CDD1D


@lru_cache(1 << 18)
def _hash_word(word: str, language: str) -> tuple[int, int]:
    """Return h and m, such that a phrase's hash x becomes x * m + h when the word is appended."""
    word_hash, multiplier = 0, 1
    for piece in PIECE.findall(match_key(word, language)) or ["@"]:
        piece_hash = int.from_bytes(blake2b(piece.encode(), digest_size=8).digest(), "little")
        word_hash = (word_hash * MULTIPLIER + piece_hash) & MASK
        multiplier = multiplier * MULTIPLIER & MASK
    return word_hash, multiplier


def hash_phrase(phrase: str, language: str) -> int:
    """Return the hash of a phrase, which is the same in any letter case, raw or tokenised."""
    phrase_hash = 0
    for word in phrase.split():
        word_hash, multiplier = _hash_word(word, language)
        phrase_hash = (phrase_hash * multiplier + word_hash) & MASK
    return phrase_hash


class PhraseFinder:
    """Finds the phrases that have these `hashes`. A phrase's number is its first position there."""

    def __init__(self, hashes: Ints, language: str) -> None:
        self.language = language
        self._keys, self._numbers = _make_table(hashes.astype(np.int64))

    def find_words(self, words: Sequence[str]) -> Ints:
        """Return the number of the phrase that each word is by itself, or -1."""
        alone = Tokens(
            list(words), np.arange(len(words), dtype=np.int32), np.arange(len(words) + 1)
        )
        return self.find(alone)[0]

    def find(self, tokens: Tokens) -> tuple[Ints, Ints]:
        """Return, for each token, the longest phrase that ends there, or -1, and its length."""
        pairs = [_hash_word(word, self.language) for word in tokens.words]
        word_hashes = np.array(pairs, np.int64).reshape(-1, 2)
        return _find(self._keys, self._numbers, word_hashes, tokens.ids, tokens.offsets)


@kernel
def _make_table(hashes: Ints) -> tuple[Ints, Ints]:
    keys = empty_hash_table(len(hashes))
    numbers = np.full(len(keys), -1, np.int32)
    for number in range(len(hashes)):
        slot = find_slot(keys, hashes[number])
        if keys[slot] == EMPTY_SLOT:
            keys[slot] = hashes[number]
            numbers[slot] = number
    return keys, numbers


@kernel
def _find(
    keys: Ints, numbers: Ints, word_hashes: Ints, ids: Ints, offsets: Ints
) -> tuple[Ints, Ints]:
    phrases = np.full(len(ids), -1, np.int32)
    lengths = np.ones(len(ids), np.int8)
    for sentence in range(len(offsets) - 1):
        for end in range(offsets[sentence], offsets[sentence + 1]):
            phrase_hash, multiplier = 0, 1
            for length in range(1, min(MAX_PHRASE_TOKENS, end + 1 - offsets[sentence]) + 1):
                word = ids[end + 1 - length]
                phrase_hash = (phrase_hash + multiplier * word_hashes[word, 0]) & MASK
                multiplier *= word_hashes[word, 1]
                number = numbers[find_slot(keys, phrase_hash)]
                if number >= 0:
                    phrases[end] = number
                    lengths[end] = length
    return phrases, lengths
