"""From a decoder's tokens to whole words."""

import re

from rescoring.tokens import Tokens

SPAN_MARKER = re.compile(r"\|\d+-\d+\|")
# Byte-level BPE writes each unprintable byte as a letter from U+0100 on.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
BYTE_LETTERS = {256 + number: byte for number, byte in enumerate(_UNPRINTABLE)}


def without_markers(tokens: Tokens) -> Tokens:
    return tokens.rewritten(
        lambda word: [] if word[0] == "|" and SPAN_MARKER.fullmatch(word) else [word]
    )


def has_factors(tokens: Tokens) -> bool:
    """Whether every token is written word|TAG."""
    return bool(tokens.words) and all("|" in word[1:-1] for word in tokens.words)


def split_factors(token: str) -> tuple[str, str]:
    """The word, and its first other factor."""
    cut = token.index("|", 1)
    return token[:cut], token[cut + 1 :].partition("|")[0] or "|"


def subword_scheme(tokens: Tokens) -> str | None:
    """The marker that the text uses, if any."""
    counts = tokens.word_counts().tolist()
    marked = dict.fromkeys(["▁", "Ġ", "@@", "##", "￭"], 0)
    for word, count in zip(tokens.words, counts, strict=True):
        if word[0] in "▁Ġ":
            marked[word[0]] += count
        elif word.endswith("@@") and word != "@@":
            marked["@@"] += count
        elif word.startswith("##") and word[2:].isalnum():
            marked["##"] += count
        elif "￭" in word:
            marked["￭"] += count
    marker = max(marked, key=marked.__getitem__)
    # Ġ is also a Maltese letter, and text can hold a ## by chance.
    share = 0.2 if marker in "▁Ġ" else 0.005 if marker == "##" else 0
    return marker if marked[marker] > share * len(tokens.ids) else None


def _merged(line: str, marker: str) -> str:
    line = line.removesuffix(" </s>")
    if marker == "@@":
        return f"{line} ".replace("@@ ", "")
    if marker == "##":
        return re.sub(r" ##(?=\S)", "", line)
    if marker == "￭":
        return re.sub(" ?￭ ?", "", line)
    if marker == "▁":
        return line.replace(" ", "").replace("▁", " ")
    as_bytes = line.replace(" ", "").translate(BYTE_LETTERS).encode("latin-1", "replace")
    return as_bytes.decode(errors="replace")


def whole_words(tokens: Tokens) -> Tokens:
    """Drop a decoder's |0-1| markers and word|TAG factors, and merge its subword pieces."""
    tokens = without_markers(tokens)
    if has_factors(tokens):
        tokens = tokens.rewritten(lambda token: split_factors(token)[:1])
    if marker := subword_scheme(tokens):
        return Tokens.from_lines(_merged(line, marker) for line in tokens.lines())
    return tokens
