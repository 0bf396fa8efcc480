"""The diff of two translations of a sentence."""

from collections.abc import Container
from difflib import SequenceMatcher

import regex

# Scripts that put no spaces between words, and their punctuation. SA is Thai, Lao, Khmer and so on.
UNSPACED = r"\p{Han}\p{Tibetan}\p{Line_Break=SA}\u3000-\u30ff\uff00-\uffef"
HAS_UNSPACED = regex.compile(f"[{UNSPACED}]")
# One of their characters with its marks, a word of another script, or a space.
DIFF_UNIT = regex.compile(rf"(?=[{UNSPACED}])\X|[^ {UNSPACED}]+| ")

# The text before and after a change. The two are equal where nothing changed.
DiffSegment = tuple[str, str]


def diff_segments(before: str, after: str, whole_words: Container[str] = ()) -> list[DiffSegment]:
    """Return both lines in aligned segments, with a space after each word.

    Scripts without spaces are compared by character, except in a segment that has one of
    `whole_words`.
    """
    segments = []
    for old, new in _align(_spaced_words(before), _spaced_words(after)):
        is_divisible = old != new and HAS_UNSPACED.search(old) and HAS_UNSPACED.search(new)
        if is_divisible and not any(word in whole_words for word in (old + new).split()):
            segments += _align(DIFF_UNIT.findall(old), DIFF_UNIT.findall(new))
        else:
            segments.append((old, new))
    return segments


def _spaced_words(line: str) -> list[str]:
    return [f"{word} " for word in line.split()]


def _align(old: list[str], new: list[str]) -> list[DiffSegment]:
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [
        ("".join(old[old_start:old_end]), "".join(new[new_start:new_end]))
        for _, old_start, old_end, new_start, new_end in opcodes
    ]
