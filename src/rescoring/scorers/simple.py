"""Length features, and a user's function as a scorer."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rescoring.arrays import Floats, group_ids, group_sums
from rescoring.errors import InputError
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


ScoringFunction = Callable[..., ArrayLike | Mapping[str, ArrayLike]]


@dataclass(frozen=True)
class FunctionScorer:
    """A user's function as a scorer. Its scores are never cached.

    Attributes:
        function: It takes the texts of all the hypotheses, and returns either a score for each or
            a mapping from output names to such scores. By naming them as parameters, it also gets
            `sources` and `groups`, which have each text's source and its sentence's number, or
            the whole `table`.
    """

    function: ScoringFunction
    kind = "Function"
    fingerprint = None

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        """Those after the texts. One that `functools.partial` has given a value is left alone."""
        with suppress(ValueError):  # some built-in functions have no signature
            _, *others = inspect.signature(self.function).parameters.values()
            bound = getattr(self.function, "keywords", {})
            return {other.name: other for other in others if other.name not in bound}
        return {}

    def score(self, table: Table) -> dict[str, Floats]:
        """Call the function on the table's hypotheses. A single output is returned as `score`."""
        sentences = group_ids(table.offsets).tolist()
        keywords: dict[str, Any] = {}
        if "groups" in self._parameters:
            keywords["groups"] = sentences
        if "table" in self._parameters:
            keywords["table"] = table
        if "sources" in self._parameters and table.sources is not None:
            keywords["sources"] = [table.sources[sentence] for sentence in sentences]
        elif (
            "sources" in self._parameters
            and self._parameters["sources"].default is inspect.Parameter.empty
        ):
            raise InputError("your scoring function needs the source text; give --source")
        result = self.function(table.texts(np.arange(len(table))), **keywords)
        outputs = result if isinstance(result, Mapping) else {"score": result}
        return {name: np.asarray(values, np.float64) for name, values in outputs.items()}
