"""Part-of-speech tags, from the HanTa tagger or from the user's word|TAG text.

A token is a word, perhaps followed by the tag and then the category that it has in its context,
each after a tab. No word holds a tab.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.runtime.progress import progress
from rescoring.text.conventions import is_cased
from rescoring.text.normalisation import TextHandling, plain
from rescoring.text.subwords import split_factors
from rescoring.text.tokens import Numbering, Tokens

TAGGER_MODELS = {
    "en": "morphmodel_en.pgz",
    "de": "morphmodel_ger.pgz",
    "nl": "morphmodel_dutch.pgz",
}


def word_of(token: str) -> str:
    """Return the token without its tag."""
    return token.partition("\t")[0]


def tag_of(token: str) -> str | None:
    """Return the token's tag, or None if it has none."""
    return f"{token}\t".split("\t")[1] or None


def category_of(token: str, out_of_context: str | None = None) -> str | None:
    """Return the category, if any, that linking gave the token; or else `out_of_context`."""
    fields = token.split("\t")
    return (fields[2] or None) if len(fields) == 3 else out_of_context


def with_category(token: str, category: str) -> str:
    """Return the token with this category, which may be empty."""
    return f"{word_of(token)}\t{tag_of(token) or ''}\t{category}"


def is_noun(tag: str | None) -> bool:
    """Return whether `tag` marks a noun in the Penn, BNC, STTS, CGN or Universal tag set."""
    if tag is None:
        return False
    tag = tag.upper()
    return tag.startswith(("N", "PROPN")) and not tag.startswith("NUM")


def parse_user_tags(tokens: Tokens, handling: TextHandling) -> Tokens:
    """Turn each word|TAG of `tokens` into a tagged token, lower-cased if `handling` says so."""

    def parse(token: str) -> list[str]:
        word, tag = split_factors(token)
        word = plain(word)
        if handling.lowercase:
            word = word.lower()
        return [f"{word}\t{tag}"]

    return tokens.rewritten(parse)


def tag_sentences(tokens: Tokens, language: str) -> Tokens:
    """Return the sentences with each word tagged in its context, by the tagger of `language`."""
    tagger = _load_tagger(language)
    cased = is_cased(tokens)

    @cache
    def tag_line(line: str) -> list[str]:
        words = line.split()
        if not words:
            return []
        tags = tagger.tag_sent(words, taglevel=0, casesensitive=cased)
        return [f"{word}\t{tag}" for word, tag in zip(words, tags, strict=True)]

    tagged: list[str] = []
    with progress("tagging", len(tokens), " sentences") as bar:
        for line in tokens.lines():
            tagged += tag_line(line)
            bar.update()
    vocabulary = Numbering()
    ids = vocabulary.ids(tagged)
    return Tokens(list(vocabulary), ids, tokens.offsets)


def tag_word(word: str, language: str, cased: bool) -> str:
    """Return the likeliest tag of `word` in `language`, out of context.

    `cased` says whether the word's capitalisation counts as evidence.
    """
    return _load_tagger(language).analyze(word, taglevel=0, casesensitive=cased)


def most_frequent_tags(tagged_words: Sequence[str], counts: Ints) -> dict[str, str]:
    """Return each word's most frequent tag, given distinct tagged tokens and their counts."""
    token_counts = Counter(dict(zip(tagged_words, counts.tolist(), strict=True)))
    tags: dict[str, str] = {}
    for token, _ in token_counts.most_common():
        tag = tag_of(token)
        if tag:
            tags.setdefault(word_of(token), tag)
    return tags


@cache
def _load_tagger(language: str) -> Any:
    if language not in TAGGER_MODELS:
        raise InputError(f"no tagger for {language!r}; tag the text yourself, as word|TAG")
    from importlib.resources import files

    from HanTa.HanoverTagger import HanoverTagger

    # By full path: HanTa would otherwise unpickle a file of that name in the working folder.
    return HanoverTagger(str(files("HanTa") / TAGGER_MODELS[language]))
