"""Hypotheses as a model's token numbers, with the sources that they translate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rescoring.arrays import Floats, Ints
from rescoring.text.tokens import Tokens


@dataclass(frozen=True)
class Batch:
    """A model reads `start`, and predicts each hypothesis's tokens and then `end`.

    Hypothesis h translates sources[roots[h]]. Without sources, every root is 0.
    """

    hypotheses: Tokens
    start: int
    end: int
    roots: Ints
    sources: Tokens | None = None

    def __len__(self) -> int:
        return len(self.hypotheses)

    def take(self, rows: Ints | slice) -> "Batch":
        """These hypotheses, and only their sources."""
        used, roots = np.unique(self.roots[rows], return_inverse=True)
        sources = None if self.sources is None else self.sources.take(used)
        return replace(self, hypotheses=self.hypotheses.take(rows), roots=roots, sources=sources)


# Gives a model's log-probability of each hypothesis, and reports how many more are done as it goes.
ScoringPass = Callable[[Any, Batch, Callable[[int], object]], Floats]


def padded(tokens: Tokens, filler: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """A row for each sentence, filled on the right, and the mask of its own tokens."""
    mask = np.arange(width) < tokens.lengths[:, None]
    ids = np.full(mask.shape, filler)
    ids[mask] = tokens.ids
    return torch.as_tensor(ids, device=device), torch.as_tensor(mask, device=device).long()


def padded_sources(model: Any, sources: Tokens) -> tuple[Tensor, Tensor]:
    """The encoder's input and its mask."""
    filler = getattr(model.config, "pad_token_id", None) or 0
    return padded(sources, filler, sources.lengths.max(), model.device)
