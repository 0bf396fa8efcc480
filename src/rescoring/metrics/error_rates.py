"""TER, with the same counts as sacrebleu, and WER."""

from collections.abc import Sequence

import numpy as np

from rescoring.arrays import Ints, group_ids
from rescoring.metrics.edits import count_edits
from rescoring.metrics.formulas import ERROR_RATE
from rescoring.metrics.metric import Metric, Pairing, run_on_pairs
from rescoring.metrics.tokenisers import tokenise
from rescoring.text.tokens import Tokens


class Wer(Metric):
    """The fewest edits to any reference, over the mean reference length."""

    name, formula, sign = "WER", ERROR_RATE, -1
    shifts = False

    def details(self) -> str:
        return f"tok:{self.tokeniser}"

    def counts(self, hypotheses: Tokens, rows: Ints, references: Sequence[Tokens]) -> Ints:
        def count(pairing: Pairing, edits: Ints) -> None:
            count_edits(pairing, edits, self.shifts)

        references = list(map(self.words, references))
        if not self.shifts:  # TER counts empty references, as sacrebleu's does
            references = _without_gaps(references)
        edits = run_on_pairs(count, 1, self.words(hypotheses), rows, references)[:, 0]
        lengths = np.sum([reference.lengths for reference in references], axis=0)
        # Both are multiplied by the number of references, which keeps the mean length whole.
        return np.column_stack([edits * len(references), lengths[group_ids(rows)]]).astype(np.int32)


def _without_gaps(references: list[Tokens]) -> list[Tokens]:
    """An empty line in one of several sets is a missing reference, so another set's stands in."""
    is_filled = np.array([reference.lengths > 0 for reference in references])
    if len(references) == 1 or is_filled.all():
        return references
    count = is_filled.shape[1]
    own = np.arange(len(references))[:, None]
    sets = np.where(is_filled, own, is_filled.argmax(0))
    joined = Tokens.concatenate(references)
    return [joined.take(chosen * count + np.arange(count)) for chosen in sets]


class Ter(Wer):
    """Like sacrebleu's default TER, this ignores case and splits at spaces, except for Chinese."""

    name, shifts = "TER", True

    def details(self) -> str:
        flag = "yes" if self.tokeniser == "zh" else "no"
        return f"tok:tercom|norm:{flag}|punct:yes|asian:{flag}"

    def signature(self, references: int) -> str:
        return f"nrefs:{references}|case:lc|{self.details()}"

    def words(self, tokens: Tokens) -> Tokens:
        if self.tokeniser != "zh":
            return tokenise(tokens, "none", lowercase=True)
        from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

        split = TercomTokenizer(normalized=True, asian_support=True)
        return Tokens.from_lines(map(split, tokens.lines()))
