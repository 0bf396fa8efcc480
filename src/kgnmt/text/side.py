"""One language of a system: how its sentences become numbered units, and back."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from kgnmt.graph.facts import local_name
from kgnmt.graph.linker import NONE, Linker
from kgnmt.graph.triples import Graph
from kgnmt.text.words import JOINER, SPACE, is_annotated, joined, without_annotations, words_of
from rescoring.arrays import Ints, offsets_from_lengths
from rescoring.text.tokens import Numbering, Tokens

END, UNKNOWN = 0, 1  # END also starts a sentence, and pads one
SPECIAL_UNITS = ["▁</s>", "▁<unk>"]  # no word has them, as its brackets would be split off
LINK = "\t"  # between a word and its entity's number, in a unit
LETTER = re.compile(f"{SPACE}?{JOINER}?[^{JOINER}]{JOINER}?")


class Spelling(msgspec.Struct, frozen=True, kw_only=True):
    granularity: str
    lowercase: bool
    tokenised: bool
    annotated: bool = False
    language: str | None = None  # for tokenising and detokenising other text to match
    # "input": a word's entity comes beside it. "output": it is part of the unit, to be predicted.
    links: str | None = None
    common: list[str] = []
    units: list[str] = []


@dataclass(frozen=True)
class Side:
    spelling: Spelling
    bpe: bytes = b""
    graph: Graph | None = None  # only where text is linked to it

    def __len__(self) -> int:
        return len(self.spelling.units)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {unit: number for number, unit in enumerate(self.spelling.units)}

    @cached_property
    def linker(self) -> Linker:
        assert self.graph
        return Linker(self.graph, self.spelling.lowercase, self.spelling.common)

    @cached_property
    def splitter(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=self.bpe)

    def words(self, text: Tokens) -> Tokens:
        if self.spelling.annotated:
            text = without_annotations(text)[0]
        return words_of(text, self.spelling.lowercase)

    def marked(self, text: Tokens) -> Tokens:
        """The words, with each entity as one word or attached to its words, if the side does so."""
        words = self.words(text)
        if self.spelling.granularity == "entity" and self.graph:
            return self._with_whole_entities(words)
        if self.spelling.links != "output":
            return words
        keys = words.ids.astype(np.int64) << 32 | self._entities(text, words) - NONE
        distinct, ids = np.unique(keys, return_inverse=True)
        pairs = ((words.words[key >> 32], (key & 0xFFFFFFFF) + NONE) for key in distinct.tolist())
        units = [word if entity == NONE else f"{word}{LINK}{entity}" for word, entity in pairs]
        return Tokens(units, ids, words.offsets)

    def split(self, word: str) -> list[str]:
        granularity, whole = self.spelling.granularity, SPACE + word
        if granularity == "word":
            return [whole if whole in self.numbers else whole.partition(LINK)[0]]
        if granularity in ("hybrid", "entity") and whole in self.numbers:
            return [whole]
        if self.bpe:
            return self.splitter.encode(word.replace(SPACE, " "), out_type=str)
        return LETTER.findall(whole)

    def encode(self, text: Tokens) -> Tokens:
        """With input links, a number is the unit's plus len(self) for each step of its entity's."""
        units = self.marked(text).rewritten(self.split)
        known = np.array([self.numbers.get(unit, UNKNOWN) for unit in units.words], np.int64)
        ids = known[units.ids]
        if self.spelling.links == "input":
            ids += len(self) * (self._entities(text, self.words(text)) - NONE)
        return Tokens(self.spelling.units, ids, units.offsets)

    def decode(self, ids: list[int], copies: list[str] | None = None) -> str:
        """`copies` holds, for each unit, the word that stands in for it if it is unknown."""
        units = [self.spelling.units[number].partition(LINK)[0] for number in ids]
        if copies:
            each = zip(ids, units, copies, strict=True)
            units = [SPACE + copy if number == UNKNOWN else unit for number, unit, copy in each]
        return joined(units)

    def unit_entities(self) -> Ints:
        return np.array([int(unit.partition(LINK)[2] or NONE) for unit in self.spelling.units])

    def with_units(self, units: list[str]) -> "Side":
        distinct = list(dict.fromkeys(SPECIAL_UNITS + units))
        return replace(self, spelling=msgspec.structs.replace(self.spelling, units=distinct))

    def _entities(self, text: Tokens, words: Tokens) -> Ints:
        """The user's annotations where the text has any, and otherwise the linker's."""
        if not (self.spelling.annotated and any(map(is_annotated, text.words))):
            return self.linker.link(words)
        _, names, numbers = without_annotations(text)
        known = {name: number for number, name in enumerate(self.linker.graph.names)}
        return np.array([known.get(local_name(name), NONE) for name in names], np.int64)[numbers]

    def _with_whole_entities(self, words: Tokens) -> Tokens:
        numbering = Numbering((word, number) for number, word in enumerate(words.words))
        ids, kept = words.ids.copy(), np.ones(len(words.ids), bool)
        for mentions in self.linker.mentions(words):
            for start, stop, _ in mentions:
                ids[start] = numbering[SPACE.join(words.words[i] for i in words.ids[start:stop])]
                kept[start + 1 : stop] = False
        return Tokens(list(numbering), ids[kept], offsets_from_lengths(kept)[words.offsets])
