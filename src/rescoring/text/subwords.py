"""From a decoder's tokens to whole words."""

import re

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
IS_MARKED = {
    "▁": lambda word: word[0] == "▁",
    "Ġ": lambda word: word[0] == "Ġ",
    "@@": lambda word: word.endswith("@@") and word != "@@",
    "##": lambda word: word.startswith("##") and word[2:].isalnum(),
    "￭": lambda word: "￭" in word,
}
# Of the tokens. Ġ is also a Maltese letter, and unspaced text has one ▁ a sentence.
MIN_SHARES = {"▁": 0.01, "Ġ": 0.2, "@@": 0.01, "##": 0.005, "￭": 0.01}
MIN_DISTINCT_PIECES = 5  # show @@ or ￭ even where pieces are rare
MIN_FACTORED_SHARE = 0.9


def without_markers(tokens: Tokens) -> Tokens:
    """Drop the |0-1| that Moses writes after each phrase."""
    barred = [word for word in tokens.words if word[0] == "|"]
    if any(map(LONG_MARKER_START.match, barred)):  # these hold spaces
        return Tokens.from_lines(SPAN_MARKER.sub(" ", line) for line in tokens.lines())
    markers = set(filter(SPAN_MARKER.fullmatch, barred))
    return tokens.rewritten(lambda word: [] if word in markers else [word]) if markers else tokens


def has_factors(tokens: Tokens) -> bool:
    """Whether nearly every token is written word|TAG."""
    return _has_factors(Conventions.of(tokens))


def _has_factors(text: Conventions) -> bool:
    return text.share(lambda word: "|" in word[1:-1]) > MIN_FACTORED_SHARE


def split_factors(token: str) -> tuple[str, str]:
    """The word, and its first other factor."""
    word, _, factors = token[1:].partition("|")
    return token[0] + word, factors.partition("|")[0] or "|"


def surface_forms(tokens: Tokens) -> Tokens:
    """Without a decoder's |0-1| markers, its word|TAG factors, and any <s> and </s> round lines."""
    if "</s>" in tokens.words or "<s>" in tokens.words:
        tokens = _without_boundaries(tokens)
    if not any("|" in word for word in tokens.words):
        return tokens
    tokens = without_markers(tokens)
    if has_factors(tokens):
        return tokens.rewritten(lambda token: split_factors(token)[:1])
    return tokens


def _without_boundaries(tokens: Tokens) -> Tokens:
    boundaries = [tokens.words.index(word) for word in BOUNDARIES if word in tokens.words]
    if tokens.word_counts()[boundaries].max() <= len(tokens) / 2:
        return tokens
    return tokens.rewritten(lambda word: [] if word in BOUNDARIES else [word])


def subword_scheme(tokens: Tokens, usually: str | None = None) -> str:
    """The marker that the text uses, or NONE. `usually` is that of a like text."""
    vocabulary = "".join(tokens.words)
    present = [marker for marker in IS_MARKED if marker in vocabulary]
    if not present:
        return NO_SUBWORDS
    text = Conventions.of(tokens)
    shares = {marker: text.share(IS_MARKED[marker]) for marker in present}
    marker = max(shares, key=shares.__getitem__)
    if marker == "▁" and not _starts_most_sentences(tokens, marker):
        return NO_SUBWORDS
    distinct = sum(map(IS_MARKED[marker], tokens.words))
    has_many = marker in ("@@", "￭") and distinct >= MIN_DISTINCT_PIECES
    if usually == NO_SUBWORDS and distinct < MIN_DISTINCT_PIECES:
        return NO_SUBWORDS
    is_shown = shares[marker] > MIN_SHARES[marker] or has_many
    return marker if is_shown or usually == marker else NO_SUBWORDS


def _starts_most_sentences(tokens: Tokens, marker: str) -> bool:
    """Or stands before a fifth of the tokens, in a model that adds none at the start."""
    starts = tokens.offsets[:-1][tokens.lengths > 0]
    firsts = Conventions.of(Tokens(tokens.words, tokens.ids[starts], starts[:1]))
    is_marked = IS_MARKED[marker]
    return firsts.share(is_marked) > 0.5 or Conventions.of(tokens).share(is_marked) > 0.2


def merged(tokens: Tokens, marker: str) -> Tokens:
    """With the pieces of each word joined."""
    if marker == NO_SUBWORDS:
        return tokens
    return Tokens.from_lines(_merged_line(line, marker) for line in tokens.lines())


def _merged_line(line: str, marker: str) -> str:
    line = line.removesuffix(" </s>")
    if marker == "@@":
        return f"{line} ".replace("@@ ", "")
    if marker == "##":
        return re.sub(r" ##(?=\S)", "", line)
    if marker == "￭":
        return re.sub(" ?￭ ?", "", line)
    if marker == "▁":
        return FALLBACK_BYTES.sub(_decoded, line.replace(" ", "")).replace("▁", " ")
    as_bytes = line.replace(" ", "").translate(BYTE_LETTERS).encode("latin-1", "replace")
    return as_bytes.decode(errors="replace")


def _decoded(pieces: re.Match[str]) -> str:
    """SentencePiece spells a character that it lacks as its bytes: <0xC3> <0xA9>."""
    digits = pieces[0].replace("<0x", "").replace(">", "")
    return bytes.fromhex(digits).decode(errors="replace")


def merge_subwords(tokens: Tokens) -> Tokens:
    """Drop a decoder's markers and factors, and merge its subword pieces."""
    tokens = surface_forms(tokens)
    return merged(tokens, subword_scheme(tokens))
