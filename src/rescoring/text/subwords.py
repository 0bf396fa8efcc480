"""From a decoder's tokens to whole words: phrase markers, factors and subword pieces."""

import re
from collections.abc import Container

import numpy as np

from rescoring.text.conventions import Conventions
from rescoring.text.tokens import Tokens

# Moses's |0-1|, and the longer form that -tt writes.
SPAN_MARKER = re.compile(r"\|\d+-\d+(?:,wa=[^|]*)?\|")
LONG_MARKER_START = re.compile(r"\|\d+-\d+,wa=")
FALLBACK_BYTES = re.compile("(?:<0x[0-9A-F]{2}>)+")
# Byte-level BPE writes each unprintable byte as a letter from U+0100 on.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
BYTE_LETTERS = {256 + number: byte for number, byte in enumerate(_UNPRINTABLE)}
NO_SUBWORDS = "none"
BOUNDARIES = ("<s>", "</s>")
# For each subword marker, whether a token carries it.
IS_MARKED = {
    "▁": lambda word: word[0] == "▁",
    "Ġ": lambda word: word[0] == "Ġ",
    "@@": lambda word: word.endswith("@@") and word != "@@",
    "##": lambda word: word.startswith("##") and word[2:].isalnum(),
    "￭": lambda word: "￭" in word,
}
# The fraction of the tokens that must carry a marker. Ġ is also a Maltese letter, and unspaced text
# has one ▁ a sentence.
MIN_MARKED_FRACTIONS = {"▁": 0.01, "Ġ": 0.2, "@@": 0.01, "##": 0.005, "￭": 0.01}
MIN_DISTINCT_PIECES = 5  # this many reveal @@ or ￭ even where pieces are rare
MIN_FACTORED_FRACTION = 0.9


def without_markers(tokens: Tokens) -> Tokens:
    """Return the text without the |0-1| that Moses writes after each phrase."""
    candidates = [word for word in tokens.words if word[0] == "|"]
    if any(map(LONG_MARKER_START.match, candidates)):  # these hold spaces
        return Tokens.from_lines(SPAN_MARKER.sub(" ", line) for line in tokens.lines())
    markers = set(filter(SPAN_MARKER.fullmatch, candidates))
    if not markers:
        return tokens
    return _drop_words(tokens, markers)


def _drop_words(tokens: Tokens, words: Container[str]) -> Tokens:
    return tokens.rewritten(lambda word: [] if word in words else [word])


def has_factors(tokens: Tokens) -> bool:
    """Return whether nearly every token of the text is written word|TAG."""
    factored_fraction = Conventions.of(tokens).fraction(lambda word: "|" in word[1:-1])
    return factored_fraction > MIN_FACTORED_FRACTION


def split_factors(token: str) -> tuple[str, str]:
    """Return the word of a word|TAG token, and its first other factor, or "|" if that is empty."""
    # The first character always belongs to the word, which may itself be a bar.
    rest_of_word, _, factors = token[1:].partition("|")
    first_factor = factors.partition("|")[0]
    return token[0] + rest_of_word, first_factor or "|"


def surface_forms(tokens: Tokens) -> Tokens:
    """Return the text without |0-1| markers, word|TAG factors, or <s> and </s> around lines."""
    if "</s>" in tokens.words or "<s>" in tokens.words:
        tokens = _strip_boundaries(tokens)
    if not any("|" in word for word in tokens.words):
        return tokens
    tokens = without_markers(tokens)
    if has_factors(tokens):
        return tokens.rewritten(lambda token: split_factors(token)[:1])
    return tokens


def _strip_boundaries(tokens: Tokens) -> Tokens:
    """Drop <s> and </s>, if either is frequent enough to be on most lines."""
    boundary_ids = [tokens.words.index(word) for word in BOUNDARIES if word in tokens.words]
    if tokens.word_counts()[boundary_ids].max() <= len(tokens) / 2:
        return tokens
    return _drop_words(tokens, BOUNDARIES)


def subword_scheme(tokens: Tokens, prior: str | None = None) -> str:
    """Return the subword marker that the text uses, such as "@@", or NO_SUBWORDS.

    `prior` is the answer for a similar text, which settles a case where the evidence is weak.
    """
    vocabulary = "".join(tokens.words)
    present = [marker for marker in IS_MARKED if marker in vocabulary]
    if not present:
        return NO_SUBWORDS
    conventions = Conventions.of(tokens)
    fractions = {marker: conventions.fraction(IS_MARKED[marker]) for marker in present}
    marker = max(fractions, key=fractions.__getitem__)
    if marker == "▁" and not _is_sentencepiece(tokens):
        return NO_SUBWORDS
    distinct_pieces = sum(map(IS_MARKED[marker], tokens.words))
    if prior == NO_SUBWORDS and distinct_pieces < MIN_DISTINCT_PIECES:
        return NO_SUBWORDS
    is_frequent = fractions[marker] > MIN_MARKED_FRACTIONS[marker]
    is_varied = marker in ("@@", "￭") and distinct_pieces >= MIN_DISTINCT_PIECES
    if is_frequent or is_varied or prior == marker:
        return marker
    return NO_SUBWORDS


def _is_sentencepiece(tokens: Tokens) -> bool:
    """Return whether ▁ starts most sentences, or else a fifth of the tokens.

    The second test is for a model that adds no ▁ at the start of a sentence.
    """
    starts = tokens.offsets[:-1][tokens.lengths > 0]
    first_tokens = Tokens(tokens.words, tokens.ids[starts], offsets=np.array([0, len(starts)]))
    if Conventions.of(first_tokens).fraction(IS_MARKED["▁"]) > 0.5:
        return True
    return Conventions.of(tokens).fraction(IS_MARKED["▁"]) > 0.2


def merged(tokens: Tokens, marker: str) -> Tokens:
    """Return the text with each word's pieces joined, given its subword marker or NO_SUBWORDS."""
    if marker == NO_SUBWORDS:
        return tokens
    return Tokens.from_lines(_join_line(line, marker) for line in tokens.lines())


def _join_line(line: str, marker: str) -> str:
    line = line.removesuffix(" </s>")
    if marker == "@@":
        return f"{line} ".replace("@@ ", "")
    if marker == "##":
        return re.sub(r" ##(?=\S)", "", line)
    if marker == "￭":
        return re.sub(" ?￭ ?", "", line)
    if marker == "▁":
        joined = FALLBACK_BYTES.sub(_decode_byte_fallback, line.replace(" ", ""))
        return joined.replace("▁", " ")
    # What is left is Ġ, the space of byte-level BPE.
    as_bytes = line.replace(" ", "").translate(BYTE_LETTERS).encode("latin-1", "replace")
    return as_bytes.decode(errors="replace")


def _decode_byte_fallback(pieces: re.Match[str]) -> str:
    """Decode a character that SentencePiece lacks and so spells as bytes: <0xC3> <0xA9>."""
    digits = pieces[0].replace("<0x", "").replace(">", "")
    return bytes.fromhex(digits).decode(errors="replace")


def merge_subwords(tokens: Tokens) -> Tokens:
    """Return the text as whole words: without markers or factors, and with its pieces joined."""
    tokens = surface_forms(tokens)
    return merged(tokens, subword_scheme(tokens))
