"""Whether two columns of sentences are about the same things, however they are tokenised."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.text.normalisation import ESCAPE

SAMPLE_SIZE = 300  # sentences
MIN_SENTENCES = 8  # fewer can be unrelated or alike by chance
STEM_LETTERS = 4
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces, so each letter is a word.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Compiled on first use: that takes 5 ms, and most commands need no comparison.
WORD = rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+"
SUBWORD_AND_FACTOR_MARKS = re.compile(r"@@ | ##| ?￭ ?|\|\S+")
MISMATCHES = 5  # how many wrong partners each sentence is compared with
CLEAR_MARGIN = 0.25
MIN_T_STATISTIC = 3


def sample_indices(count: int) -> Ints:
    """Return up to SAMPLE_SIZE evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, SAMPLE_SIZE)).astype(np.int64)


def word_stems(text: str) -> list[str]:
    """Return the first few letters of each word of `text`, in lower case."""
    text = ESCAPE.sub(" ", text)
    text = SUBWORD_AND_FACTOR_MARKS.sub("", text).replace("Ġ", " ")
    return [word[:STEM_LETTERS] for word in re.findall(WORD, text.lower())]


@dataclass(frozen=True)
class PairSimilarities:
    """The cosine similarities of sentence pairs, as IDF-weighted sets of stems.

    Attributes:
        matched: The similarity of each sentence with its partner.
        mismatched: Its similarity with other sentences' partners, as (sentences, MISMATCHES).
    """

    matched: Floats
    mismatched: Floats

    @classmethod
    def compute(cls, left: Sequence[str], right: Sequence[str]) -> "PairSimilarities":
        """Compare the sentences of `left` and `right`, less the pairs with a side of no words."""
        left_sets = []
        right_sets = []
        pair_frequencies: Counter[str] = Counter()
        for left_text, right_text in zip(left, right, strict=True):
            left_stems = set(word_stems(left_text))
            right_stems = set(word_stems(right_text))
            if left_stems and right_stems:
                left_sets.append(left_stems)
                right_sets.append(right_stems)
                pair_frequencies.update(left_stems | right_stems)
        count = len(left_sets)
        squared_idf = {
            stem: math.log(1 + count / frequency) ** 2
            for stem, frequency in pair_frequencies.items()
        }

        def squared_norm(stems: set[str]) -> float:
            return math.fsum(map(squared_idf.__getitem__, stems))

        left_norms = [squared_norm(stems) ** 0.5 for stems in left_sets]
        right_norms = [squared_norm(stems) ** 0.5 for stems in right_sets]
        shifts = [0]
        for step in range(1, MISMATCHES + 1):
            shifts.append(max(1, step * count // (MISMATCHES + 1)))
        cosines = np.empty((count, len(shifts)))
        for row in range(count):
            for column, shift in enumerate(shifts):
                partner = (row + shift) % count
                dot_product = squared_norm(left_sets[row] & right_sets[partner])
                cosines[row, column] = dot_product / (left_norms[row] * right_norms[partner])
        return cls(matched=cosines[:, 0], mismatched=cosines[:, 1:])

    def __len__(self) -> int:
        return len(self.matched)

    @property
    def margin(self) -> float:
        """How much more similar partners are, on average, than mismatched sentences."""
        return float(self.matched.mean() - self.mismatched.mean()) if len(self) else 0.0

    @property
    def is_significant(self) -> bool:
        """Whether the margin passes a paired t-test."""
        if len(self) < 2:
            return False
        margins = self.matched - self.mismatched.mean(axis=1)
        return bool(margins.mean() * len(self) ** 0.5 > MIN_T_STATISTIC * margins.std(ddof=1))

    @property
    def are_unrelated(self) -> bool:
        """Whether there are enough pairs to tell, and they fit no better than any others would."""
        if len(self) < MIN_SENTENCES or self.is_significant or self.margin > CLEAR_MARGIN:
            return False
        # Where all sentences are alike, none can stand out.
        return bool(self.matched.mean() < 2 * CLEAR_MARGIN)


def vocabulary_overlap(left: Sequence[str], right: Sequence[str]) -> float:
    """Return the unigram probability mass of stems that the texts `left` and `right` share."""
    left_counts = Counter(stem for line in left for stem in word_stems(line))
    right_counts = Counter(stem for line in right for stem in word_stems(line))
    left_total = left_counts.total()
    right_total = right_counts.total()
    return math.fsum(
        min(left_counts[stem] / left_total, right_counts[stem] / right_total)
        for stem in left_counts.keys() & right_counts.keys()
    )
