"""chrF2 on character 6-grams, with the same counts and scores as sacrebleu."""

from collections.abc import Sequence

import numpy as np

from rescoring.arrays import Ints, blocks, group_ids
from rescoring.metrics.formulas import CHRF, CHRF_ORDER, objectives
from rescoring.metrics.metric import Metric
from rescoring.metrics.ngrams import count_matches, ngram_counts
from rescoring.metrics.pairing import count_in_parallel
from rescoring.metrics.tokenisers import tokenise
from rescoring.text.tokens import Tokens

# As characters a list is several times larger, so only about this many words are split at once.
BLOCK_WORDS = 1 << 21


class Chrf(Metric):
    """The character n-gram F-score with beta 2. It ignores spaces, and so the tokeniser."""

    name = "chrF2"
    formula = CHRF

    def signature_details(self) -> str:
        """Return chrF's own fields of sacrebleu's signature."""
        return f"eff:yes|nc:{CHRF_ORDER}|nw:0|space:no"

    def words(self, tokens: Tokens) -> Tokens:
        """Return the text with each character as a token."""
        return tokenise(tokens, "none", self.lowercase).characters()

    def counts(self, hypotheses: Tokens, offsets: Ints, references: Sequence[Tokens]) -> Ints:
        """Return chrF's counts for each hypothesis, against the reference that it scores best on.

        The arguments are those of `Metric.counts`. For each order the counts are the hypothesis's
        n-grams, the reference's n-grams, and the matches.
        """
        references = [self.words(reference) for reference in references]
        block_size = max(1, len(offsets) * BLOCK_WORDS // (len(hypotheses.ids) + 1))
        block_counts = []
        for block in blocks(len(offsets) - 1, block_size):
            block_offsets = offsets[block.start : block.stop + 1]
            first_row = block_offsets[0]
            characters = self.words(hypotheses.take(np.arange(first_row, block_offsets[-1])))
            sentences = np.arange(block.start, block.stop)
            by_reference = np.array(  # (references, hypotheses, counts)
                [
                    _count_against(characters, block_offsets - first_row, reference.take(sentences))
                    for reference in references
                ]
            )
            best = np.argmax([objectives(CHRF, counts) for counts in by_reference], axis=0)
            block_counts.append(by_reference[best, np.arange(len(best))])
        return np.concatenate(block_counts)


def _count_against(hypotheses: Tokens, offsets: Ints, reference: Tokens) -> Ints:
    matches = count_in_parallel(count_matches, CHRF_ORDER, hypotheses, offsets, [reference])
    reference_ngrams = ngram_counts(reference.lengths, CHRF_ORDER)[group_ids(offsets)]
    hypothesis_ngrams = ngram_counts(hypotheses.lengths, CHRF_ORDER)
    # As in sacrebleu, an order that the reference is too short for does not count.
    hypothesis_ngrams[reference_ngrams == 0] = 0
    counts = np.stack([hypothesis_ngrams, reference_ngrams, matches], axis=2)
    return counts.reshape(len(matches), 3 * CHRF_ORDER)
