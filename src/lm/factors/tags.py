"""Part-of-speech tags, from the HanTa tagger or from the user's word|TAG text.

A word that is tagged in its context is written with a tab before its tag, as no word holds one.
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
    return token.partition("\t")[0]


def tag_of(token: str) -> str | None:
    return token.partition("\t")[2] or None


def is_noun(tag: str | None) -> bool:
    """In the Penn, BNC, STTS, CGN and Universal tag sets."""
    return (
        tag is not None
        and tag.upper().startswith(("N", "PROPN"))
        and not tag.upper().startswith("NUM")
    )


def with_own_tags(tokens: Tokens, text: TextHandling) -> Tokens:
    def rewrite(token: str) -> list[str]:
        word, tag = split_factors(token)
        return [f"{plain(word).lower() if text.lowercase else plain(word)}\t{tag}"]

    return tokens.rewritten(rewrite)


@cache
def _tagger(language: str) -> Any:
    if language not in TAGGER_MODELS:
        raise InputError(f"no tagger for {language!r}; tag the text yourself, as word|TAG")
    from importlib.resources import files

    from HanTa.HanoverTagger import HanoverTagger

    # By full path: HanTa would otherwise unpickle a file of that name in the working folder.
    return HanoverTagger(str(files("HanTa") / TAGGER_MODELS[language]))


def in_context(tokens: Tokens, language: str) -> Tokens:
    tagger, cased, numbering = _tagger(language), is_cased(tokens), Numbering()

    @cache
    def tag(line: str) -> list[str]:
        words = line.split()
        tags = tagger.tag_sent(words, taglevel=0, casesensitive=cased) if words else []
        return [f"{word}\t{tag}" for word, tag in zip(words, tags, strict=True)]

    tagged: list[str] = []
    with progress("tagging", len(tokens), " sentences") as bar:
        for line in tokens.lines():
            tagged += tag(line)
            bar.update()
    ids = numbering.ids(tagged)
    return Tokens(list(numbering), ids, tokens.offsets)


def most_frequent_tags(tagged_words: Sequence[str], counts: Ints) -> dict[str, str]:
    uses = Counter(dict(zip(tagged_words, counts.tolist(), strict=True)))
    tags: dict[str, str] = {}
    for token, _ in uses.most_common():
        if tag := tag_of(token):
            tags.setdefault(word_of(token), tag)
    return tags


def tag_alone(word: str, language: str, cased: bool) -> str:
    return _tagger(language).analyze(word, taglevel=0, casesensitive=cased)
