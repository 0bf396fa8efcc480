"""What an encyclopedia says for one hypothesis and against another, in terms that a reader sees."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rescoring.arrays import Ints, concatenated_ranges
from rescoring.kernels.jit import kernel
from rescoring.text.conventions import Conventions
from rescoring.text.normalisation import TextHandling
from rescoring.text.tokens import Tokens
from wiki.articles import Pages
from wiki.index import Index
from wiki.ngrams.postings import Postings
from wiki.ngrams.tokeniser import is_punctuation, tokenise
from wiki.ngrams.trie import COUNT, COUNT_STEP, NAME_FLAG, Trie, find_child
from wiki.ngrams.vocabulary import UNKNOWN, Vocabulary

MAX_ORDER = 4
MAX_EXACT_COUNT = 5
MAX_ARTICLES = 3
MIN_SHARED_WORDS = 2  # with an article, which one word alone does not show to be relevant


class Phrase(msgspec.Struct, frozen=True):
    """Some words, and about how often the articles have them: counts are stored to within 9%."""

    text: str
    count: int


class Evidence(msgspec.Struct, frozen=True):
    """Why an index prefers the new hypothesis, as far as that shows.

    Attributes:
        found: The longest phrase of the articles that only the new one has.
        unseen: The shortest phrase that only the old one has, and no article.
        entities: The titles of the articles that only the new one's words name.
        articles: The titles of those nearest to the sentence, of all that have a new word.
    """

    found: Phrase | None
    unseen: str | None
    entities: list[str]
    articles: list[str]

    def phrases(self) -> str:
        """Return `found` and `unseen` as a sentence, which is empty if there is neither."""
        parts = []
        if self.found:
            count = self.found.count
            times = (
                "once" if count == 1 else f"{'about ' * (count > MAX_EXACT_COUNT)}{count:,} times"
            )
            parts.append(f"has “{self.found.text}” {times}")
        if self.unseen:
            parts.append(f"never has “{self.unseen}”")
        return ", and ".join(parts)


class _Sentence(NamedTuple):
    words: list[str]
    ids: Ints
    counts: Ints  # of the n-gram at each position, by order; a known word's is 1


def gather_evidence(
    index: Index, old: Tokens, new: Tokens, conventions: Conventions
) -> list[Evidence]:
    """Compare each of the `new` hypotheses with its `old` one. `conventions` are their list's."""
    if not len(new):
        return []
    folder = index.part("ngrams")
    vocabulary = Vocabulary(folder)
    trie = Trie.load(folder, conventions.is_punctuated)
    postings = Postings.load(folder)

    def sentences(tokens: Tokens) -> Iterator[_Sentence]:
        tokens = tokenise(tokens, index.language, conventions.is_punctuated, conventions.is_penn)
        index_ids = vocabulary.ids(tokens.words)
        for start, end in zip(tokens.offsets[:-1], tokens.offsets[1:], strict=True):
            ids = index_ids[tokens.ids[start:end]]
            words = [tokens.words[word] for word in tokens.ids[start:end]]
            yield _Sentence(words, ids, _ngram_counts(trie, ids))

    titles = Pages(index.path / "pages").article_titles()
    entities = _new_entities(index, old, new, conventions)
    evidence = []
    for number, (before, after) in enumerate(zip(sentences(old), sentences(new), strict=True)):
        gained, lost = _only_in(after, before), _only_in(before, after)
        found = max(
            (p for p in gained if p.count), key=lambda p: (p.text.count(" "), p.count), default=None
        )
        unseen = next((phrase.text for phrase in lost if not phrase.count), None)
        articles = titles.take(_nearest_with_new_words(postings, before.ids, after.ids))
        evidence.append(Evidence(found, unseen, entities[number], articles.to_pylist()))
    return evidence


def _only_in(sentence: _Sentence, other: _Sentence) -> list[Phrase]:
    """Return its phrases that the other lacks, shortest first. Known words alone are left out."""
    other_text = f" {' '.join(other.words)} "
    phrases = []
    for order in range(1, MAX_ORDER + 1):
        for start in range(len(sentence.words) - order + 1):
            words = sentence.words[start : start + order]
            count = int(sentence.counts[start, order - 1])
            is_telling = (order > 1 or not count) and not (
                is_punctuation(words[0]) or is_punctuation(words[-1])
            )
            if is_telling and f" {' '.join(words)} " not in other_text:
                phrases.append(Phrase(" ".join(words), count))
    return phrases


@kernel
def _ngram_counts(trie: Trie, ids: Ints) -> Ints:
    counts = np.zeros((len(ids), MAX_ORDER), np.int64)
    for start in range(len(ids)):
        counts[start, 0] = ids[start] != UNKNOWN
        node: Any = np.int64(ids[start])
        for order in range(1, min(MAX_ORDER, len(ids) - start)):
            if order == 1:
                children, words, values = trie.children1, trie.words2, trie.values2
            elif order == 2:
                children, words, values = trie.children2, trie.words3, trie.values3
            else:
                children, words, values = trie.children3, trie.words4, trie.values4
            node = find_child(children, words, node, ids[start + order])
            if node >= 0:
                counts[start, order] = round(
                    np.exp(values[node, COUNT] % NAME_FLAG * COUNT_STEP) - 1
                )
    return counts


def _nearest_with_new_words(postings: Postings, old_ids: Ints, new_ids: Ints) -> Ints:
    """They are ranked as the scorer ranks them. Only words that tell a topic have postings."""
    words = np.unique(new_ids)
    starts = postings.offsets[words]
    lengths = postings.offsets[words + 1] - starts
    entries = concatenated_ranges(starts, lengths)
    entry_words = np.repeat(words, lengths)
    articles, places = np.unique(postings.articles[entries], return_inverse=True)
    similarities = np.bincount(places, postings.idf[entry_words] * np.sqrt(postings.probs[entries]))
    has_new_word = np.bincount(places, ~np.isin(entry_words, old_ids)) > 0
    kept = np.flatnonzero(has_new_word & (np.bincount(places) >= MIN_SHARED_WORDS))
    return articles[kept[np.argsort(-similarities[kept], stable=True)[:MAX_ARTICLES]]]


def _new_entities(
    index: Index, old: Tokens, new: Tokens, conventions: Conventions
) -> list[list[str]]:
    """Return, for each sentence, the titles of the names that have a word which is new to it."""
    handling = TextHandling(index.language)
    old, new = (handling.apply(tokens, conventions.is_tokenised()) for tokens in (old, new))
    titles = index.graph.named_articles(new, conventions.case == "mixed")
    entities = []
    for old_line, new_line, start in zip(old.lines(), new.lines(), new.offsets, strict=False):
        old_words = set(old_line.split())
        own = (
            titles[place]
            for place, word in enumerate(new_line.split(), start)
            if word not in old_words
        )
        entities.append(list(dict.fromkeys(filter(None, own))))
    return entities
