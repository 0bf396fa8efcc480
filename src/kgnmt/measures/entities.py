"""Which of the references' entities a translation has, by where a system could have learnt them."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from kgnmt.graph.linker import Matcher, common_words, sentences_of
from kgnmt.text.words import words_of
from rescoring.arrays import Bools
from rescoring.text.tokens import Tokens

GROUPS = ("both", "graph only", "text only", "neither")
SENTENCE_STARTS = set(".!?:\"“«'-–—(")

Name = tuple[str, ...]


class TestEntities:
    """An entity is a match of a label, or else a run of capitalised words inside a sentence."""

    __test__ = False  # for pytest

    def __init__(
        self,
        references: list[str],
        training: Tokens,
        graph_labels: list[str],
        other_labels: list[str],
    ) -> None:
        text = words_of(Tokens.from_lines(references), lowercase=False)
        lowercase = all(line == line.lower() for line in references)
        common = common_words(words_of(training, lowercase=False))
        matcher = Matcher([graph_labels, other_labels], lowercase, common)
        found = list(_entities(text, matcher))
        self.names = [name for _, name, _ in found]
        self.sentences = np.array([sentence for sentence, _, _ in found], np.int64)
        seen = Matcher([[" ".join(name)] for name in self.names], lowercase=True)
        in_text = np.isin(np.arange(len(found)), list(seen.occurring(words_of(training, True))))
        in_graph = np.array([known for _, _, known in found], bool)
        self.groups = 2 * ~in_graph + ~in_text

    def totals(self, among: Bools | None = None) -> list[int]:
        groups = self.groups if among is None else self.groups[among]
        return np.bincount(groups, minlength=len(GROUPS)).tolist()

    def correct(self, translations: list[str]) -> Bools:
        text = sentences_of(words_of(Tokens.from_lines(translations), lowercase=True))
        lines = [f" {' '.join(words)} " for words in text]
        pairs = zip(self.names, self.sentences, strict=True)
        return np.array([f" {' '.join(name).lower()} " in lines[at] for name, at in pairs], bool)


def _entities(text: Tokens, matcher: Matcher) -> Iterator[tuple[int, Name, bool]]:
    """Each one's sentence, its words, and whether a graph has it."""
    each = zip(sentences_of(text), matcher.mentions(text), strict=True)
    for number, (words, mentions) in enumerate(each):
        free = [
            word[0].isupper() and len(word) > 1 and before not in SENTENCE_STARTS
            for before, word in zip((".", *words), words, strict=False)
        ]
        for mention in mentions:
            start, stop = (int(at - text.offsets[number]) for at in mention[:2])
            free[start:stop] = [False] * (stop - start)
            yield number, words[start:stop], 0 in mention.candidates
        for is_name, run in groupby(zip(free, words, strict=True), lambda pair: pair[0]):
            if is_name:
                yield number, tuple(word for _, word in run), False
