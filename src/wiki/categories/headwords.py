"""Which article, if any, a word means."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rescoring.arrays import Bools, Ints
from rescoring.text.normalisation import HAN
from wiki.articles import Pages
from wiki.dump.pages import headword
from wiki.words import match_key, stop_words

SAMPLE_BYTES = 1 << 25
# Ranks by frequency, which mean something only in an encyclopedia of some size.
MIN_WORDS_FOR_RANKS = 100_000
GRAMMAR_RANK, LISTED_GRAMMAR_RANK, EVERYDAY_RANK = 30, 200, 1_500

FUNCTION_WORD = "a function word"
NAME = "only a name has this title"
SPECIAL_SENSE = "an everyday word, with an article on a special sense only"


class Headword(NamedTuple):
    key: str
    page: int
    refusal: str | None


class Usage:
    """How the encyclopedia itself uses words within a sentence."""

    def __init__(self, pages: Pages, language: str) -> None:
        self.counts: Counter[str] = Counter()
        for shard in pages.sample(SAMPLE_BYTES):
            _, tokens = pages.articles(shard)
            ends_sentence = np.array([word[-1] in ".!?" for word in tokens.words], bool)
            within = ~np.roll(ends_sentence[tokens.ids], 1)
            counts = np.bincount(tokens.ids[within], minlength=len(tokens.words))
            self.counts.update(dict(zip(tokens.words, counts.tolist(), strict=True)))
        self.characters = sum((len(word) + 1) * count for word, count in self.counts.items())
        ranks = EVERYDAY_RANK if self.counts.total() >= MIN_WORDS_FOR_RANKS else 0
        ranked = [word for word, _ in self.counts.most_common(ranks)]
        listed = stop_words(language)
        self.everyday = set(ranked)
        self.grammar = {*ranked[:GRAMMAR_RANK], *listed.intersection(ranked[:LISTED_GRAMMAR_RANK])}
        self.suspects = self.grammar | listed

    def is_mostly_lower(self, key: str) -> bool:
        return self.counts[key] > 1 + 2 * (self.counts[key.title()] + self.counts[key.upper()])

    def is_topic_of(self, key: str, uses: int, characters: int) -> bool:
        """Whether an article dwells on the word. Stop lists also hold nouns such as 'world'."""
        usual = (self.counts[key] + self.counts[key.title()]) / max(1, self.characters)
        could_be = key not in self.grammar and len(key) > 3
        return could_be and uses >= 3 and uses / characters > 10 * usual


def choose_headwords(
    table: pa.Table, candidates: Bools, articles: Ints, usage: Usage, language: str
) -> Iterator[Headword]:
    """One page for each one-word title. `articles` holds the row that each row leads to.

    A plain title beats a redirect, which beats a qualified title; then the longest article wins.
    """
    one_word = pc.match_substring_regex(table["title"], r"^[^ ]+( ?\([^()]*\))?$")
    rows = np.flatnonzero(candidates & (articles >= 0) & one_word.to_numpy())
    lower_uses, name_uses = (
        table[c].to_numpy()[rows].tolist() for c in ("lower_uses", "name_uses")
    )
    sizes = table["characters"].to_numpy()[articles[rows]].tolist()
    titles = table["title"].take(rows).to_pylist()
    best: dict[str, tuple[tuple[bool, bool, bool, bool, int], Headword]] = {}
    for row, title, lower, name, size in zip(
        rows, titles, lower_uses, name_uses, sizes, strict=True
    ):
        word, page = headword(title), int(articles[row])
        key = match_key(word, language)
        if sum(map(str.isalpha, key)) < 2 and not HAN.search(key):
            continue
        is_qualified, is_acronym = word != title, word[1:] != word[1:].lower()
        refusal = None
        if key in usage.suspects and (
            is_qualified or not usage.is_topic_of(key, lower + name, size)
        ):
            refusal = FUNCTION_WORD
        elif (is_acronym or name > lower) and usage.is_mostly_lower(key):
            refusal = NAME
        elif is_qualified and key in usage.everyday:
            refusal = SPECIAL_SENSE
        rank = (refusal is not None, is_qualified, page != row, is_acronym, -size)
        if key not in best or rank < best[key][0]:
            best[key] = rank, Headword(key, page, refusal)
    yield from (entry for _, entry in best.values())
    # These must not reach an article through their lemma either, as 'was' would through 'Be'.
    yield from (Headword(key, -1, FUNCTION_WORD) for key in sorted(usage.suspects - best.keys()))
