"""Finding a graph's entities in text by their labels."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kgnmt.graph.triples import Graph
from kgnmt.text.words import bare, words_of
from rescoring.arrays import Ints
from rescoring.text.tokens import Tokens

NONE = -1
COMMON_SHARE, COMMON_COUNT = 0.001, 50


class Mention(NamedTuple):
    start: int  # in the text's flat array of words
    stop: int
    candidates: Sequence[int]


def common_words(text: Tokens) -> list[str]:
    """Every large graph has an album called It, and most uses of the word do not mean that."""
    least = max(COMMON_COUNT, COMMON_SHARE * len(text.ids))
    counted = zip(map(bare, text.words), text.word_counts().tolist(), strict=True)
    return sorted({word for word, count in counted if count >= least and word == word.lower()})


def sentences_of(text: Tokens) -> Iterator[tuple[str, ...]]:
    words = np.array([bare(word) for word in text.words], object)[text.ids]
    return (tuple(words[a:b]) for a, b in zip(text.offsets, text.offsets[1:], strict=False))


class Matcher:
    """The longest label wins. Its first letter may be in either case; the rest must agree."""

    def __init__(
        self, labels: Sequence[Sequence[str]], lowercase: bool, common: Collection[str] = ()
    ) -> None:
        owners = [number for number, own in enumerate(labels) for _ in own]
        text = words_of(Tokens.from_lines(label for own in labels for label in own), lowercase)
        self.entities: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.longest: dict[str, int] = defaultdict(int)
        common = set(common)
        for owner, words in zip(owners, sentences_of(text), strict=True):
            if any(word[0].isalpha() and word.lower() not in common for word in words):
                first = words[0]
                for form in {first, first[0].lower() + first[1:], first[0].upper() + first[1:]}:
                    self.entities[form, *words[1:]].append(owner)
                    self.longest[form] = max(self.longest[form], len(words))

    def mentions(self, text: Tokens, overlapping: bool = False) -> Iterator[list[Mention]]:
        """For each sentence."""
        for offset, words in zip(text.offsets.tolist(), sentences_of(text), strict=False):
            found, free = [], 0
            for start, word in enumerate(words):
                longest = self.longest.get(word, 0) if start >= free else 0
                for stop in range(min(start + longest, len(words)), start, -1):
                    if candidates := self.entities.get(words[start:stop]):
                        found.append(Mention(offset + start, offset + stop, candidates))
                        if not overlapping:
                            free = stop
                            break
            yield found

    def occurring(self, text: Tokens) -> set[int]:
        sentences = self.mentions(text, overlapping=True)
        return {entity for found in sentences for m in found for entity in m.candidates}


class Linker(Matcher):
    """Of entities that share a label, takes the one nearest to the sentence's other entities."""

    def __init__(self, graph: Graph, lowercase: bool, common: Collection[str] = ()) -> None:
        super().__init__(graph.labels, lowercase, common)
        self.graph = graph

    @cached_property
    def neighbours(self) -> dict[int, set[int]]:
        found = defaultdict(set)
        for head, _, tail in self.graph.triples.tolist():
            found[head].add(tail)
            found[tail].add(head)
        return found

    def link(self, text: Tokens) -> Ints:
        """Each word's entity, or NONE."""
        entities = np.full(len(text.ids), NONE)
        for mentions in self.mentions(text):
            for mention in mentions:
                entities[mention.start : mention.stop] = self._choose(mention, mentions)
        return entities

    def _choose(self, mention: Mention, sentence: list[Mention]) -> int:
        if len(mention.candidates) == 1:
            return mention.candidates[0]
        context = {e for other in sentence for e in other.candidates} - set(mention.candidates)

        def evidence(entity: int) -> tuple[int, int, int]:
            near = self.neighbours[entity]
            two_steps = sum(not near.isdisjoint(self.neighbours[other]) for other in context)
            return len(near & context), two_steps, len(near)

        return max(mention.candidates, key=evidence)
