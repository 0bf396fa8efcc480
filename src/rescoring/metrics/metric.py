"""What all metrics share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints, blocks
from rescoring.metrics.formulas import objectives
from rescoring.metrics.tokenisers import tokenise
from rescoring.runtime.threads import parallel_map
from rescoring.text.tokens import Numbering, Tokens


class Pairing(NamedTuple):
    """Sentences' hypotheses and references, with their words numbered alike."""

    rows: Ints  # sentence s has the hypotheses rows[s] to rows[s + 1]
    ids: Ints
    offsets: Ints
    reference_ids: Ints
    reference_offsets: Ints  # each sentence's references in turn
    references: int  # per sentence


def run_on_pairs(
    count: Callable[[Pairing, Ints], None],
    width: int,
    hypotheses: Tokens,
    rows: Ints,
    references: Sequence[Tokens],
) -> Ints:
    """Have a kernel fill a row of counts for each hypothesis, on all threads."""
    sentences, each = len(rows) - 1, len(references)
    joined = Tokens.concatenate(references)
    if each > 1:  # reordering takes six times the references' memory
        joined = joined.take(np.arange(each * sentences).reshape(each, sentences).T.ravel())
    numbering = Numbering()
    numbering.ids(hypotheses.words)
    reference_ids = numbering.ids(joined.words)[joined.ids]
    counts = np.zeros((len(hypotheses), width), np.int32)

    def run(part: slice) -> None:
        bounds = joined.offsets[part.start * each : part.stop * each + 1]
        own = (rows[part.start : part.stop + 1], hypotheses.ids, hypotheses.offsets)
        count(Pairing(*own, reference_ids, bounds, each), counts)

    list(parallel_map(run, blocks(sentences, 32)))
    return counts


@dataclass(frozen=True)
class Metric(ABC):
    tokeniser: str = "none"
    lowercase: bool = False

    name: ClassVar[str]
    formula: ClassVar[int]
    sign: ClassVar[int] = 1  # -1 for an error rate

    @abstractmethod
    def counts(self, hypotheses: Tokens, rows: Ints, references: Sequence[Tokens]) -> Ints:
        """A row of counts per hypothesis. Each of `references` has one line per sentence."""

    @abstractmethod
    def details(self) -> str:
        """The signature's fields after the references and the case."""

    def sentence_scores(self, counts: Ints) -> Floats:
        """How good each hypothesis is alone, on a scale of about 0 to 1."""
        return objectives(self.formula, counts) / 100

    def scores(self, summed_counts: Floats) -> Floats:
        """The corpus score of each row, in per cent."""
        return self.sign * objectives(self.formula, summed_counts) + 0.0  # no negative zero

    def score(self, summed_counts: Floats) -> float:
        return float(self.scores(summed_counts[None])[0])

    def signature(self, references: int) -> str:
        return f"nrefs:{references}|case:{'lc' if self.lowercase else 'mixed'}|{self.details()}"

    def words(self, tokens: Tokens) -> Tokens:
        return tokenise(tokens, self.tokeniser, self.lowercase)
