"""Hypotheses as a model's token ids, with the sources that they translate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rescoring.arrays import Floats, Ints, offsets_from_lengths
from rescoring.scorers.prefix_tree import PrefixTree
from rescoring.text.tokens import Tokens


@dataclass(frozen=True)
class Batch:
    """Hypotheses to score. A model reads `bos_id`, and predicts their tokens and then `eos_id`.

    Attributes:
        hypotheses: The token ids of each hypothesis.
        bos_id: The decoder's first input.
        eos_id: The last token to predict.
        source_rows: For each hypothesis, its row of `sources`. All are 0 without sources.
        sources: The encoder's token ids, or None for a causal model.
        prompt_lengths: How many of each hypothesis's first tokens are a prompt that does not count.
    """

    hypotheses: Tokens
    bos_id: int
    eos_id: int
    source_rows: Ints
    sources: Tokens | None = None
    prompt_lengths: Ints | None = None

    def __len__(self) -> int:
        return len(self.hypotheses)

    @property
    def label_offsets(self) -> Ints:
        """The offsets of each hypothesis's labels: its tokens, and then its end."""
        return self.hypotheses.offsets + np.arange(len(self) + 1)

    @cached_property
    def prefix_tree(self) -> PrefixTree:
        """The tree of the hypotheses, with a root for each source."""
        # The tree keeps the symbol 0 for the end of a sentence.
        return PrefixTree.build(self.hypotheses.ids + 1, self.hypotheses.offsets, self.source_rows)

    def edge_labels(self) -> Ints:
        """Return the token id on each edge of `prefix_tree`."""
        symbols = self.prefix_tree.symbols
        return np.where(symbols, symbols - 1, self.eos_id)

    def take(self, rows: Ints | slice) -> "Batch":
        """Return a batch of the hypotheses in `rows`, with only their sources."""
        used_sources, source_rows = np.unique(self.source_rows[rows], return_inverse=True)
        sources = None if self.sources is None else self.sources.take(used_sources)
        hypotheses = self.hypotheses.take(rows)
        return Batch(hypotheses, self.bos_id, self.eos_id, source_rows, sources)


# Is called with the number of hypotheses that were finished since the last call.
ProgressCallback = Callable[[int], object]
# Takes a transformers model and a batch, and returns the log-probability of each label.
ScoringPass = Callable[[Any, Batch, ProgressCallback], Floats]


def tokens_from_ids(rows: list[list[int]]) -> Tokens:
    """Return rows of a model's token ids as `Tokens`, with no word list."""
    ids = np.fromiter((token for row in rows for token in row), np.int32)
    return Tokens([], ids, offsets_from_lengths([len(row) for row in rows]))


def padded_batches(lengths: Ints, batch_tokens: int) -> Iterator[Ints]:
    """Yield rows of like `lengths`, longest first, with at most `batch_tokens` after padding.

    A row that is longer than that is a batch by itself.
    """
    order = np.argsort(-lengths, stable=True)
    start = 0
    while start < len(order):
        longest = max(1, lengths[order[start]])
        row_count = max(1, batch_tokens // longest)
        yield order[start : start + row_count]
        start += row_count


def pad_tokens(
    tokens: Tokens, pad_id: int, width: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Pad each sentence on the right with `pad_id` to `width` tokens.

    Returns the ids and the attention mask, both (sentences, width) and on `device`.
    """
    mask = np.arange(width) < tokens.lengths[:, None]
    ids = np.full(mask.shape, pad_id)
    ids[mask] = tokens.ids
    return torch.as_tensor(ids, device=device), torch.as_tensor(mask, device=device).long()


def pad_sources(model: Any, sources: Tokens) -> tuple[Tensor, Tensor]:
    """Return the input ids and the attention mask of `sources` for the encoder of `model`."""
    pad_id = getattr(model.config, "pad_token_id", None) or 0
    return pad_tokens(sources, pad_id, sources.lengths.max(), model.device)
