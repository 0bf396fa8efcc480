"""TER, with the same counts as sacrebleu, and WER."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from rescoring.arrays import Ints, group_ids
from rescoring.metrics.edits import count_edits
from rescoring.metrics.formulas import ERROR_RATE
from rescoring.metrics.metric import Metric
from rescoring.metrics.pairing import PairedTokens, count_in_parallel
from rescoring.metrics.tokenisers import tokenise
from rescoring.text.tokens import Tokens


class Wer(Metric):
    """Word error rate: the fewest edits to any reference, over the mean reference length.

    Attributes:
        allows_shifts: Whether moving a block of words counts as one edit.
    """

    name = "WER"
    formula = ERROR_RATE
    sign = -1
    allows_shifts = False

    def signature_details(self) -> str:
        """Return WER's own field of the signature."""
        return f"tok:{self.tokeniser}"

    def counts(self, hypotheses: Tokens, offsets: Ints, references: Sequence[Tokens]) -> Ints:
        """Return each hypothesis's edits and reference length, for `Metric.counts`'s arguments.

        Both are multiplied by the number of references, which keeps the mean length whole.
        """

        def count(paired: PairedTokens, edits: Ints) -> None:
            count_edits(paired, edits, self.allows_shifts)

        references = [self.words(reference) for reference in references]
        if not self.allows_shifts:  # TER counts empty references, as sacrebleu's does
            references = _fill_missing_references(references)
        edits = count_in_parallel(count, 1, self.words(hypotheses), offsets, references)[:, 0]
        summed_lengths = np.sum([reference.lengths for reference in references], axis=0)
        counts = np.column_stack([edits * len(references), summed_lengths[group_ids(offsets)]])
        return counts.astype(np.int32)


def _fill_missing_references(references: list[Tokens]) -> list[Tokens]:
    """An empty line in one of several sets is a missing reference, so another set's stands in."""
    is_present = np.array([reference.lengths > 0 for reference in references])  # (sets, sentences)
    if len(references) == 1 or is_present.all():
        return references
    sentence_count = is_present.shape[1]
    first_present = is_present.argmax(0)
    joined = Tokens.concatenate(references)
    filled = []
    for set_number in range(len(references)):
        source_sets = np.where(is_present[set_number], set_number, first_present)
        filled.append(joined.take(source_sets * sentence_count + np.arange(sentence_count)))
    return filled


class WordErrors(msgspec.Struct, frozen=True):
    """The edits that turn references into transcripts, and the references' number of words."""

    substitutions: int
    deletions: int
    insertions: int
    reference_words: int


def count_word_errors(hypotheses: Tokens, references: list[Tokens]) -> WordErrors:
    """Count each kind of edit. Among equally short alignments it takes RapidFuzz's, like jiwer."""
    from rapidfuzz.distance import Levenshtein

    sets = [tokens.lines() for tokens in _fill_missing_references(references)]
    kinds: Counter[str] = Counter()
    reference_words = 0
    for hypothesis, *lines in zip(hypotheses.lines(), *sets, strict=True):
        alignments = [Levenshtein.editops(line.split(), hypothesis.split()) for line in lines]
        closest = min(alignments, key=len)
        kinds.update(edit.tag for edit in closest)
        reference_words += closest.src_len
    return WordErrors(kinds["replace"], kinds["delete"], kinds["insert"], reference_words)


class Ter(Wer):
    """Translation edit rate: WER in which moving a block of words is one edit.

    Like sacrebleu's default TER, it ignores case and splits at spaces, except for Chinese.
    """

    name = "TER"
    allows_shifts = True

    def signature_details(self) -> str:
        """Return TER's own fields of sacrebleu's signature."""
        is_chinese = "yes" if self.tokeniser == "zh" else "no"
        return f"tok:tercom|norm:{is_chinese}|punct:yes|asian:{is_chinese}"

    def signature(self, reference_count: int) -> str:
        """Return sacrebleu's signature for this many references. It always says lowercase."""
        return f"nrefs:{reference_count}|case:lc|{self.signature_details()}"

    def words(self, tokens: Tokens) -> Tokens:
        """Return the text in lowercase, and split as tercom does if it is Chinese."""
        if self.tokeniser != "zh":
            return tokenise(tokens, "none", lowercase=True)
        from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

        tokeniser = TercomTokenizer(normalized=True, asian_support=True)
        return Tokens.from_lines(map(tokeniser, tokens.lines()))
