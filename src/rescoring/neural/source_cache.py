"""What a decoder reads of its source sentences, kept once for each and not once for each row."""

import numpy as np
import torch
from torch import Tensor

from rescoring.arrays import Ints


class Sources:
    """Begins with one row for each sentence. `mask` and `memories` have a sentence per row."""

    def __init__(self, mask: Tensor, memories: list[Tensor]) -> None:
        self.mask, self.memories = mask, memories
        self.sentences: Ints = np.arange(len(mask))  # of each row
        self.slots, self.most_rows = torch.arange(len(mask), device=mask.device), 1

    def follow(self, parents: Ints) -> None:
        """Move on to new rows, each of which continues an old one."""
        active, self.sentences = np.unique(self.sentences[parents], return_inverse=True)
        if len(active) < len(self.mask):
            kept = torch.as_tensor(active, device=self.mask.device)
            self.mask, *self.memories = (part[kept] for part in (self.mask, *self.memories))
        sizes, order = np.bincount(self.sentences), np.argsort(self.sentences, stable=True)
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        self.most_rows = int(sizes.max(initial=0))
        slots = self.sentences * self.most_rows + places
        self.slots = torch.as_tensor(slots, device=self.mask.device)

    def spread(self, rows: Tensor) -> Tensor:
        """From (rows, ...) to (sentences, their rows, ...), padded with zeros."""
        padded = rows.new_zeros(len(self.mask) * self.most_rows, *rows.shape[1:])
        return padded.index_copy_(0, self.slots, rows).unflatten(0, (len(self.mask), -1))

    def gather(self, spread: Tensor) -> Tensor:
        return spread.flatten(0, 1).index_select(0, self.slots)
