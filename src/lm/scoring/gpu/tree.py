"""A prefix tree built with torch, so that it never passes through the host."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rescoring.arrays import Floats
from rescoring.scorers.prefix_tree import levels_of

# An edge's key is its parent above its symbol. Edges that close a sentence sort last.
SYMBOL_BITS = 31
CLOSES = 1 << 62


@dataclass(frozen=True)
class DeviceTree:
    """Laid out as lm.scoring.tree.PrefixTree is."""

    parents: Tensor
    symbols: Tensor
    bounds: list[list[int]]
    last_edges: Tensor

    @classmethod
    def build(cls, symbols: Tensor, offsets: Tensor, roots: Tensor, reverse: bool) -> "DeviceTree":
        """Sentences share prefixes only under the same root. No symbol may be END."""
        # With the longest first, the sentences that reach a depth are always the first rows.
        lengths, order = offsets.diff().sort(descending=True)
        firsts = offsets[order + 1] - 1 if reverse else offsets[order]
        step = -1 if reverse else 1
        reaching = torch.bincount(lengths).flip(0).cumsum(0).flip(0).tolist()
        nodes = roots[order].long()
        levels: list[Tensor] = []
        starts, middles, last_edges = [0], [], []
        for depth, onward in enumerate([*reaching[1:], 0]):
            keys = nodes[: reaching[depth]] << SYMBOL_BITS
            keys[:onward].add_(symbols[firsts[:onward] + step * depth])
            keys[onward:].add_(CLOSES)
            edges, nodes = torch.unique(keys, return_inverse=True)
            levels.append(edges)
            middles.append(torch.searchsorted(edges, CLOSES) + starts[-1])
            last_edges.append(nodes[onward:] + starts[-1])
            starts.append(starts[-1] + len(edges))
        keys = torch.cat(levels) % CLOSES
        ends = [*torch.stack(middles).tolist(), starts[-1]]
        return cls(
            parents=keys >> SYMBOL_BITS,
            symbols=keys % (1 << SYMBOL_BITS),
            bounds=[list(pair) for pair in zip(starts, ends, strict=True)],
            last_edges=torch.empty_like(order).index_copy_(0, order, torch.cat(last_edges[::-1])),
        )

    def levels(self) -> list[tuple[slice, slice]]:
        """For each depth, all its edges and those of them that lead on."""
        return levels_of(self.bounds)

    def path_sums(self, values: Tensor) -> Floats:
        """Sum values, given as (edges, columns), along each sentence, and fetch the sums."""
        sums = values.to(torch.float64, copy=True)
        levels = self.levels()
        for (above, _), (edges, _) in zip(levels, levels[1:], strict=False):
            sums[edges].add_(sums[above][self.parents[edges]])
        return sums[self.last_edges].cpu().numpy()
