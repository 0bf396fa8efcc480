"""The forms in which words are compared."""

from functools import cache
from typing import Any

from rescoring.text.normalisation import is_chinese, plain
from wiki.editions import language_of

# Languages whose function words are in another code's list.
STOP_LISTS = {"nb": "no", "nn": "no", "yue": "zh", "lzh": "zh", "wuu": "zh", "gan": "zh"}


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def one_script(text: str, language: str) -> str:
    """Chinese Wikipedia mixes traditional and simplified characters, even within a page."""
    return _simplifier().convert(text) if is_chinese(text, language) else text


def match_key(word: str, language: str) -> str:
    """The same for a title and for that word in MT text."""
    word = plain(word.lower())
    if word.isascii():
        return word
    return one_script(word.replace("’", "'"), language)


@cache
def stop_words(language: str) -> frozenset[str]:
    import stopwordsiso

    code = language_of(language)
    listed = stopwordsiso.stopwords(STOP_LISTS.get(code, code))
    return frozenset(match_key(word, language) for word in listed)
