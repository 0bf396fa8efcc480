"""Normalising and tokenising text, so that lists, models and references spell words alike."""

import re
import unicodedata
from functools import cache, lru_cache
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
ESCAPE_TABLE = {ord(mark): escaped for escaped, mark in MOSES_ESCAPES.items()}
HAN = re.compile("[\u3400-\u9fff]")
MOSES_NEGATION = re.compile(r"(\w)n '(t)\b", re.IGNORECASE)
PENN_MARKS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "``": '"', "''": '"'}
SPACE_IN_CONTRACTION = re.compile(r" (?=n't)|(?<=\w') (?=\w)")  # as in "do n't" and "l' eau"
SPLIT_HYPHENS = frozenset(["@-@", "@/@"])
SPLIT_HYPHEN = re.compile(" ?(?<![^ ])@([-/])@(?![^ ]) ?")
INNER_HYPHEN = re.compile(r"(?<=[^\W_])-(?=[^\W_])")


def unescape(word: str) -> str:
    """Return the word with Moses's escapes, such as &apos;, turned back into characters."""
    if "&" not in word:
        return word
    return ESCAPE.sub(lambda match: MOSES_ESCAPES[match[0]], word)


def plain(word: str) -> str:
    """Return the word unescaped, and with its accents composed (Unicode NFC)."""
    return unicodedata.normalize("NFC", unescape(word))


def one_line(text: str) -> str:
    """Return the text with a space for each line end, which JSON and CSV can hold."""
    return text.replace("\r\n", " ").replace("\n", " ")


def escape(word: str) -> str:
    """Return the word with Moses's escapes in place of its special characters."""
    return word.translate(ESCAPE_TABLE)


def unescaped(tokens: Tokens) -> Tokens:
    """Return the text with every word unescaped."""
    return tokens.rewritten(lambda word: [unescape(word)])


def with_hyphens(tokens: Tokens, split: bool) -> Tokens:
    """Return the text with hyphens as in "well @-@ known" if `split`, or else "well-known"."""
    if split:
        return tokens.rewritten(lambda word: INNER_HYPHEN.sub(" @-@ ", word).split())
    if SPLIT_HYPHENS.isdisjoint(tokens.words):
        return tokens
    return Tokens.from_lines(SPLIT_HYPHEN.sub(r"\1", line) for line in tokens.lines())


def without_punctuation(tokens: Tokens) -> Tokens:
    """Return the text without Unicode's punctuation marks, as jiwer's RemovePunctuation does."""

    def strip_marks(word: str) -> list[str]:
        if word.isalnum():
            return [word]
        return "".join(c for c in word if not unicodedata.category(c).startswith("P")).split()

    return tokens.rewritten(strip_marks)


def is_chinese(text: str, language: str) -> bool:
    """Return whether the text has Han characters, in a language other than Japanese or Korean."""
    return not text.isascii() and language not in ("ja", "ko") and bool(HAN.search(text))


def segmented(text: str, language: str) -> list[str]:
    """Return the words of the text if `is_chinese` holds, or else the text as a single word."""
    if not is_chinese(text, language):
        return [text]
    import rjieba

    return rjieba.cut(text)


@cache
def _moses_tokeniser(language: str) -> Any:
    from sacremoses import MosesTokenizer

    return MosesTokenizer(language)


class TextHandling(msgspec.Struct, frozen=True):
    """How text is prepared for a model. Models always see whole, unescaped, tokenised words.

    Attributes:
        language: The language whose rules tokenise raw text.
        lowercase: Whether the text is lowercased.
        penn: Whether to write "do n't" as the Penn Treebank does, where Moses writes "don 't".
    """

    language: str = "en"
    lowercase: bool = False
    penn: bool = False

    def apply(self, tokens: Tokens, tokenised: bool) -> Tokens:
        """Return the text as the model reads it, tokenising it unless it is already `tokenised`."""
        tokens = tokens.rewritten(lambda word: [plain(word)])
        if not tokenised:
            tokens = tokens.rewritten(lambda word: _tokenise_word(word, self.language, self.penn))
        if self.lowercase:
            tokens = tokens.rewritten(lambda word: [word.lower()])
        return tokens


@lru_cache(1 << 19)  # a long text comes in blocks, which have most of the same words
def _tokenise_word(word: str, language: str, penn: bool) -> list[str]:
    """Run Moses's tokeniser on one word at a time, since a list has few distinct words."""
    if word.isalpha():
        return segmented(word, language)
    if word[-1] == "," and word[:-1].isalpha() and word.isascii():  # the commonest other case
        return [word[:-1], ","]
    word = word.replace("’", "'")
    text = _moses_tokeniser(language).tokenize(word, escape=False, return_str=True)
    if penn:
        text = MOSES_NEGATION.sub(r"\1 n'\2", text)
    words = []
    for token in text.split():
        words += segmented(token, language)
    return words


def detokenised(tokens: Tokens, language: str) -> list[str]:
    """Return each sentence as raw text, by the language's rules. Penn tokens are undone too."""
    from sacremoses import MosesDetokenizer

    detokeniser = MosesDetokenizer(language)

    @cache
    def detokenise_line(line: str) -> str:
        return detokeniser.detokenize(line.split(), unescape=False)

    tokens = unescaped(tokens).rewritten(lambda word: [PENN_MARKS.get(word.lower(), word)])
    return [detokenise_line(SPACE_IN_CONTRACTION.sub("", line)) for line in tokens.lines()]
