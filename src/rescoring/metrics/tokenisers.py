"""sacrebleu's tokenisers, applied to many sentences at once."""

from rescoring.errors import InputError
from rescoring.text import HAN
from rescoring.tokens import Tokens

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
    from sacrebleu.metrics import BLEU

    try:
        tokeniser = BLEU(tokenize=name).tokenizer
    except RuntimeError as error:  # sacrebleu names the package to install
        raise InputError(" ".join(str(error).split())) from error
    if name in ("13a", "char"):  # these never look past a space
        return tokens.rewritten(lambda word: tokeniser(word).split())
    return Tokens.from_lines(map(tokeniser, tokens.lines()))
