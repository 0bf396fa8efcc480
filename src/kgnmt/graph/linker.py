"""Entity linking: finding a graph's entities in text by their labels."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from kgnmt.graph.triples import Graph
from kgnmt.text.words import bare_sentences, bare_word, split_words
from rescoring.arrays import Ints
from rescoring.text.tokens import Tokens

NONE = -1
# A common word reaches both this relative frequency and this count.
MIN_COMMON_FREQUENCY = 0.001
MIN_COMMON_COUNT = 50


class Mention(NamedTuple):
    """A span of words that matches a label.

    Attributes:
        start: The index of its first word in the text's flat array of words.
        stop: The index after its last word.
        candidates: The ids of the entities that have this label.
    """

    start: int
    stop: int
    candidates: Sequence[int]


def common_words(text: Tokens) -> list[str]:
    """Return the frequent lowercase words of `text`, sorted. They should not be linked.

    Every large graph has an album called It, and most uses of the word do not mean that.
    """
    min_count = max(MIN_COMMON_COUNT, MIN_COMMON_FREQUENCY * len(text.ids))
    counts = zip(map(bare_word, text.words), text.word_counts().tolist(), strict=True)
    return sorted({word for word, count in counts if count >= min_count and word == word.lower()})


class LabelMatcher:
    """Finds labels in text. A label's first letter may be in either case; the rest must agree.

    Args:
        labels: For each entity, its labels.
        lowercase: Whether to lowercase the labels, for lowercased text.
        common: Common words. A label of only these, numbers and punctuation is left out.

    Attributes:
        entities_by_label: The ids of the entities that have each label, given as its words.
        max_label_length: The most words in a label, by its first word.
    """

    def __init__(
        self, labels: Sequence[Sequence[str]], lowercase: bool, common: Collection[str] = ()
    ) -> None:
        self.entities_by_label: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.max_label_length: dict[str, int] = defaultdict(int)
        common = set(common)
        entities = [entity for entity, entity_labels in enumerate(labels) for _ in entity_labels]
        label_text = split_words(Tokens.from_lines(chain.from_iterable(labels)), lowercase)
        for entity, words in zip(entities, bare_sentences(label_text), strict=True):
            if not any(word[0].isalpha() and word.lower() not in common for word in words):
                continue
            first_word = words[0]
            uncapitalised = first_word[0].lower() + first_word[1:]
            capitalised = first_word[0].upper() + first_word[1:]
            for variant in {first_word, uncapitalised, capitalised}:
                self.entities_by_label[(variant, *words[1:])].append(entity)
                self.max_label_length[variant] = max(self.max_label_length[variant], len(words))

    def find_mentions(self, text: Tokens, overlapping: bool = False) -> Iterator[list[Mention]]:
        """Yield the mentions in each sentence of `text`, which is split into words.

        From left to right, the longest label wins. With `overlapping`, every match is a mention.
        """
        for offset, words in zip(text.offsets.tolist(), bare_sentences(text), strict=False):
            mentions = []
            previous_stop = 0
            for start, word in enumerate(words):
                if start < previous_stop:
                    continue
                max_stop = min(start + self.max_label_length.get(word, 0), len(words))
                for stop in range(max_stop, start, -1):
                    if candidates := self.entities_by_label.get(words[start:stop]):
                        mentions.append(Mention(offset + start, offset + stop, candidates))
                        if not overlapping:
                            previous_stop = stop
                            break
            yield mentions

    def find_entities(self, text: Tokens) -> set[int]:
        """Return the ids of all entities that have a label anywhere in `text`."""
        entities: set[int] = set()
        for mentions in self.find_mentions(text, overlapping=True):
            for mention in mentions:
                entities.update(mention.candidates)
        return entities


class EntityLinker(LabelMatcher):
    """Links text to the entities of `graph`. The other arguments are those of `LabelMatcher`.

    Of entities that share a label, it takes the one nearest to the sentence's other entities.
    """

    def __init__(self, graph: Graph, lowercase: bool, common: Collection[str] = ()) -> None:
        super().__init__(graph.labels, lowercase, common)
        self.graph = graph

    @cached_property
    def neighbours(self) -> dict[int, set[int]]:
        """For each entity, those that share a triple with it."""
        neighbours = defaultdict(set)
        for head, _, tail in self.graph.triples.tolist():
            neighbours[head].add(tail)
            neighbours[tail].add(head)
        return neighbours

    def link(self, text: Tokens) -> Ints:
        """Return the entity id of each word of `text`, or NO_ENTITY."""
        entities = np.full(len(text.ids), NONE)
        for mentions in self.find_mentions(text):
            for mention in mentions:
                entities[mention.start : mention.stop] = self._disambiguate(mention, mentions)
        return entities

    def _disambiguate(self, mention: Mention, sentence_mentions: list[Mention]) -> int:
        if len(mention.candidates) == 1:
            return mention.candidates[0]
        context = {entity for other in sentence_mentions for entity in other.candidates}
        context -= set(mention.candidates)

        def evidence(entity: int) -> tuple[int, int, int]:
            """The context entities one hop away, those two hops away, and the entity's degree."""
            neighbours = self.neighbours[entity]
            one_hop = len(neighbours & context)
            two_hops = sum(not neighbours.isdisjoint(self.neighbours[other]) for other in context)
            return one_hop, two_hops, len(neighbours)

        return max(mention.candidates, key=evidence)
