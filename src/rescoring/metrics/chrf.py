"""chrF2 on character 6-grams, with the same counts and scores as sacrebleu."""

from collections.abc import Sequence

import numpy as np

from rescoring.arrays import Ints, blocks, group_ids
from rescoring.metrics.formulas import CHRF, CHRF_ORDER, objectives
from rescoring.metrics.metric import Metric, run_on_pairs
from rescoring.metrics.ngrams import count_matches, ngram_counts
from rescoring.metrics.tokenisers import tokenise
from rescoring.text.tokens import Tokens


class Chrf(Metric):
    name, formula = "chrF2", CHRF

    def details(self) -> str:
        return f"eff:yes|nc:{CHRF_ORDER}|nw:0|space:no"

    def words(self, tokens: Tokens) -> Tokens:
        return tokenise(tokens, "none", self.lowercase).rewritten(list)

    def counts(self, hypotheses: Tokens, rows: Ints, references: Sequence[Tokens]) -> Ints:
        references, parts = list(map(self.words, references)), []
        # As characters a list is several times larger, so only some sentences are spelt at once.
        for part in blocks(len(rows) - 1, max(1, (len(rows) << 21) // (len(hypotheses.ids) + 1))):
            own = rows[part.start : part.stop + 1]
            characters = self.words(hypotheses.take(np.arange(own[0], own[-1])))
            sentences = np.arange(part.start, part.stop)
            each = np.array(
                [_counts(characters, own - own[0], r.take(sentences)) for r in references]
            )
            best = np.argmax([objectives(CHRF, counts) for counts in each], axis=0)
            parts.append(each[best, np.arange(len(best))])
        return np.concatenate(parts)


def _counts(hypotheses: Tokens, rows: Ints, reference: Tokens) -> Ints:
    matches = run_on_pairs(count_matches, CHRF_ORDER, hypotheses, rows, [reference])
    wanted = ngram_counts(reference.lengths, CHRF_ORDER)[group_ids(rows)]
    given = ngram_counts(hypotheses.lengths, CHRF_ORDER) * (wanted > 0)
    return np.stack([given, wanted, matches], axis=2).reshape(len(matches), 3 * CHRF_ORDER)
