"""Length features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rescoring.arrays import Floats, group_ids, group_sums
from rescoring.nbest.table import Table


class Length:
    """Scores a hypothesis by its length, which is too quick to be worth caching."""

    kind = "Length"
    fingerprint = None

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the number of `words` and of `characters` in each hypothesis of the table.

        If the table has source sentences there is also `mismatch`: minus the absolute log of the
        ratio of the hypothesis's characters to the source's. Spaces are never counted.
        """
        tokens = table.tokens
        word_lengths = np.array([len(word) for word in tokens.words], np.int32)
        characters = group_sums(word_lengths[tokens.ids], tokens.offsets)
        scores = {"words": tokens.lengths.astype(np.float64), "characters": characters}
        if table.sources is not None:
            source_characters = np.array([len("".join(text.split())) for text in table.sources])
            ratios = (characters + 1) / (source_characters[group_ids(table.offsets)] + 1)
            # The plain ratio would only repeat the characters; its distance from 1 is new.
            scores["mismatch"] = -abs(np.log(ratios))
        return scores


ScoringFunction = Callable[[Sequence[str]], ArrayLike | Mapping[str, ArrayLike]]


@dataclass(frozen=True)
class FunctionScorer:
    """A user's function as a scorer. Its scores are never cached.

    Attributes:
        function: It takes the texts of all the hypotheses, and returns either a score for each or
            a mapping from output names to such scores.
    """

    function: ScoringFunction
    kind = "Function"
    fingerprint = None

    def score(self, table: Table) -> dict[str, Floats]:
        """Call the function on the table's hypotheses. A single output is returned as `score`."""
        result = self.function(table.texts(np.arange(len(table))))
        outputs = result if isinstance(result, Mapping) else {"score": result}
        return {name: np.asarray(values, np.float64) for name, values in outputs.items()}
