"""What a decoder reads of its source sentences, kept once for each and not once for each row."""

import numpy as np
import torch
from torch import Tensor

from rescoring.arrays import Ints


class Sources:
    """The encoder's side of cross-attention, shared by all the hypotheses of a source sentence.

    A row is one partial hypothesis. The cache begins with one row for each sentence.

    Attributes:
        mask: True for each real source token, as (sentences, source length).
        memories: What attention reads, such as keys and values. Their first dimension is the
            sentence.
        sentences: For each row, its sentence's index in `mask` and `memories`.
    """

    def __init__(self, mask: Tensor, memories: list[Tensor]) -> None:
        self.mask = mask
        self.memories = memories
        self.sentences: Ints = np.arange(len(mask))
        self._max_rows = 1  # of any sentence
        # Where each row lies in a flattened grid of (sentences, _max_rows).
        self._slots = torch.arange(len(mask), device=mask.device)

    def follow(self, parents: Ints) -> None:
        """Move on to new rows, each of which continues the old row that `parents` gives.

        A sentence that has no rows left is dropped.
        """
        active, self.sentences = np.unique(self.sentences[parents], return_inverse=True)
        if len(active) < len(self.mask):
            kept = torch.as_tensor(active, device=self.mask.device)
            self.mask = self.mask[kept]
            self.memories = [memory[kept] for memory in self.memories]

        row_counts = np.bincount(self.sentences)
        first_rows = np.cumsum(row_counts) - row_counts
        order = np.argsort(self.sentences, stable=True)
        index_in_sentence = np.empty(len(order), np.int64)
        index_in_sentence[order] = np.arange(len(order)) - np.repeat(first_rows, row_counts)
        self._max_rows = int(row_counts.max(initial=0))
        slots = self.sentences * self._max_rows + index_in_sentence
        self._slots = torch.as_tensor(slots, device=self.mask.device)

    def spread(self, rows: Tensor) -> Tensor:
        """Return `rows`, of shape (rows, ...), as (sentences, their rows, ...), zero-padded."""
        grid = rows.new_zeros(len(self.mask) * self._max_rows, *rows.shape[1:])
        grid.index_copy_(0, self._slots, rows)
        return grid.unflatten(0, (len(self.mask), -1))

    def gather(self, grid: Tensor) -> Tensor:
        """Undo `spread`: return `grid`, of shape (sentences, their rows, ...), as (rows, ...)."""
        return grid.flatten(0, 1).index_select(0, self._slots)
