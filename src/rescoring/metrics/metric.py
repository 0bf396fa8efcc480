"""The base class of the metrics."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from rescoring.arrays import Floats, Ints
from rescoring.metrics.formulas import objectives
from rescoring.metrics.tokenisers import tokenise
from rescoring.text.tokens import Tokens


@dataclass(frozen=True)
class Metric(ABC):
    """A metric: additive counts for each hypothesis, and a formula on their sum.

    Attributes:
        tokeniser: The name of the sacrebleu tokeniser for both hypotheses and references.
        lowercase: Whether case is ignored.
        name: The name that is shown to users.
        formula: The metric's number in `rescoring.metrics.formulas`.
        sign: 1 if a higher score is better, and -1 for an error rate.
    """

    tokeniser: str = "none"
    lowercase: bool = False

    name: ClassVar[str]
    formula: ClassVar[int]
    sign: ClassVar[int] = 1

    @abstractmethod
    def counts(self, hypotheses: Tokens, offsets: Ints, references: Sequence[Tokens]) -> Ints:
        """Compute the metric's sufficient statistics.

        Args:
            hypotheses: The hypotheses of all sentences.
            offsets: Sentence s has the hypotheses from offsets[s] up to offsets[s + 1].
            references: The reference sets, each with one line for each sentence.

        Returns:
            A row of counts for each hypothesis.
        """

    @abstractmethod
    def signature_details(self) -> str:
        """Return the signature's fields that follow the number of references and the case."""

    def sentence_scores(self, counts: Ints) -> Floats:
        """Return the sentence-level score of each row of counts, as a fraction, not in per cent.

        An error rate is negated, so that higher is always better.
        """
        return objectives(self.formula, counts) / 100

    def scores(self, summed_counts: Floats) -> Floats:
        """Return the corpus score of each row of summed counts, in per cent."""
        return self.sign * objectives(self.formula, summed_counts) + 0.0  # no negative zero

    def score(self, summed_counts: Floats) -> float:
        """Return the corpus score of one vector of summed counts, in per cent."""
        return float(self.scores(summed_counts[None])[0])

    def signature(self, reference_count: int) -> str:
        """Return the signature, in sacrebleu's format, for this many references a sentence."""
        case = "lc" if self.lowercase else "mixed"
        return f"nrefs:{reference_count}|case:{case}|{self.signature_details()}"

    def words(self, tokens: Tokens) -> Tokens:
        """Return the text as the metric compares it: tokenised, and perhaps in lowercase."""
        return tokenise(tokens, self.tokeniser, self.lowercase)
