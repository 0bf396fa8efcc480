"""Entity linking: the article that each word or name of a sentence means there."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rescoring.arrays import Bools, Ints, group_ids
from rescoring.text.tokens import Tokens
from wiki.categories.labels import LabelTable, lemmatise
from wiki.categories.phrases import PhraseFinder
from wiki.editions import canonical_language
from wiki.words import match_key, stop_words

CAPITAL_CUES = 1  # what a capital within a sentence counts for, towards a name
CAPITAL_DOUBT = 3  # and against a common noun, as in "Bell" and "Allegiant Air"
MAX_CUES = 4
UNTELLING, LOWER, CAPITAL = range(3)  # a token's case; one that starts a sentence tells nothing
# Titles are nouns, and after these a word is nearly always a verb.
BEFORE_VERBS = {
    "en": "i you we they he she who to will would can could shall should must may might "
    "not n't 't 'll do does did"
}


class Links(NamedTuple):
    """For each token, the sense of the longest phrase that ends there, or -1, and its length."""

    senses: Ints
    lengths: Ints

    def spread(self) -> Ints:
        """Return each token's sense, where all of a phrase's tokens have the phrase's."""
        senses = self.senses.copy()
        start = len(senses)
        for end in np.flatnonzero((self.senses >= 0) & (self.lengths > 1))[::-1].tolist():
            first = end + 1 - int(self.lengths[end])
            senses[first : min(end + 1, start)] = self.senses[end]
            start = min(start, first)
        return senses


class Linker:
    """Chooses among senses.

    Args:
        senses: The columns hash, prior, is_name, is_common and cues, as `build_senses` sorts them.
        language: The language of the phrases.
    """

    def __init__(self, senses: pa.Table, language: str) -> None:
        self.language = language
        self.hashes = senses["hash"].to_numpy()
        self.priors = senses["prior"].to_numpy()
        self.is_name = senses["is_name"].to_numpy()
        self.is_common = senses["is_common"].to_numpy()
        self.cues = senses["cues"]
        self.finder = PhraseFinder(self.hashes, language)

    def link(self, tokens: Tokens, groups: Ints | None = None, cased: bool = False) -> Links:
        """Find each token's sense.

        Only a token's own word and those before it decide its phrase, and a group shares its
        context. So hypotheses of one list that share a prefix also share that prefix's senses.

        Args:
            tokens: Tokenised sentences.
            groups: Offsets that divide them into n-best lists. By default each stands alone.
            cased: Whether capitals show which words are names.
        """
        keys = [match_key(word, self.language) for word in tokens.words]
        phrases, lengths = self.finder.find(tokens)
        word_phrases = self.finder.find_words(keys)
        stop_list = stop_words(self.language)
        missing = [word for word in np.flatnonzero(word_phrases < 0) if keys[word] not in stop_list]
        lemmas = lemmatise([keys[word] for word in missing], self.language)
        word_phrases[missing] = self.finder.find_words(lemmas)

        starts_sentence = np.zeros(len(tokens.ids) + 1, bool)
        starts_sentence[tokens.offsets] = True
        cases = np.full(len(tokens.ids), UNTELLING, np.int8)
        if cased:
            by_word = [
                LOWER * word[0].islower() + CAPITAL * word[0].isupper() for word in tokens.words
            ]
            cases = np.array(by_word, np.int8)[tokens.ids]
            is_first = starts_sentence[:-1] | np.roll(self._is_among(keys, '" :')[tokens.ids], 1)
            cases[is_first & (cases == CAPITAL)] = UNTELLING

        contexts = tokens.offsets if groups is None else tokens.offsets[groups]
        chooser = _Chooser(self, keys, tokens.ids, contexts)
        senses = chooser.choose(np.where(lengths > 1, phrases, -1), cases)
        is_word = senses < 0
        word_senses = chooser.choose(np.where(is_word, word_phrases[tokens.ids], -1), cases)
        before_verbs = BEFORE_VERBS.get(canonical_language(self.language), "")
        is_verb = np.roll(self._is_among(keys, before_verbs)[tokens.ids], 1) & ~starts_sentence[:-1]
        word_senses[is_verb & ~self._is_name(word_senses)] = -1
        return Links(np.where(is_word, word_senses, senses), np.where(is_word, 1, lengths))

    def _is_name(self, senses: Ints) -> Bools:
        return np.append(self.is_name, False)[senses]

    @staticmethod
    def _is_among(keys: list[str], words: str) -> Bools:
        wanted = set(words.split())
        return np.array([key in wanted for key in keys], bool)


@dataclass(frozen=True)
class SenseLabels(LabelTable):
    """The category label of every sense: a `Linker`'s columns, and `label`, which may be null."""

    @cached_property
    def _linker(self) -> Linker:
        return Linker(self.table, self.language)

    def label(self, tokens: Tokens, groups: Ints | None, cased: bool) -> tuple[Ints, list[str]]:
        """Return each token's label, as a position in a list of names whose last is empty.

        A name's label is on its last word, so that no label tells of words that are still to come.
        The arguments are those of `Linker.link`.
        """
        labels = self.table["label"].combine_chunks()
        names = [*labels.dictionary.to_pylist(), ""]
        numbers = np.append(labels.indices.fill_null(len(names) - 1).to_numpy(), len(names) - 1)
        return numbers[self._linker.link(tokens, groups, cased).senses], names


class _Chooser:
    """Weighs a phrase's senses in a context, which is the tokens from one offset to the next."""

    def __init__(self, linker: Linker, keys: list[str], ids: Ints, contexts: Ints) -> None:
        self.linker = linker
        self.keys = keys
        self.ids = ids
        self.contexts = contexts
        self.context_of_token = group_ids(contexts)
        self.cues = cache(lambda sense: frozenset(linker.cues[sense].as_py().split()))

    def choose(self, phrases: Ints, cases: Ints) -> Ints:
        """Return the sense of each token's phrase, or -1. A phrase is given by its first sense."""
        positions = np.flatnonzero(phrases >= 0)
        sense_count = len(self.linker.priors)
        questions = self.context_of_token[positions] * sense_count + phrases[positions]
        _, firsts, inverse = np.unique(
            3 * questions + cases[positions], return_index=True, return_inverse=True
        )
        senses = np.full(len(phrases), -1, np.int32)
        answers = np.fromiter(self._answers(positions[firsts], phrases, cases), np.int32)
        senses[positions] = answers[inverse]
        return senses

    def _answers(self, positions: Ints, phrases: Ints, cases: Ints) -> Iterator[int]:
        linker = self.linker
        ends = np.searchsorted(linker.hashes, linker.hashes[phrases[positions]], "right")
        last_context, words = -1, set[str]()
        for position, end in zip(positions.tolist(), ends.tolist(), strict=True):
            context = self.context_of_token[position]
            if context != last_context:
                ids = self.ids[self.contexts[context] : self.contexts[context + 1]]
                last_context, words = context, {self.keys[word] for word in set(ids.tolist())}
            own_word = self.keys[self.ids[position]]
            best, best_score = -1, 0.0
            for sense in range(phrases[position], end):
                score = linker.priors[sense] + self._case_cues(sense, cases[position])
                score += min(MAX_CUES, len((self.cues(sense) & words) - {own_word}))
                if score > best_score:
                    best, best_score = sense, score
            yield best

    def _case_cues(self, sense: int, case: int) -> float:
        if case == CAPITAL and self.linker.is_common[sense]:
            return -CAPITAL_DOUBT
        if case == UNTELLING or not self.linker.is_name[sense]:
            return 0
        return CAPITAL_CUES if case == CAPITAL else -np.inf
