"""Splitting text into words in a way that can be undone, in any language."""

import re
from itertools import pairwise

import numpy as np
import regex

from rescoring.arrays import Ints
from rescoring.text.normalisation import plain, segmented
from rescoring.text.tokens import Tokens

SPACE, JOINER = "▁", "￭"
LOOKALIKES = str.maketrans({SPACE: "_", JOINER: "■"})
PART = regex.compile(r"[\p{L}\p{M}\p{N}]+|\X")
JOINED = re.compile(f" ?{JOINER} ?")


def split(token: str) -> list[str]:
    """Punctuation stands alone, and is marked where it touched: l'eau gives l ￭'￭ eau."""
    found = PART.findall(plain(token).translate(LOOKALIKES))
    parts = [word for part in found for word in segmented(part, "zh")]
    words = parts[:1]
    for left, right in pairwise(parts):
        if right[0].isalnum() and not left[0].isalnum():
            words[-1:] = [words[-1] + JOINER, right]
        else:
            words.append(JOINER + right)
    return words


def words_of(tokens: Tokens, lowercase: bool) -> Tokens:
    return tokens.rewritten(lambda token: split(token.lower() if lowercase else token))


def bare(word: str) -> str:
    """What a word is compared by, whether or not its text was tokenised."""
    return word.strip(JOINER).replace("’", "'")


def joined(units: list[str]) -> str:
    """The text of some units, each of which has a SPACE wherever a word starts."""
    return JOINED.sub("", " ".join("".join(units).replace(SPACE, " ").split()))


def is_annotated(token: str) -> bool:
    return token[0] != "|" and "|" in token[:-1]


def without_annotations(tokens: Tokens) -> tuple[Tokens, list[str], Ints]:
    """From kiwi|Kiwi_(people): the words, the entities named, and each word's number in them."""
    parts = [
        token.partition("|") if is_annotated(token) else (token, "", "") for token in tokens.words
    ]
    words = dict(zip(tokens.words, (part[0] for part in parts), strict=True))
    sizes = np.array([len(split(part[0])) for part in parts], np.int64)
    return (
        tokens.rewritten(lambda token: [words[token]]),
        [part[2] for part in parts],
        np.repeat(tokens.ids, sizes[tokens.ids]),
    )
