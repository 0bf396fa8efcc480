"""Which of the references' entities a translation has, by where a system could have learnt them."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from kgnmt.graph.linker import LabelMatcher, common_words
from kgnmt.text.words import bare_sentences, split_words
from rescoring.arrays import Bools
from rescoring.text.tokens import Tokens

# After one of these, a capital letter is no sign of a name.
SENTENCE_OPENERS = set(".!?:\"“«'-–—(")
# The matcher is given all the graphs' labels as one entity, with this id.
GRAPH_LABELS_ID = 0


class EntityGroup(IntEnum):
    """Whether an entity occurs in a graph, in the training text, in both or in neither."""

    BOTH = 0
    GRAPH_ONLY = 1
    TEXT_ONLY = 2
    NEITHER = 3


GROUP_TITLES = ("both", "graph only", "text only", "neither")  # by EntityGroup


class _EntityOccurrence(NamedTuple):
    sentence_index: int
    words: tuple[str, ...]
    in_graph: bool


class ReferenceEntities:
    """The entities in a test set's references.

    An entity is a match of a label, or else a run of capitalised words inside a sentence.

    Args:
        references: The reference translations.
        training_text: The target side of the training text.
        graph_labels: The labels of all the graphs' entities.
        other_labels: More names to look for.

    Attributes:
        names: Each entity's words, with a space between them.
        sentence_indices: Each entity's sentence.
        groups: Each entity's `EntityGroup`.
    """

    def __init__(
        self,
        references: list[str],
        training_text: Tokens,
        graph_labels: list[str],
        other_labels: list[str],
    ) -> None:
        reference_words = split_words(Tokens.from_lines(references), lowercase=False)
        is_lowercase = all(line == line.lower() for line in references)
        common = common_words(split_words(training_text, lowercase=False))
        label_matcher = LabelMatcher([graph_labels, other_labels], is_lowercase, common)
        entities = list(_find_occurrences(reference_words, label_matcher))
        self.names = [" ".join(entity.words) for entity in entities]
        self.sentence_indices = np.array([entity.sentence_index for entity in entities], np.int64)

        name_matcher = LabelMatcher([[name] for name in self.names], lowercase=True)
        seen_in_training = name_matcher.find_entities(split_words(training_text, lowercase=True))
        in_text = np.isin(np.arange(len(entities)), list(seen_in_training))
        in_graph = np.array([entity.in_graph for entity in entities], bool)
        self.groups = np.full(len(entities), EntityGroup.NEITHER, np.int64)
        self.groups[in_graph & in_text] = EntityGroup.BOTH
        self.groups[in_graph & ~in_text] = EntityGroup.GRAPH_ONLY
        self.groups[~in_graph & in_text] = EntityGroup.TEXT_ONLY

    def count_by_group(self, mask: Bools | None = None) -> list[int]:
        """Return the number of entities in each group: all of them, or those in `mask`."""
        groups = self.groups if mask is None else self.groups[mask]
        return np.bincount(groups, minlength=len(EntityGroup)).tolist()

    def are_translated(self, translations: list[str]) -> Bools:
        """Return, for each entity, whether its sentence in `translations` has it in any casing."""
        sentences = bare_sentences(split_words(Tokens.from_lines(translations), lowercase=True))
        # The outer spaces make a name match only whole words.
        lines = [f" {' '.join(words)} " for words in sentences]
        is_translated = [
            f" {name.lower()} " in lines[sentence_index]
            for name, sentence_index in zip(self.names, self.sentence_indices, strict=True)
        ]
        return np.array(is_translated, bool)


def _find_occurrences(text: Tokens, matcher: LabelMatcher) -> Iterator[_EntityOccurrence]:
    """Yield each sentence's label matches, and then its other runs of capitalised words."""
    sentences = zip(bare_sentences(text), matcher.find_mentions(text), strict=True)
    for sentence_index, (words, mentions) in enumerate(sentences):
        previous_words = (".", *words)
        looks_like_name = [
            word[0].isupper() and len(word) > 1 and previous not in SENTENCE_OPENERS
            for previous, word in zip(previous_words, words, strict=False)
        ]
        offset = int(text.offsets[sentence_index])
        for mention in mentions:
            start = mention.start - offset
            stop = mention.stop - offset
            for position in range(start, stop):
                looks_like_name[position] = False
            in_graph = GRAPH_LABELS_ID in mention.candidates
            yield _EntityOccurrence(sentence_index, words[start:stop], in_graph)
        for is_name, run in groupby(zip(looks_like_name, words, strict=True), key=itemgetter(0)):
            if is_name:
                name = tuple(word for _, word in run)
                yield _EntityOccurrence(sentence_index, name, in_graph=False)
