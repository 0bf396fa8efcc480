"""sacrebleu's tokenisers, applied to many sentences at once."""

from collections.abc import Callable
from functools import cache, lru_cache

from rescoring.errors import InputError
from rescoring.text.normalisation import HAN
from rescoring.text.tokens import Tokens

TOKENISER_BY_LANGUAGE = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}


def tokeniser_for(text: Tokens, language: str | None) -> str:
    """Return the name of the tokeniser that sacrebleu chooses for raw text in the language.

    If the language is None, the text counts as Chinese when most of its characters are Han.
    """
    if language is None:
        characters = "".join(text.words[:1000])
        is_mostly_han = 2 * len(HAN.findall(characters)) > len(characters)
        return "zh" if is_mostly_han else "13a"
    return TOKENISER_BY_LANGUAGE.get(language.lower()[:2], "13a")


def tokeniser_for_unspaced(text: Tokens) -> str:
    """Return the tokeniser for a script without spaces, where others would find no words."""
    return "zh" if tokeniser_for(text, None) == "zh" else "char"


def tokenise(tokens: Tokens, name: str, lowercase: bool) -> Tokens:
    """Return the text as the named sacrebleu tokeniser splits it, lowercased first if asked."""
    if lowercase:
        tokens = tokens.rewritten(lambda word: [word.lower()])
    if name == "none":
        return tokens
    if name in ("13a", "char"):  # these never look past a space, so each word type is split once
        return tokens.rewritten(_word_splitter(name))
    return Tokens.from_lines(map(_load_tokeniser(name), tokens.lines()))


@cache
def _word_splitter(name: str) -> Callable[[str], list[str]]:
    """Return a function that tokenises one word, and caches the result.

    A job meets the same words many times, and has more of them than sacrebleu's cache holds.
    """
    tokeniser = _load_tokeniser(name)

    @lru_cache(1 << 20)
    def split(word: str) -> list[str]:
        if name == "13a" and word.isalnum():
            return [word]
        return tokeniser(word).split()

    return split


def _load_tokeniser(name: str) -> Callable[[str], str]:
    from sacrebleu.metrics import BLEU

    try:
        return BLEU(tokenize=name).tokenizer
    except RuntimeError as error:  # sacrebleu names the package to install
        raise InputError(" ".join(str(error).split())) from error
