"""A prefix tree built with torch, so that it never passes through the host."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from rescoring.arrays import Floats
from rescoring.scorers.prefix_tree import levels_of

# An edge's key is its parent above its symbol. A flag makes the edges that end sentences sort last.
SYMBOL_BITS = 31
END_FLAG = 1 << 62


@dataclass(frozen=True)
class TorchPrefixTree:
    """A prefix tree in tensors, laid out as `PrefixTree` is.

    Attributes:
        parents: For each edge, the node that it leaves, numbered within its depth.
        symbols: The symbol of each edge.
        bounds: For each depth, its first edge and its first edge that ends a sentence. A last
            pair holds the number of edges.
        last_edges: The edge that ends each sentence.
    """

    parents: Tensor
    symbols: Tensor
    bounds: list[list[int]]
    last_edges: Tensor

    @classmethod
    def build(
        cls, symbols: Tensor, offsets: Tensor, roots: Tensor, reverse: bool
    ) -> "TorchPrefixTree":
        """Return the tree of some sentences.

        Args:
            symbols: The sentences' symbols, end to end. None may be END.
            offsets: Where each sentence starts in `symbols`, and where the last one ends.
            roots: The root of each sentence. Sentences share prefixes only under the same root.
            reverse: Whether to read the sentences from right to left.
        """
        # With the longest first, the sentences that reach a depth are always the first rows.
        lengths, order = offsets.diff().sort(descending=True)
        first_positions = offsets[order + 1] - 1 if reverse else offsets[order]
        step = -1 if reverse else 1
        reaching_counts = torch.bincount(lengths).flip(0).cumsum(0).flip(0).tolist()

        nodes = roots[order].long()  # of each sentence, at the current depth
        level_keys: list[Tensor] = []
        level_starts = [0]
        first_end_edges = []
        last_edges = []
        for depth, (reaching, continuing) in enumerate(pairwise([*reaching_counts, 0])):
            keys = nodes[:reaching] << SYMBOL_BITS
            keys[:continuing].add_(symbols[first_positions[:continuing] + step * depth])
            keys[continuing:].add_(END_FLAG)
            edge_keys, nodes = torch.unique(keys, return_inverse=True)
            start = level_starts[-1]
            level_keys.append(edge_keys)
            first_end_edges.append(torch.searchsorted(edge_keys, END_FLAG) + start)
            last_edges.append(nodes[continuing:] + start)
            level_starts.append(start + len(edge_keys))

        keys = torch.cat(level_keys) % END_FLAG
        end_starts = [*torch.stack(first_end_edges).tolist(), level_starts[-1]]
        return cls(
            parents=keys >> SYMBOL_BITS,
            symbols=keys % (1 << SYMBOL_BITS),
            bounds=[list(pair) for pair in zip(level_starts, end_starts, strict=True)],
            last_edges=torch.empty_like(order).index_copy_(0, order, torch.cat(last_edges[::-1])),
        )

    def levels(self) -> list[tuple[slice, slice]]:
        """Return, for each depth, all its edges and those of them that do not end a sentence."""
        return levels_of(self.bounds)

    def path_sums(self, values: Tensor) -> Floats:
        """Sum `values`, given as (edges, columns), along each sentence, into a numpy array."""
        sums = values.to(torch.float64, copy=True)
        for (previous_edges, _), (edges, _) in pairwise(self.levels()):
            sums[edges].add_(sums[previous_edges][self.parents[edges]])
        return sums[self.last_edges].cpu().numpy()
