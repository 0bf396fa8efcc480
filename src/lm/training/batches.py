"""Padded batches of sentences of similar length."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lm.factors.lexicon import BOUNDARY
from rescoring.arrays import Ints
from rescoring.tokens import Tokens


def group_by_length(lengths: Ints, rows: Ints, batch_words: int) -> list[Ints]:
    """Split rows into batches of about batch_words. Rows of one length keep their order."""
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    batch_numbers = np.cumsum(lengths[rows] + 1) // batch_words
    return np.split(rows, np.flatnonzero(np.diff(batch_numbers)) + 1)


@dataclass(frozen=True)
class Batch:
    inputs: Mapping[str, Tensor]  # (time, batch)
    targets: Mapping[str, Tensor]  # (predictions,): each word, and each sentence's end
    positions: Tensor  # where each prediction lies in the flattened (time, batch)

    @classmethod
    def of(cls, sentences: Tokens, classes: Mapping[str, Ints], device: torch.device) -> "Batch":
        """`classes` holds, by factor, the class of each of sentences.words."""
        lengths = sentences.lengths
        steps = np.arange(lengths.max() + 1)
        is_word, positions = steps < lengths[:, None], np.flatnonzero(steps[:, None] <= lengths)
        inputs, targets = {}, {}
        for factor, table in classes.items():
            padded = np.full((len(steps) + 1, len(lengths)), BOUNDARY, np.int64)
            padded[1:].T[is_word] = table[sentences.ids]
            inputs[factor] = torch.from_numpy(padded[:-1]).to(device)
            targets[factor] = torch.from_numpy(padded[1:].ravel()[positions]).to(device)
        return cls(inputs, targets, torch.from_numpy(positions).to(device))
