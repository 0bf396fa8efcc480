"""Features of how a hypothesis is written, with which a tuner learns the references' style."""

import re

import numpy as np

from rescoring.arrays import Floats, group_ids, group_sums
from rescoring.metrics.ngrams import count_matches
from rescoring.metrics.pairing import count_in_parallel
from rescoring.nbest.table import Table
from rescoring.text.normalisation import unescaped
from rescoring.text.tokens import Tokens

MARKS = {
    "commas": ",，、",
    "stops": ".。",
    "quotes": '"',
    "curly-quotes": "„“”«»",
    "apostrophes": "'",
    "curly-apostrophes": "’‘",
    "hyphens": "-",
    "dashes": "–—",
    "colons": ":;：；",
    "brackets": "()（）",
    "questions": "!?！？",
}
# Han is left out, since a run of it is no word.
WORD = re.compile(r"[^\W\u3400-\u9fff]+")


class Surface:
    """Counts kinds of punctuation, capitals and repeats, and what was copied from the source."""

    kind = "Surface"
    fingerprint = None

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the counts for each hypothesis.

        With sources there are also `copied`, the words that the source has too, and `numbers`,
        minus the numbers that only one side has.
        """
        tokens = unescaped(table.tokens)
        characters = tokens.characters()
        scores = {}
        for name, marks in MARKS.items():
            is_mark = np.array([character in marks for character in characters.words], bool)
            scores[name] = group_sums(is_mark[characters.ids], characters.offsets)
        is_capitalised = np.array([word[0].isupper() for word in tokens.words], bool)
        scores["capitals"] = group_sums(is_capitalised[tokens.ids], tokens.offsets)
        words = tokens.rewritten(WORD.findall)
        scores["repeats"] = words.lengths - _distinct_counts(words)
        if table.sources is not None:
            sources = unescaped(Tokens.from_lines(table.sources)).rewritten(WORD.findall)
            scores["copied"] = _shared_counts(words, table, sources)
            numbers, source_numbers = words.rewritten(_if_number), sources.rewritten(_if_number)
            both = numbers.lengths + source_numbers.lengths[group_ids(table.offsets)]
            scores["numbers"] = 2 * _shared_counts(numbers, table, source_numbers) - both
        return scores


def _if_number(word: str) -> list[str]:
    return [word] if word.isdigit() else []


def _distinct_counts(words: Tokens) -> Floats:
    size = len(words.words) + 1
    pairs = np.sort(group_ids(words.offsets) * size + words.ids)
    is_first = np.diff(pairs, prepend=-1) != 0
    return group_sums(is_first, words.offsets)


def _shared_counts(words: Tokens, table: Table, sources: Tokens) -> Floats:
    return count_in_parallel(count_matches, 1, words, table.offsets, [sources])[:, 0] * 1.0
