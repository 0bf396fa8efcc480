"""Where two translations of a sentence differ."""

from collections.abc import Container
from difflib import SequenceMatcher

import regex

# Scripts that put no spaces between words, and their punctuation. SA is Thai, Lao, Khmer and so on.
UNSPACED = r"\p{Han}\p{Tibetan}\p{Line_Break=SA}\u3000-\u30ff\uff00-\uffef"
HAS_UNSPACED = regex.compile(f"[{UNSPACED}]")
# One of their characters with its marks, a word of another script, or a space.
UNIT = regex.compile(rf"(?=[{UNSPACED}])\X|[^ {UNSPACED}]+| ")

Part = tuple[str, str]  # what the decoder had and what the winner has; equal where kept


def differences(before: str, after: str, whole_words: Container[str] = ()) -> list[Part]:
    """Both lines in aligned parts, with a space after each word.

    Scripts without spaces are compared by character, except beside one of `whole_words`.
    """
    parts = []
    for old, new in _aligned(_words(before), _words(after)):
        is_divisible = old != new and HAS_UNSPACED.search(old) and HAS_UNSPACED.search(new)
        if is_divisible and not any(word in whole_words for word in (old + new).split()):
            parts += _aligned(UNIT.findall(old), UNIT.findall(new))
        else:
            parts.append((old, new))
    return parts


def _words(line: str) -> list[str]:
    return [f"{word} " for word in line.split()]


def _aligned(old: list[str], new: list[str]) -> list[Part]:
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [("".join(old[a:b]), "".join(new[c:d])) for _, a, b, c, d in steps]
