"""The tokeniser of one of a system's languages: from sentences to unit ids, and back.

A unit is an item of the vocabulary: a BPE piece, a word, a character or a whole entity.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from kgnmt.graph.facts import local_name
from kgnmt.graph.linker import NONE, EntityLinker, Mention
from kgnmt.graph.triples import Graph
from kgnmt.text.words import (
    JOINER,
    SPACE,
    is_annotated,
    joined,
    split_annotations,
    split_words,
    strip_annotations,
)
from rescoring.arrays import Ints, offsets_from_lengths
from rescoring.text.tokens import Numbering, Tokens

END = 0  # also starts a sentence, and pads one
UNKNOWN = 1
SPECIAL_UNITS = ["▁</s>", "▁<unk>"]  # no word has them, as its brackets would be split off
ENTITY_SEPARATOR = "\t"  # between a word and its entity's id, in a unit
CHARACTER_UNIT = re.compile(f"{SPACE}?{JOINER}?[^{JOINER}]{JOINER}?")


def without_entity(unit: str) -> str:
    """Return a word or unit without the entity id that is attached to it, if any."""
    return unit.partition(ENTITY_SEPARATOR)[0]


def mention_as_word(words: Tokens, mention: Mention) -> str:
    """Return a mention in the text `words` as one word, with a SPACE between its words."""
    return SPACE.join(words.words[word_id] for word_id in words.ids[mention.start : mention.stop])


class TokeniserSettings(msgspec.Struct, frozen=True, kw_only=True):
    """A tokeniser's settings and vocabulary, as they are stored.

    Attributes:
        granularity: The kind of unit: "bpe", "word", "character", "hybrid" or "entity".
        lowercase: Whether text is lowercased.
        tokenised: Whether the training text was tokenised.
        annotated: Whether text may mark its entities, as in word|Entity.
        language: The language, for tokenising and detokenising other text to match.
        links: How words are linked to entities. With "input", a word's entity is a second input
            beside it. With "output", it is part of the unit, to be predicted.
        common: Frequent words, which are not taken for entities.
        units: The vocabulary, in the order of its ids.
    """

    granularity: str
    lowercase: bool
    tokenised: bool
    annotated: bool = False
    language: str | None = None
    links: str | None = None
    common: list[str] = []
    units: list[str] = []


@dataclass(frozen=True)
class Side:
    """Encodes one language's text as unit ids, and decodes them. Its length is the vocabulary's.

    Attributes:
        settings: The settings and the vocabulary.
        bpe: A serialised SentencePiece model, or nothing if the units need none.
        graph: The knowledge graph, only where text is linked to it.
    """

    spelling: TokeniserSettings
    bpe: bytes = b""
    graph: Graph | None = None

    def __len__(self) -> int:
        return len(self.spelling.units)

    @cached_property
    def unit_ids(self) -> dict[str, int]:
        """The id of each unit in the vocabulary."""
        return {unit: unit_id for unit_id, unit in enumerate(self.spelling.units)}

    @cached_property
    def linker(self) -> EntityLinker:
        """The entity linker. Only a tokeniser with a graph has one."""
        assert self.graph
        return EntityLinker(self.graph, self.spelling.lowercase, self.spelling.common)

    @cached_property
    def sentencepiece(self) -> Any:
        """The SentencePiece processor, loaded from `bpe`."""
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=self.bpe)

    def words(self, text: Tokens) -> Tokens:
        """Return `text` split into words, without annotations and in the system's casing."""
        if self.spelling.annotated:
            text = strip_annotations(text)
        return split_words(text, self.spelling.lowercase)

    def words_with_entities(self, text: Tokens) -> Tokens:
        """Return the words of `text`, with entities marked as the units need them.

        With entity units, each mention becomes one word. With output links, each word of a mention
        gets its entity's id attached. Otherwise nothing is marked.
        """
        words = self.words(text)
        if self.spelling.granularity == "entity" and self.graph:
            return self._merge_mentions(words)
        if self.spelling.links == "output":
            return _attach_entities(words, self._link_entities(text, words))
        return words

    def split_word(self, word: str) -> list[str]:
        """Return the units of a word. They may be out of the vocabulary."""
        granularity = self.spelling.granularity
        whole_word = SPACE + word
        if granularity == "word":
            return [whole_word if whole_word in self.unit_ids else without_entity(whole_word)]
        if granularity in ("hybrid", "entity") and whole_word in self.unit_ids:
            return [whole_word]
        if self.bpe:
            return self.sentencepiece.encode(word.replace(SPACE, " "), out_type=str)
        return CHARACTER_UNIT.findall(whole_word)

    def segment(self, text: Tokens) -> Tokens:
        """Return `text` split into units. They may be out of the vocabulary."""
        return self.words_with_entities(text).rewritten(self.split_word)

    def encode(self, text: Tokens) -> Tokens:
        """Return the unit ids of each sentence of `text`, with UNKNOWN for an OOV unit.

        With input links, an id holds the entity too: it is the unit's id plus
        `len(self) * (entity - NO_ENTITY)`.
        """
        units = self.segment(text)
        vocabulary_ids = [self.unit_ids.get(unit, UNKNOWN) for unit in units.words]
        ids = np.array(vocabulary_ids, np.int64)[units.ids]
        if self.spelling.links == "input":
            ids += len(self) * (self._link_entities(text, self.words(text)) - NONE)
        return Tokens(self.spelling.units, ids, units.offsets)

    def decode(self, ids: list[int], replacements: list[str] | None = None) -> str:
        """Return the text of one sentence's unit `ids`.

        `replacements` holds, for each unit, the word that stands in for it if it is <unk>.
        """
        units = [without_entity(self.spelling.units[unit_id]) for unit_id in ids]
        if replacements:
            for position, (unit_id, word) in enumerate(zip(ids, replacements, strict=True)):
                if unit_id == UNKNOWN:
                    units[position] = SPACE + word
        return joined(units)

    def unit_entities(self) -> Ints:
        """Return the entity id that is attached to each unit of the vocabulary, or NO_ENTITY."""
        suffixes = [unit.partition(ENTITY_SEPARATOR)[2] for unit in self.spelling.units]
        return np.array([int(suffix) if suffix else NONE for suffix in suffixes])

    def with_vocabulary(self, units: list[str]) -> "Side":
        """Return a copy whose vocabulary is the special units and then `units`, each once."""
        vocabulary = list(dict.fromkeys(SPECIAL_UNITS + units))
        return replace(self, spelling=msgspec.structs.replace(self.spelling, units=vocabulary))

    def _link_entities(self, text: Tokens, words: Tokens) -> Ints:
        """Each word's entity: from annotations if the text has any, or else from the linker."""
        has_annotations = self.spelling.annotated and any(map(is_annotated, text.words))
        if not has_annotations:
            return self.linker.link(words)
        _, entity_names, name_indices = split_annotations(text)
        entity_ids = {name: entity for entity, name in enumerate(self.linker.graph.names)}
        entities = [entity_ids.get(local_name(name), NONE) for name in entity_names]
        return np.array(entities, np.int64)[name_indices]

    def _merge_mentions(self, words: Tokens) -> Tokens:
        """Replace the words of each entity mention by one word."""
        word_ids = Numbering((word, word_id) for word_id, word in enumerate(words.words))
        ids = words.ids.copy()
        is_kept = np.ones(len(words.ids), bool)
        for mentions in self.linker.find_mentions(words):
            for mention in mentions:
                ids[mention.start] = word_ids[mention_as_word(words, mention)]
                is_kept[mention.start + 1 : mention.stop] = False
        offsets = offsets_from_lengths(is_kept)[words.offsets]
        return Tokens(list(word_ids), ids[is_kept], offsets)


def _attach_entities(words: Tokens, entities: Ints) -> Tokens:
    """Append its entity's id to each word that has one."""
    # One key for each pair: the word's id in the high 32 bits, and the entity's in the low ones.
    keys = (words.ids.astype(np.int64) << 32) | (entities - NONE)
    del entities  # as long as the corpus
    distinct_keys, ids = np.unique(keys, return_inverse=True)
    linked_words = []
    for key in distinct_keys.tolist():
        word = words.words[key >> 32]
        entity = (key & 0xFFFFFFFF) + NONE
        linked_words.append(word if entity == NONE else f"{word}{ENTITY_SEPARATOR}{entity}")
    return Tokens(linked_words, ids, words.offsets)
