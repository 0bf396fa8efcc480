"""BLEU, with the same counts and scores as sacrebleu."""

from collections.abc import Sequence

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids
from rescoring.metrics.formulas import BLEU, BLEU_ORDER, MATCHES, NGRAMS, objectives
from rescoring.metrics.metric import Metric, run_on_pairs
from rescoring.metrics.ngrams import count_matches, ngram_counts
from rescoring.text.tokens import Tokens


class Bleu(Metric):
    name, formula = "BLEU", BLEU

    def details(self) -> str:
        return f"eff:no|tok:{self.tokeniser}|smooth:exp"

    def counts(self, hypotheses: Tokens, rows: Ints, references: Sequence[Tokens]) -> Ints:
        hypotheses, references = self.words(hypotheses), list(map(self.words, references))
        matches = run_on_pairs(count_matches, BLEU_ORDER, hypotheses, rows, references)
        lengths, sentences = hypotheses.lengths, group_ids(rows)
        shortest_first = np.sort([reference.lengths for reference in references], axis=0)
        closest = shortest_first[0, sentences]
        for other in shortest_first[1:, sentences]:
            closest = np.where(abs(other - lengths) < abs(closest - lengths), other, closest)
        parts = [lengths[:, None], closest[:, None], matches, ngram_counts(lengths, BLEU_ORDER)]
        return np.hstack(parts, dtype=np.int32)

    def sentence_scores(self, counts: Ints) -> Floats:
        """BLEU+1. As in sacrebleu's add-k, and unlike in Moses, unigrams are not smoothed."""
        added = np.zeros(counts.shape[1], counts.dtype)
        added[MATCHES + 1 : NGRAMS] = added[NGRAMS + 1 :] = 1
        return objectives(BLEU, counts + added) / 100
