"""BLEU, with the same counts and scores as sacrebleu."""

from collections.abc import Sequence

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids
from rescoring.metrics.formulas import BLEU, BLEU_ORDER, MATCHES, NGRAMS, objectives
from rescoring.metrics.metric import Metric
from rescoring.metrics.ngrams import count_matches, ngram_counts
from rescoring.metrics.pairing import count_in_parallel
from rescoring.text.tokens import Tokens


class Bleu(Metric):
    """BLEU on 4-grams, with sacrebleu's exponential smoothing."""

    name = "BLEU"
    formula = BLEU

    def signature_details(self) -> str:
        """Return BLEU's own fields of sacrebleu's signature."""
        return f"eff:no|tok:{self.tokeniser}|smooth:exp"

    def counts(self, hypotheses: Tokens, offsets: Ints, references: Sequence[Tokens]) -> Ints:
        """Return BLEU's counts for each hypothesis. The arguments are those of `Metric.counts`.

        They are its length, the closest reference length, the clipped matches of each order, and
        its number of n-grams of each order.
        """
        hypotheses = self.words(hypotheses)
        references = [self.words(reference) for reference in references]
        matches = count_in_parallel(count_matches, BLEU_ORDER, hypotheses, offsets, references)
        lengths = hypotheses.lengths
        reference_lengths = _closest_reference_lengths(lengths, group_ids(offsets), references)
        ngrams = ngram_counts(lengths, BLEU_ORDER)
        columns = [lengths[:, None], reference_lengths[:, None], matches, ngrams]
        return np.hstack(columns, dtype=np.int32)

    def sentence_scores(self, counts: Ints) -> Floats:
        """Return the BLEU+1 of each row of counts, from 0 to 1.

        As in sacrebleu's add-k, and unlike in Moses, unigrams are not smoothed.
        """
        smoothing = np.zeros(counts.shape[1], counts.dtype)
        smoothing[MATCHES + 1 : NGRAMS] = 1
        smoothing[NGRAMS + 1 :] = 1
        return objectives(BLEU, counts + smoothing) / 100


def _closest_reference_lengths(lengths: Ints, sentences: Ints, references: list[Tokens]) -> Ints:
    """Return the reference length nearest to each hypothesis's. The shorter wins a tie."""
    shortest_first = np.sort([reference.lengths for reference in references], axis=0)
    closest = shortest_first[0, sentences]
    for longer in shortest_first[1:, sentences]:
        closest = np.where(abs(longer - lengths) < abs(closest - lengths), longer, closest)
    return closest
