"""Text handling: what makes a word of a list the same word in a model or a reference."""

import re
import unicodedata
from functools import cache
from typing import Any

import msgspec

from rescoring.text.tokens import Tokens

MOSES_ESCAPES = {
    "&amp;": "&",
    "&#124;": "|",
    "&lt;": "<",
    "&gt;": ">",
    "&apos;": "'",
    "&quot;": '"',
    "&#91;": "[",
    "&#93;": "]",
}
ESCAPE = re.compile("|".join(MOSES_ESCAPES))
ESCAPING = {ord(mark): escaped for escaped, mark in MOSES_ESCAPES.items()}
HAN = re.compile("[\u3400-\u9fff]")
NEGATION = re.compile(r"(\w)n '(t)\b", re.IGNORECASE)
PENN_MARKS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "``": '"', "''": '"'}
CONTRACTED = re.compile(r" (?=n't)|(?<=\w') (?=\w)")  # as in "do n't" and "l' eau"
SPLIT_HYPHENS = frozenset(["@-@", "@/@"])
SPLIT_HYPHEN = re.compile(" ?(?<![^ ])@([-/])@(?![^ ]) ?")
INNER_HYPHEN = re.compile(r"(?<=[^\W_])-(?=[^\W_])")


def unescape(word: str) -> str:
    return ESCAPE.sub(lambda match: MOSES_ESCAPES[match[0]], word) if "&" in word else word


def plain(word: str) -> str:
    """Unescaped, and with its accents composed."""
    return unicodedata.normalize("NFC", unescape(word))


def escape(word: str) -> str:
    return word.translate(ESCAPING)


def unescaped(tokens: Tokens) -> Tokens:
    return tokens.rewritten(lambda word: [unescape(word)])


def with_hyphens(tokens: Tokens, split: bool) -> Tokens:
    """Written as well @-@ known, or as well-known."""
    if split:
        return tokens.rewritten(lambda word: INNER_HYPHEN.sub(" @-@ ", word).split())
    if SPLIT_HYPHENS.isdisjoint(tokens.words):
        return tokens
    return Tokens.from_lines(SPLIT_HYPHEN.sub(r"\1", line) for line in tokens.lines())


def is_chinese(text: str, language: str) -> bool:
    return not text.isascii() and language not in ("ja", "ko") and bool(HAN.search(text))


def segmented(text: str, language: str) -> list[str]:
    if not is_chinese(text, language):
        return [text]
    import rjieba

    return rjieba.cut(text)


@cache
def _moses_tokeniser(language: str) -> Any:
    from sacremoses import MosesTokenizer

    return MosesTokenizer(language)


class TextHandling(msgspec.Struct, frozen=True):
    """How text is prepared for a model. Models always see whole, unescaped, tokenised words."""

    language: str = "en"
    lowercase: bool = False
    penn: bool = False  # "do n't", where Moses writes "don 't"

    def apply(self, tokens: Tokens, tokenised: bool) -> Tokens:
        tokens = tokens.rewritten(lambda word: [plain(word)])
        if not tokenised:
            tokens = tokens.rewritten(self._split)
        return tokens.rewritten(lambda word: [word.lower()]) if self.lowercase else tokens

    def _split(self, word: str) -> list[str]:
        """Moses's tokeniser on one word at a time: a list has few distinct words."""
        if word.isalpha():
            return segmented(word, self.language)
        word = word.replace("’", "'")
        text = _moses_tokeniser(self.language).tokenize(word, escape=False, return_str=True)
        parts = (NEGATION.sub(r"\1 n'\2", text) if self.penn else text).split()
        return [piece for part in parts for piece in segmented(part, self.language)]


def detokenised(tokens: Tokens, language: str) -> list[str]:
    from sacremoses import MosesDetokenizer

    detokeniser = MosesDetokenizer(language)
    join = cache(lambda line: detokeniser.detokenize(line.split(), unescape=False))
    marks = unescaped(tokens).rewritten(lambda word: [PENN_MARKS.get(word.lower(), word)])
    return [join(CONTRACTED.sub("", line)) for line in marks.lines()]
