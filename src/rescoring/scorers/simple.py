"""Length features, and columns from a user's own function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rescoring.arrays import Floats, group_ids, group_sums
from rescoring.nbest.table import Table

ScoringFunction = Callable[[Sequence[str]], ArrayLike | Mapping[str, ArrayLike]]


class Length:
    kind, fingerprint = "Length", None

    def score(self, table: Table) -> dict[str, Floats]:
        tokens = table.tokens
        sizes = np.array([len(word) for word in tokens.words], np.int32)
        characters = group_sums(sizes[tokens.ids], tokens.offsets)
        columns = {"words": tokens.lengths.astype(np.float64), "characters": characters}
        if table.sources is not None:
            wanted = np.array([len("".join(source.split())) for source in table.sources])
            # The plain ratio would only repeat the characters; its distance from 1 is new.
            columns["mismatch"] = -abs(
                np.log((characters + 1) / (wanted[group_ids(table.offsets)] + 1))
            )
        return columns


@dataclass(frozen=True)
class FunctionScorer:
    """Calls a function with all hypotheses' texts. It returns a score each, or columns by name."""

    function: ScoringFunction
    kind = "Function"
    fingerprint = None

    def score(self, table: Table) -> dict[str, Floats]:
        found = self.function(table.texts(np.arange(len(table))))
        columns = found if isinstance(found, Mapping) else {"score": found}
        return {name: np.asarray(values, np.float64) for name, values in columns.items()}
