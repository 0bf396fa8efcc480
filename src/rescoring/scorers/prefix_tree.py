"""The prefix tree of some sentences, laid out one depth after another."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.kernels.jit import EMPTY_SLOT, empty_hash_table, find_slot, kernel
from rescoring.text.tokens import Tokens

END = 0  # the end-of-sentence symbol; also the class of the sentence boundary, under every factor
SAMPLE_WORDS = 50_000


class Tree(Protocol):
    """What a tree walk needs of a PrefixTree. The arrays may be on a GPU."""

    @property
    def parents(self) -> Any:
        """For each edge, the index of the node that it leaves, within that node's depth."""

    @property
    def symbols(self) -> Any:
        """The symbol on each edge."""

    def levels(self) -> list[tuple[slice, slice]]:
        """Return, for each depth, all the edges that leave it and those that lead to a node."""

    def path_sums(self, values: Any) -> Floats:
        """Return the sum along each sentence of `values`, which has a row for each edge."""


@dataclass(frozen=True)
class PrefixTree:
    """A trie of sentences, in which a model scores each shared prefix once.

    Attributes:
        parents: For each edge, the index of the node that it leaves, within that node's depth.
        symbols: The symbol on each edge.
        bounds: The edges that leave depth d start at bounds[d, 0]. Those before bounds[d, 1] lead
            to the nodes of depth d + 1, in order. The rest, up to bounds[d + 1, 0], have the
            symbol END and close a sentence.
        last_edges: The edge that closes each sentence.
    """

    parents: Ints
    symbols: Ints
    bounds: Ints
    last_edges: Ints

    @classmethod
    def build(cls, symbols: Ints, offsets: Ints, roots: Ints) -> "PrefixTree":
        """Build and return the tree of some sentences.

        Args:
            symbols: The symbols of all the sentences, one after another. None may be END.
            offsets: Sentence i is symbols[offsets[i]:offsets[i + 1]].
            roots: Each sentence's root node. Prefixes are shared only under the same root.
        """
        parents, edge_symbols, bounds, last_edges = _build(symbols, offsets, roots)
        return cls(parents=parents, symbols=edge_symbols, bounds=bounds, last_edges=last_edges)

    def levels(self) -> list[tuple[slice, slice]]:
        """Return, for each depth, all the edges that leave it and those that lead to a node."""
        return levels_of(self.bounds.tolist())

    def path_sums(self, values: Floats) -> Floats:
        """Sum (edges, columns) values along each sentence, and return (sentences, columns)."""
        prefix_sums = _accumulate(values.astype(np.float64), self.parents, self.bounds)
        return prefix_sums[self.last_edges]

    def token_edges(self, offsets: Ints) -> Ints:
        """Return the edge of each sentence's symbols and then of its end, given their offsets."""
        return _token_edges(self.parents, self.bounds, self.last_edges, offsets)


def levels_of(bounds: list[list[int]]) -> list[tuple[slice, slice]]:
    """Return what `PrefixTree.levels` does, given the tree's bounds as lists."""
    levels = []
    for (start, first_closing), (end, _) in pairwise(bounds):
        levels.append((slice(start, end), slice(start, first_closing)))
    return levels


def tree_batches(offsets: Ints, batch_words: int, sentence_overhead: int = 1) -> list[slice]:
    """Cut sentences into batches of neighbours, since those share the most prefixes.

    Args:
        offsets: The offsets of the sentences' words.
        batch_words: Roughly how many words a batch should have.
        sentence_overhead: How many words each sentence counts as, on top of its length.

    Returns:
        A slice of the sentences for each batch.
    """
    sentence_count = len(offsets) - 1
    cumulative_sizes = offsets + np.arange(sentence_count + 1) * sentence_overhead
    targets = np.arange(0, cumulative_sizes[-1], max(1, batch_words))
    starts = np.searchsorted(cumulative_sizes, targets)
    boundaries = sorted({*starts.tolist(), sentence_count})
    return [slice(start, stop) for start, stop in pairwise(boundaries)]


def estimate_sharing(tokens: Tokens) -> float:
    """Return how many tokens, counting sentence ends, one edge of the text's tree stands for.

    The estimate comes from the first sentences.
    """
    if not len(tokens):
        return 1
    first_batch = tree_batches(tokens.offsets, SAMPLE_WORDS)[0]
    sample = tokens.take(first_batch)
    symbols = sample.ids.astype(np.int32) + 1  # so that none is END
    tree = PrefixTree.build(symbols, sample.offsets, roots=np.zeros(len(sample), np.int64))
    return (len(sample.ids) + len(sample)) / len(tree.parents)


@kernel
def _build(symbols: Ints, offsets: Ints, roots: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the fields of a PrefixTree, in order."""
    sentence_count = len(offsets) - 1
    lengths = offsets[1:] - offsets[:-1]
    parents = np.empty(lengths.sum() + sentence_count, np.int64)
    edge_symbols = np.empty(len(parents), np.int64)
    bounds = np.empty((lengths.max() + 2, 2), np.int64)
    last_edges = np.empty(sentence_count, np.int64)
    nodes = roots.astype(np.int64)  # where each sentence has got to
    unfinished = np.arange(sentence_count)
    edge_count = 0
    for depth in range(len(bounds) - 1):
        # A hash table from (node, symbol) to edge.
        keys = empty_hash_table(len(unfinished))
        slot_edges = np.empty(len(keys), np.int64)
        # The first pass adds the edges that lead to a node, and the second those that close.
        for pass_index in range(2):
            is_closing = pass_index == 1
            bounds[depth, pass_index] = edge_count
            for sentence in unfinished:
                ends_here = lengths[sentence] == depth
                if ends_here != is_closing:
                    continue
                symbol = END if is_closing else symbols[offsets[sentence] + depth]
                key = nodes[sentence] << 32 | symbol
                slot = find_slot(keys, key)
                if keys[slot] == EMPTY_SLOT:
                    keys[slot] = key
                    slot_edges[slot] = edge_count
                    parents[edge_count] = nodes[sentence]
                    edge_symbols[edge_count] = symbol
                    edge_count += 1
                last_edges[sentence] = slot_edges[slot]
                nodes[sentence] = slot_edges[slot] - bounds[depth, 0]
        unfinished = unfinished[lengths[unfinished] > depth]
    bounds[-1] = edge_count
    return parents[:edge_count], edge_symbols[:edge_count], bounds, last_edges


@kernel
def _accumulate(values: Floats, parents: Ints, bounds: Ints) -> Floats:
    """Add to each edge's values those of all the edges above it, in place, and return them."""
    for depth in range(1, len(bounds) - 1):
        for edge in range(bounds[depth, 0], bounds[depth + 1, 0]):
            parent_edge = bounds[depth - 1, 0] + parents[edge]
            for column in range(values.shape[1]):
                values[edge, column] += values[parent_edge, column]
    return values


@kernel
def _token_edges(parents: Ints, bounds: Ints, last_edges: Ints, offsets: Ints) -> Ints:
    edges = np.empty(offsets[-1] + len(last_edges), np.int64)
    for sentence in range(len(last_edges)):
        edge = last_edges[sentence]
        for depth in range(offsets[sentence + 1] - offsets[sentence], -1, -1):
            edges[offsets[sentence] + sentence + depth] = edge
            edge = bounds[max(0, depth - 1), 0] + parents[edge]
    return edges
