"""The prefix tree of some sentences, laid out one depth after another."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import EMPTY_SLOT, empty_hash_table, find_slot, kernel
from rescoring.text.tokens import Tokens

END = 0  # also the class of the sentence boundary, under every factor
SAMPLE_WORDS = 50_000


class Tree(Protocol):
    """A PrefixTree, whose arrays may be on a GPU."""

    @property
    def parents(self) -> Any: ...

    @property
    def symbols(self) -> Any: ...

    def levels(self) -> list[tuple[slice, slice]]: ...

    def path_sums(self, values: Any) -> Floats: ...


@dataclass(frozen=True)
class PrefixTree:
    """Edge e leads by symbols[e] from the node numbered parents[e] within its depth.

    The edges that leave depth d start at bounds[d, 0]. Those before bounds[d, 1] lead to the nodes
    of depth d + 1, in order; the rest, up to bounds[d + 1, 0], are END and close a sentence.
    """

    parents: Ints
    symbols: Ints
    bounds: Ints
    last_edges: Ints  # per sentence

    @classmethod
    def build(cls, symbols: Ints, offsets: Ints, roots: Ints) -> "PrefixTree":
        """Sentences share prefixes only under the same root. No symbol may be END."""
        return cls(*_build(symbols, offsets, roots))

    def levels(self) -> list[tuple[slice, slice]]:
        """For each depth, all its edges and those of them that lead on."""
        return levels_of(self.bounds.tolist())

    def path_sums(self, values: Floats) -> Floats:
        """Sum values, given as (edges, columns), along each sentence."""
        return _accumulate(values.astype(np.float64), self.parents, self.bounds)[self.last_edges]


def levels_of(bounds: list[list[int]]) -> list[tuple[slice, slice]]:
    """A tree's levels, from its bounds."""
    return [
        (slice(start, end), slice(start, middle)) for (start, middle), (end, _) in pairwise(bounds)
    ]


def tree_batches(offsets: Ints, words: int, sentence_words: int = 1) -> list[slice]:
    """Runs of neighbouring sentences, which share the most, of about this many words each.

    Besides its own words, each sentence counts as `sentence_words`.
    """
    count = len(offsets) - 1
    sizes = offsets + np.arange(0, (count + 1) * sentence_words, sentence_words)
    cuts = np.searchsorted(sizes, np.arange(0, sizes[-1], max(1, words)))
    return [slice(start, stop) for start, stop in pairwise(sorted({*cuts.tolist(), count}))]


def estimate_sharing(tokens: Tokens) -> float:
    """How many words and ends one edge of their tree stands for, judging by the first ones."""
    if not len(tokens):
        return 1
    sample = tokens.take(tree_batches(tokens.offsets, SAMPLE_WORDS)[0])
    symbols = sample.ids.astype(np.int32) + 1
    tree = PrefixTree.build(symbols, sample.offsets, np.zeros(len(sample), np.int64))
    return (len(sample.ids) + len(sample)) / len(tree.parents)


@kernel
def _build(symbols: Ints, offsets: Ints, roots: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    count = len(offsets) - 1
    lengths = offsets[1:] - offsets[:-1]
    parents = np.empty(lengths.sum() + count, np.int64)
    edge_symbols = np.empty(len(parents), np.int64)
    bounds = np.empty((lengths.max() + 2, 2), np.int64)
    last_edges = np.empty(count, np.int64)
    nodes, active, edges = roots.astype(np.int64), np.arange(count), 0
    for depth in range(len(bounds) - 1):
        keys = empty_hash_table(len(active))
        numbers = np.empty(len(keys), np.int64)
        for ending in range(2):
            bounds[depth, ending] = edges
            for sentence in active:
                if (lengths[sentence] == depth) == ending:
                    symbol = END if ending else symbols[offsets[sentence] + depth]
                    key = nodes[sentence] << 32 | symbol
                    slot = find_slot(keys, key)
                    if keys[slot] == EMPTY_SLOT:
                        keys[slot], numbers[slot] = key, edges
                        parents[edges], edge_symbols[edges] = nodes[sentence], symbol
                        edges += 1
                    last_edges[sentence] = numbers[slot]
                    nodes[sentence] = numbers[slot] - bounds[depth, 0]
        active = active[lengths[active] > depth]
    bounds[-1] = edges
    return parents[:edges], edge_symbols[:edges], bounds, last_edges


@kernel
def _accumulate(values: Floats, parents: Ints, bounds: Ints) -> Floats:
    for depth in range(1, len(bounds) - 1):
        for edge in range(bounds[depth, 0], bounds[depth + 1, 0]):
            for column in range(values.shape[1]):
                values[edge, column] += values[bounds[depth - 1, 0] + parents[edge], column]
    return values
