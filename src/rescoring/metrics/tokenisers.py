"""sacrebleu's tokenisers, applied to many sentences at once."""

from collections.abc import Callable
from functools import cache, lru_cache

from rescoring.errors import InputError
from rescoring.text.normalisation import HAN
from rescoring.text.tokens import Tokens

BY_LANGUAGE = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}


def tokeniser_for(text: Tokens, language: str | None) -> str:
    """What sacrebleu chooses for raw text in the language."""
    if language is None:
        letters = "".join(text.words[:1000])
        return "zh" if 2 * len(HAN.findall(letters)) > len(letters) else "13a"
    return BY_LANGUAGE.get(language.lower()[:2], "13a")


def tokenise(tokens: Tokens, name: str, lowercase: bool) -> Tokens:
    if lowercase:
        tokens = tokens.rewritten(lambda word: [word.lower()])
    if name == "none":
        return tokens
    if name in ("13a", "char"):  # these never look past a space
        return tokens.rewritten(_word_splitter(name))
    return Tokens.from_lines(map(_tokeniser(name), tokens.lines()))


@cache
def _word_splitter(name: str) -> Callable[[str], list[str]]:
    """A job meets the same words many times, and has more of them than sacrebleu remembers."""
    tokeniser = _tokeniser(name)

    @lru_cache(1 << 20)
    def split(word: str) -> list[str]:
        return [word] if name == "13a" and word.isalnum() else tokeniser(word).split()

    return split


def _tokeniser(name: str) -> Callable[[str], str]:
    from sacrebleu.metrics import BLEU

    try:
        return BLEU(tokenize=name).tokenizer
    except RuntimeError as error:  # sacrebleu names the package to install
        raise InputError(" ".join(str(error).split())) from error
