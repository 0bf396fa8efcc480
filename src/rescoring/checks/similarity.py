"""Whether two columns of sentences are about the same things, however they are tokenised."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.text.normalisation import ESCAPE

SAMPLE = 300  # sentences
MIN_SENTENCES = 8  # fewer can be unrelated or alike by chance
STEM_LETTERS = 4
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han have no spaces, so each letter is a unit.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Compiled on first use: that takes 5 ms, and most commands need no comparison.
UNIT = rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+"
PIECE_MARKS = re.compile(r"@@ | ##| ?￭ ?|\|\S+")
RIVALS = 5
CLEARLY_ALIKE = 0.25
MIN_T = 3


def sample(count: int) -> Ints:
    """Evenly spaced numbers below `count`."""
    return np.linspace(0, count - 1, min(count, SAMPLE)).astype(np.int64)


def units(text: str) -> list[str]:
    """Lower-cased word stems."""
    text = PIECE_MARKS.sub("", ESCAPE.sub(" ", text)).replace("Ġ", " ")
    return [unit[:STEM_LETTERS] for unit in re.findall(UNIT, text.lower())]


@dataclass(frozen=True)
class Pairs:
    """Cosine similarities, with rare stems counting most."""

    own: Floats  # of each sentence with its partner
    rivals: Floats  # (sentences, RIVALS): with other sentences' partners

    @classmethod
    def of(cls, left: Sequence[str], right: Sequence[str]) -> "Pairs":
        """Pairs in which either side has no words are left out."""
        bags = [(set(units(a)), set(units(b))) for a, b in zip(left, right, strict=True)]
        bags = [(a, b) for a, b in bags if a and b]
        counts = Counter(unit for a, b in bags for unit in a | b)
        weights = {unit: math.log(1 + len(bags) / n) ** 2 for unit, n in counts.items()}

        def mass(bag: set[str]) -> float:
            return math.fsum(map(weights.__getitem__, bag))

        norms = [(mass(a) ** 0.5, mass(b) ** 0.5) for a, b in bags]

        def cosine(i: int, j: int) -> float:
            return mass(bags[i][0] & bags[j][1]) / (norms[i][0] * norms[j][1])

        count = len(bags)
        shifts = [0, *(max(1, n * count // (RIVALS + 1)) for n in range(1, RIVALS + 1))]
        found = [[cosine(i, (i + shift) % count) for shift in shifts] for i in range(count)]
        matrix = np.array(found).reshape(count, len(shifts))
        return cls(matrix[:, 0], matrix[:, 1:])

    def __len__(self) -> int:
        return len(self.own)

    @property
    def lead(self) -> float:
        """How much more alike partners are than chance makes them."""
        return float(self.own.mean() - self.rivals.mean()) if len(self) else 0.0

    @property
    def beats_chance(self) -> bool:
        """Whether that lead is significant."""
        leads = self.own - self.rivals.mean(1)
        return len(self) > 1 and bool(leads.mean() * len(self) ** 0.5 > MIN_T * leads.std(ddof=1))

    @property
    def are_unrelated(self) -> bool:
        """Whether there are enough pairs to tell, and they fit no better than any others would."""
        if len(self) < MIN_SENTENCES or self.beats_chance or self.lead > CLEARLY_ALIKE:
            return False
        # Where all sentences are alike, none can stand out.
        return bool(self.own.mean() < 2 * CLEARLY_ALIKE)


def vocabulary_overlap(left: Sequence[str], right: Sequence[str]) -> float:
    """The share of their stems' frequencies that two texts have in common."""
    a, b = (Counter(unit for line in side for unit in units(line)) for side in (left, right))
    a_total, b_total = a.total(), b.total()
    return math.fsum(min(a[unit] / a_total, b[unit] / b_total) for unit in a.keys() & b.keys())
