"""What MBR takes its expectation over: each sentence's pseudo-references, and their weights."""

import hashlib
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids, group_sums
from rescoring.errors import InputError
from rescoring.nbest.table import Table


class PseudoReferences(NamedTuple):
    """A `table` of pseudo-references, and the `probs` of its rows, which sum to 1 by sentence."""

    table: Table
    probs: Floats

    @classmethod
    def of(cls, table: Table, temperature: float | None) -> "PseudoReferences":
        """Return those that came with a list, or else the list's own hypotheses.

        They are equally likely, or with a `temperature` follow the softmax of totals over that.
        """
        references = table.pseudo_references or table
        sentences = group_ids(references.offsets)
        weights: Floats = np.ones(len(references))
        if temperature and references.totals is None:
            raise InputError(f"{references.path}: has no scores, which --mbr-temperature needs")
        if temperature and references.totals is not None:
            sign = -1 if references.reading.order == "cost" else 1
            logits = sign * references.totals / temperature
            weights = np.exp(logits - _group_maxima(logits, references.offsets)[sentences])
        return cls(references, weights / group_sums(weights, references.offsets)[sentences])

    def digest(self) -> str:
        """Return what changes with the texts or their weights, for a key in the score cache."""
        tokens = self.table.tokens
        content = hashlib.sha256(" ".join(tokens.words).encode())
        for array in (tokens.ids, tokens.offsets, self.table.offsets, self.probs):
            content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()


def _group_maxima(values: Floats, offsets: Ints) -> Floats:
    return np.maximum.reduceat(np.append(values, -np.inf), offsets[:-1])
