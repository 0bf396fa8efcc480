"""Scoring on the CPU: compiled kernels, with one tree per thread."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rescoring.arrays import Floats, Ints
from rescoring.kernels.fast_math import exp
from rescoring.kernels.jit import scalar_helper, vector_kernel
from rescoring.kernels.simd import PANEL, TILE_ROWS, multiply, pack
from rescoring.runtime.threads import parallel_map, thread_count
from rescoring.scorers.prefix_tree import PrefixTree, tree_batches
from rescoring.text.tokens import Tokens

# One block of logits, with its states and weights, stays in the second-level cache.
BLOCK_ROWS, BLOCK_CLASSES = 144, 512
WHOLE_VECTORS = 128
MIN_BATCH_WORDS = 1 << 14
ONE, TWO = np.float32(1), np.float32(2)
NEVER = np.float32(-1e30)
assert BLOCK_ROWS % TILE_ROWS == 0 and BLOCK_CLASSES % PANEL == 0


class Softmax(NamedTuple):
    weights: Floats
    panels: Floats
    biases: Floats  # padded like the panels, with classes that never occur


class CpuBackend:
    """See lm.scoring.backend.Backend for what each method does."""

    batch_words = 1 << 16

    def put(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def zeros(self, rows: int, columns: int) -> Floats:
        return np.zeros((rows, columns), np.float32)

    def arange(self, count: int) -> Ints:
        return np.arange(count)

    def batches(self, offsets: Ints, units: int) -> list[slice]:
        thread_share = (int(offsets[-1]) + len(offsets)) // thread_count() + 1
        return tree_batches(offsets, min(self.batch_words, max(MIN_BATCH_WORDS, thread_share)))

    def map(self, function: Callable[[slice], Floats], parts: Iterable[slice]) -> Iterator[Floats]:
        return parallel_map(function, parts)

    def tree(
        self, sentences: Tokens, symbols: Ints, roots: Ints | None, reverse: bool
    ) -> PrefixTree:
        if reverse:
            sentences = sentences.reversed()
        if roots is None:
            roots = np.zeros(len(sentences), np.int64)
        return PrefixTree.build(symbols[sentences.ids], sentences.offsets, roots)

    def matrix(self, weights: Floats) -> Floats:
        return pack(weights)

    def product(self, x: Floats, matrix: Floats) -> Floats:
        out = np.empty((len(x), len(matrix) * PANEL), np.float32)
        for start in range(0, len(x), BLOCK_ROWS):
            multiply(x[start : start + BLOCK_ROWS], matrix, out[start : start + BLOCK_ROWS])
        return out

    def cell(self, terms: tuple[Any, ...], cells: Floats) -> tuple[Floats, Floats]:
        return _cell(terms, cells)

    def softmax(self, weights: Floats, biases: Floats) -> Softmax:
        padded = np.pad(biases, (0, -len(biases) % PANEL), constant_values=NEVER)
        return Softmax(weights, pack(weights), padded)

    def logits(self, hidden: Floats, rows: Ints, softmax: Softmax, classes: Ints) -> Floats:
        return _logits(hidden, rows, softmax.weights, softmax.biases, classes)

    def normalisers(self, hidden: Floats, softmax: Softmax) -> Floats:
        return _normalisers(hidden, softmax.panels, softmax.biases)


@scalar_helper
def _sigmoid(x: np.float32) -> np.float32:
    return ONE / (ONE + exp(-x))


@vector_kernel
def _cell(terms: tuple[Any, ...], cells: Floats) -> tuple[Floats, Floats]:
    inputs, input_rows, biases, roots, recurrent, parents = terms
    size = cells.shape[1]
    # A loop's scalar tail rounds differently, which would make a score depend on its batch.
    count = len(parents) * size
    flat_hidden = np.empty(count + -count % WHOLE_VECTORS, np.float32)
    flat_cells = np.empty_like(flat_hidden)
    flat_hidden[count:] = flat_cells[count:] = 0
    hidden, new_cells = flat_hidden[:count].reshape(-1, size), flat_cells[:count].reshape(-1, size)
    # tanh(x) = 2 sigmoid(2x) - 1, so one long loop serves all four gates.
    gates, scales = np.empty(4 * size, np.float32), np.ones(4 * size, np.float32)
    scales[2 * size : 3 * size] = 2
    admit, keep, candidate, show = gates[:size], gates[size:], gates[2 * size :], gates[3 * size :]
    for row in range(len(parents)):
        source, root, parent = input_rows[row], roots[row], parents[row]
        for j in range(4 * size):
            gates[j] = _sigmoid(
                scales[j] * (inputs[source, j] + biases[root, j] + recurrent[parent, j])
            )
        for j in range(size):
            new_cells[row, j] = keep[j] * cells[parent, j] + admit[j] * (TWO * candidate[j] - ONE)
            hidden[row, j] = show[j]
    for j in range(len(flat_hidden)):
        flat_hidden[j] *= TWO * _sigmoid(TWO * flat_cells[j]) - ONE
    return hidden, new_cells


@vector_kernel
def _logits(hidden: Floats, rows: Ints, weights: Floats, biases: Floats, classes: Ints) -> Floats:
    logits = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        row, target = rows[i], classes[i]
        total = biases[target]
        for j in range(hidden.shape[1]):
            total += hidden[row, j] * weights[target, j]
        logits[i] = total
    return logits


@vector_kernel
def _normalisers(hidden: Floats, panels: Floats, biases: Floats) -> Floats:
    """Sums exp(logit - shift) block by block, and never stores more than one block of logits.

    Finding each block's maximum would take another pass, so a row's shift is its first logit,
    and moves up only when a block's sum comes near overflow.
    """
    shifts, sums = np.empty(len(hidden), np.float32), np.zeros(len(hidden))
    logits = np.empty((BLOCK_ROWS, BLOCK_CLASSES), np.float32)
    for start in range(0, len(biases), BLOCK_CLASSES):
        block_biases = biases[start : start + BLOCK_CLASSES]
        block_panels = panels[start // PANEL : (start + BLOCK_CLASSES) // PANEL]
        for first in range(0, len(hidden), BLOCK_ROWS):
            states = hidden[first : first + BLOCK_ROWS]
            multiply(states, block_panels, logits)
            for i in range(len(states)):
                row = first + i
                if start == 0:
                    shifts[row] = logits[i, 0] + biases[0]
                while True:
                    total, shift = np.float32(0), shifts[row]
                    for j in range(len(block_biases)):
                        total += exp(logits[i, j] + block_biases[j] - shift)
                    if not total > 1e30:
                        break
                    shifts[row] = (logits[i, : len(block_biases)] + block_biases).max()
                    sums[row] *= np.exp(np.float64(shift) - shifts[row])
                sums[row] += total
    return (shifts + np.log(sums)).astype(np.float32)
