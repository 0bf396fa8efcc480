"""The forms in which words are compared."""

from functools import cache
from typing import Any

from rescoring.text.normalisation import is_chinese, plain
from wiki.editions import canonical_language

# Languages whose function words are in another code's list.
STOP_LISTS = {"nb": "no", "nn": "no", "yue": "zh", "lzh": "zh", "wuu": "zh", "gan": "zh"}


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def unify_script(text: str, language: str) -> str:
    """Return Chinese text in simplified characters, and text in another language as it is.

    Chinese Wikipedia mixes traditional and simplified characters, even within a page.
    """
    return _simplifier().convert(text) if is_chinese(text, language) else text


def match_key(word: str, language: str) -> str:
    """Return the normalised form of a word in `language`, the same in a title and in MT text."""
    word = plain(word.lower())
    if word.isascii():
        return word
    return unify_script(word.replace("’", "'"), language)


@cache
def stop_words(language: str) -> frozenset[str]:
    """Return the match keys of a language's stop words, or an empty set if it has no list."""
    import stopwordsiso

    code = canonical_language(language)
    words = stopwordsiso.stopwords(STOP_LISTS.get(code, code))
    return frozenset(match_key(word, language) for word in words)
