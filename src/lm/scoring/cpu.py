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
BLOCK_ROWS = 144
BLOCK_CLASSES = 512
assert BLOCK_ROWS % TILE_ROWS == 0 and BLOCK_CLASSES % PANEL == 0

SIMD_MULTIPLE = 128  # a loop over a multiple of this many values has no scalar tail
MIN_BATCH_WORDS = 1 << 14
PADDING_BIAS = np.float32(-1e30)  # of a class that only fills a panel
# Python's own numbers would make the kernels compute in float64.
ONE = np.float32(1)
TWO = np.float32(2)


class CpuOutputLayer(NamedTuple):
    """A softmax's parameters.

    Attributes:
        weights: The (classes, hidden size) matrix.
        panels: The same matrix, packed for the SIMD product.
        biases: The biases, padded like the panels with classes that never occur.
    """

    weights: Floats
    panels: Floats
    biases: Floats


class CpuBackend:
    """The `LstmBackend` for numpy arrays. That protocol describes the methods' arguments."""

    max_batch_words = 1 << 16

    def to_device(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return `array` itself."""
        return array

    def zeros(self, rows: int, columns: int) -> Floats:
        """Return a float32 matrix of zeros with this shape."""
        return np.zeros((rows, columns), np.float32)

    def arange(self, count: int) -> Ints:
        """Return the integers from 0 to `count` - 1."""
        return np.arange(count)

    def concatenate(self, arrays: list[NDArray[Any]]) -> NDArray[Any]:
        """Return the arrays' rows, one after another."""
        return np.concatenate(arrays)

    def split_batches(self, offsets: Ints, units: int) -> list[slice]:
        """Return runs of sentences, short enough to give every thread one if the text allows."""
        words_and_ends = int(offsets[-1]) + len(offsets)
        words_per_thread = words_and_ends // thread_count() + 1
        batch_words = min(self.max_batch_words, max(MIN_BATCH_WORDS, words_per_thread))
        return tree_batches(offsets, batch_words)

    def map(
        self, function: Callable[[slice], Floats], batches: Iterable[slice]
    ) -> Iterator[Floats]:
        """Yield the result of `function` for each batch in order, computed on several threads."""
        return parallel_map(function, batches)

    def build_tree(
        self, sentences: Tokens, symbols: Ints, roots: Ints | None, reverse: bool
    ) -> PrefixTree:
        """Return the prefix tree of the sentences' symbols."""
        if reverse:
            sentences = sentences.reversed()
        if roots is None:
            roots = np.zeros(len(sentences), np.int64)
        return PrefixTree.build(symbols[sentences.ids], sentences.offsets, roots)

    def prepare_matrix(self, weights: Floats) -> Floats:
        """Return `weights` packed into panels for the SIMD product."""
        return pack(weights)

    def linear(self, x: Floats, matrix: Floats) -> Floats:
        """Return x @ weights.T, with its columns padded to whole panels."""
        out = np.empty((len(x), len(matrix) * PANEL), np.float32)
        for start in range(0, len(x), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            multiply(x[rows], matrix, out[rows])
        return out

    def lstm_cell(self, gate_terms: tuple[Any, ...], cells: Floats) -> tuple[Floats, Floats]:
        """Return the hidden states and cell states after one LSTM step."""
        return _lstm_cell(gate_terms, cells)

    def prepare_output_layer(self, weights: Floats, biases: Floats) -> CpuOutputLayer:
        """Return a softmax's parameters, packed and padded for the kernels."""
        padded_biases = np.pad(biases, (0, -len(biases) % PANEL), constant_values=PADDING_BIAS)
        return CpuOutputLayer(weights, pack(weights), padded_biases)

    def logits(
        self, hidden: Floats, rows: Ints, output_layer: CpuOutputLayer, classes: Ints
    ) -> Floats:
        """Return, for each i, the logit of classes[i] in the state hidden[rows[i]]."""
        return _logits(hidden, rows, output_layer.weights, output_layer.biases, classes)

    def log_normalisers(self, hidden: Floats, output_layer: CpuOutputLayer) -> Floats:
        """Return each hidden state's log-sum-exp over all the classes of `output_layer`."""
        return _log_normalisers(hidden, output_layer.panels, output_layer.biases)


@scalar_helper
def _sigmoid(x: np.float32) -> np.float32:
    return ONE / (ONE + exp(-x))


@vector_kernel
def _lstm_cell(gate_terms: tuple[Any, ...], cells: Floats) -> tuple[Floats, Floats]:
    inputs, input_rows, biases, roots, recurrent, parents = gate_terms
    size = cells.shape[1]

    # A loop's scalar tail rounds differently, which would make a score depend on its batch.
    count = len(parents) * size
    flat_hidden = np.empty(count + -count % SIMD_MULTIPLE, np.float32)
    flat_cells = np.empty_like(flat_hidden)
    flat_hidden[count:] = 0
    flat_cells[count:] = 0
    hidden = flat_hidden[:count].reshape(-1, size)
    new_cells = flat_cells[:count].reshape(-1, size)

    # tanh(x) = 2 sigmoid(2x) - 1, so one long loop serves all four gates.
    gates = np.empty(4 * size, np.float32)
    scales = np.ones(4 * size, np.float32)
    scales[2 * size : 3 * size] = 2
    input_gate = gates[:size]
    forget_gate = gates[size:]
    candidate_sigmoid = gates[2 * size :]
    output_gate = gates[3 * size :]

    for node in range(len(parents)):
        input_row = input_rows[node]
        root = roots[node]
        parent = parents[node]
        for j in range(4 * size):
            gates[j] = _sigmoid(
                scales[j] * (inputs[input_row, j] + biases[root, j] + recurrent[parent, j])
            )
        for j in range(size):
            retained = forget_gate[j] * cells[parent, j]
            new_cells[node, j] = retained + input_gate[j] * (TWO * candidate_sigmoid[j] - ONE)
            hidden[node, j] = output_gate[j]
    for j in range(len(flat_hidden)):
        flat_hidden[j] *= TWO * _sigmoid(TWO * flat_cells[j]) - ONE
    return hidden, new_cells


@vector_kernel
def _logits(hidden: Floats, rows: Ints, weights: Floats, biases: Floats, classes: Ints) -> Floats:
    logits = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        row = rows[i]
        target = classes[i]
        logit = biases[target]
        for j in range(hidden.shape[1]):
            logit += hidden[row, j] * weights[target, j]
        logits[i] = logit
    return logits


@vector_kernel
def _log_normalisers(hidden: Floats, panels: Floats, biases: Floats) -> Floats:
    """Sum exp(logit - shift) block by block, never storing more than one block of logits.

    Finding each block's maximum would take another pass, so a row's shift is its first logit,
    and moves up only when a block's sum comes near overflow.
    """
    shifts = np.empty(len(hidden), np.float32)
    sums = np.zeros(len(hidden))
    logits = np.empty((BLOCK_ROWS, BLOCK_CLASSES), np.float32)
    for first_class in range(0, len(biases), BLOCK_CLASSES):
        block_biases = biases[first_class : first_class + BLOCK_CLASSES]
        block_panels = panels[first_class // PANEL : (first_class + BLOCK_CLASSES) // PANEL]
        for first_row in range(0, len(hidden), BLOCK_ROWS):
            states = hidden[first_row : first_row + BLOCK_ROWS]
            multiply(states, block_panels, logits)
            for i in range(len(states)):
                row = first_row + i
                if first_class == 0:
                    shifts[row] = logits[i, 0] + biases[0]
                while True:
                    block_sum = np.float32(0)
                    shift = shifts[row]
                    for j in range(len(block_biases)):
                        block_sum += exp(logits[i, j] + block_biases[j] - shift)
                    if not block_sum > 1e30:
                        break
                    shifts[row] = (logits[i, : len(block_biases)] + block_biases).max()
                    sums[row] *= np.exp(np.float64(shift) - shifts[row])
                sums[row] += block_sum
    return (shifts + np.log(sums)).astype(np.float32)
