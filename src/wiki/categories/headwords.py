"""Which article, if any, a word means."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rescoring.arrays import Ints
from rescoring.text.normalisation import HAN
from wiki.articles import Pages
from wiki.dump.pages import headword
from wiki.words import match_key, stop_words

SAMPLE_BYTES = 1 << 25
# Ranks by frequency, which mean something only in an encyclopedia of some size.
MIN_WORDS_FOR_RANKS = 100_000
FUNCTION_WORD_RANK = 30  # any word this frequent is a function word
STOP_WORD_RANK = 200  # and so is a word this frequent that is on the stop list
EVERYDAY_RANK = 1_500
MIN_USES_TO_JUDGE = 50
MIN_FINAL_FRACTION = 0.05

# A word, perhaps with a qualifier in brackets.
ONE_WORD_TITLE = r"^[^ ]+( ?\([^()]*\))?$"

# The reasons for refusing a word its article. An index stores them as they are.
FUNCTION_WORD = "a function word"
NAME = "only a name has this title"
SPECIAL_SENSE = "an everyday word, with an article on a special sense only"


class Headword(NamedTuple):
    """A word and the article that was chosen for it.

    Attributes:
        key: The word's match key.
        page: The article's row among the pages, or -1 if there is none.
        refusal: Why the word must get no label, or None if it may have one.
    """

    key: str
    page: int
    refusal: str | None


class Candidate(NamedTuple):
    """An article that a word could mean. The first three fields are those of a `Headword`."""

    key: str
    page: int
    refusal: str | None
    is_qualified: bool
    is_redirect: bool
    is_acronym: bool
    is_name: bool
    characters: int

    @property
    def rank(self) -> tuple[int, ...]:
        """The lowest is the word's usual meaning."""
        is_refused = self.refusal is not None
        return is_refused, self.is_qualified, self.is_redirect, self.is_acronym, -self.characters


class WordUsage:
    """How a sample of `pages`, which are in `language`, uses words within a sentence.

    Attributes:
        counts: How often each word occurs, other than at the start of a sentence.
        characters: The length of the text that was counted.
        everyday_words: The most frequent words.
        function_words: The words that are so frequent that they are surely function words.
        possible_function_words: Those, and the rest of the language's stop list.
    """

    def __init__(self, pages: Pages, language: str) -> None:
        self.counts = _count_words_within_sentences(pages)
        self.characters = sum((len(word) + 1) * count for word, count in self.counts.items())
        by_frequency = []
        if self.counts.total() >= MIN_WORDS_FOR_RANKS:
            by_frequency = [word for word, _ in self.counts.most_common(EVERYDAY_RANK)]
        stop_list = stop_words(language)
        self.everyday_words = set(by_frequency)
        self.function_words = set(by_frequency[:FUNCTION_WORD_RANK])
        self.function_words.update(stop_list.intersection(by_frequency[:STOP_WORD_RANK]))
        self.possible_function_words = self.function_words | stop_list

    def is_mostly_lower(self, key: str) -> bool:
        """Return whether the word `key` is in lower case over twice as often as capitalised."""
        capitalised_count = self.counts[key.title()] + self.counts[key.upper()]
        return self.counts[key] > 1 + 2 * capitalised_count

    def ends_phrases(self, key: str) -> bool:
        """Return whether a mark follows the word as often as one follows a noun, or it is rare.

        Adjectives such as 'major' and 'technical' seldom end a phrase.
        """
        final_uses = self.counts[f"{key},"] + self.counts[f"{key}."]
        uses = self.counts[key] + final_uses
        return uses < MIN_USES_TO_JUDGE or final_uses >= MIN_FINAL_FRACTION * uses

    def is_count_noun(self, key: str) -> bool:
        """Return whether a frequent word ends phrases and has a plural in -s, as 'year' does."""
        plural_uses = self.counts[f"{key}s"]
        is_frequent = plural_uses >= max(MIN_USES_TO_JUDGE, self.counts[key] / 10)
        return is_frequent and len(key) > 2 and self.ends_phrases(key)

    def is_topic_of(self, key: str, uses: int, characters: int) -> bool:
        """Return whether an article of so many `characters`, with so many `uses`, dwells on `key`.

        This is asked because stop lists also hold nouns such as 'world'.
        """
        is_suspect = key in self.function_words or len(key) <= 3
        if uses < 3 or (is_suspect and not self.is_count_noun(key)):
            return False
        usual_rate = (self.counts[key] + self.counts[key.title()]) / max(1, self.characters)
        return uses / characters > 10 * usual_rate


def _count_words_within_sentences(pages: Pages) -> Counter[str]:
    totals: Counter[str] = Counter()
    for shard in pages.sample_shards(SAMPLE_BYTES):
        _, tokens = pages.read_articles(shard)
        ends_sentence = np.array([word[-1] in ".!?" for word in tokens.words], bool)
        is_within_sentence = ~np.roll(ends_sentence[tokens.ids], 1)
        counts = np.bincount(tokens.ids[is_within_sentence], minlength=len(tokens.words))
        totals.update(dict(zip(tokens.words, counts.tolist(), strict=True)))
    return totals


def one_word_titles(
    metadata: pa.Table, target_rows: Ints, usage: WordUsage, language: str
) -> Iterator[Candidate]:
    """Judge each title that is one word.

    Args:
        metadata: A row for each page.
        target_rows: The row of the article that each page leads to, or -1.
        usage: How the encyclopedia uses words.
        language: The language of the titles.
    """
    is_one_word = pc.match_substring_regex(metadata["title"], ONE_WORD_TITLE).to_numpy()
    rows = np.flatnonzero((target_rows >= 0) & is_one_word)
    titles = zip(
        rows,
        metadata["title"].take(rows).to_pylist(),
        metadata["lower_uses"].to_numpy()[rows].tolist(),
        metadata["name_uses"].to_numpy()[rows].tolist(),
        metadata["characters"].to_numpy()[target_rows[rows]].tolist(),
        strict=True,
    )
    for row, title, lower_uses, name_uses, characters in titles:
        word = headword(title)
        key = match_key(word, language)
        letter_count = sum(map(str.isalpha, key))
        if letter_count < 2 and not HAN.search(key):
            continue
        page = int(target_rows[row])
        is_redirect = page != row
        is_qualified = word != title
        is_acronym = word[1:] != word[1:].lower()
        is_name = is_acronym or name_uses > lower_uses

        refusal = None
        if key in usage.possible_function_words and (
            is_qualified or not usage.is_topic_of(key, lower_uses + name_uses, characters)
        ):
            refusal = FUNCTION_WORD
        elif is_name and usage.is_mostly_lower(key):
            refusal = NAME
        elif is_qualified and key in usage.everyday_words:
            refusal = SPECIAL_SENSE
        yield Candidate(
            key, page, refusal, is_qualified, is_redirect, is_acronym, is_name, characters
        )


def choose_headwords(candidates: Iterable[Candidate], usage: WordUsage) -> Iterator[Headword]:
    """Yield the article that each word means out of context, and then the function words.

    A plain title beats a redirect, which beats a qualified title; then the longest article wins.
    """
    best: dict[str, Candidate] = {}
    for word in candidates:
        if word.key not in best or word.rank < best[word.key].rank:
            best[word.key] = word
    for word in best.values():
        yield Headword(word.key, word.page, word.refusal)
    # These must not reach an article through their lemma either, as 'was' would through 'Be'.
    for key in sorted(usage.possible_function_words - best.keys()):
        yield Headword(key, page=-1, refusal=FUNCTION_WORD)
