"""Scoring in plain torch and float32, which needs no Triton and no compiler."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lm.scoring.gpu.tree import TorchPrefixTree
from rescoring.arrays import Floats, Ints
from rescoring.scorers.prefix_tree import tree_batches
from rescoring.text.tokens import Tokens

MAX_BLOCK_LOGITS = 1 << 26
MAX_BATCH_BYTES = 1 << 34
BYTES_PER_WORD = 128  # of a tree and its scores, if no prefix were shared


class TorchOutputLayer(NamedTuple):
    """A softmax's (classes, hidden size) weights and its biases, on the device."""

    weights: Tensor
    biases: Tensor


class TorchBackend:
    """The `LstmBackend` for torch tensors. That protocol describes the methods' arguments.

    It scores one large tree at a time on `device`, in at most half of a GPU's free memory.
    """

    bytes_per_unit = 96  # of the gates and states that one LSTM unit of one node holds at once

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.batch_bytes = MAX_BATCH_BYTES
        if device.type == "cuda":
            free_bytes, _ = torch.cuda.mem_get_info(device)
            self.batch_bytes = min(MAX_BATCH_BYTES, free_bytes // 2)

    def to_device(self, array: NDArray[Any]) -> Tensor:
        """Return `array` as a contiguous tensor on the device."""
        writable = np.require(array, requirements=["C", "W"])
        return torch.as_tensor(writable, device=self.device)

    def zeros(self, rows: int, columns: int) -> Tensor:
        """Return a float32 matrix of zeros with this shape."""
        return torch.zeros(rows, columns, device=self.device)

    def concatenate(self, arrays: list[Tensor]) -> Tensor:
        """Return the tensors' rows, one after another."""
        return torch.cat(arrays)

    def arange(self, count: int) -> Tensor:
        """Return the integers from 0 to `count` - 1."""
        return torch.arange(count, device=self.device)

    def split_batches(self, offsets: Ints, units: int) -> list[slice]:
        """Return runs of sentences whose tree and LSTM states fit in `batch_bytes`."""
        # One depth has at most a node per sentence, whose states count as this many words.
        words_per_node = 1 + units * self.bytes_per_unit // BYTES_PER_WORD
        return tree_batches(offsets, self.batch_bytes // BYTES_PER_WORD, words_per_node)

    def map(
        self, function: Callable[[slice], Floats], batches: Iterable[slice]
    ) -> Iterator[Floats]:
        """Yield the result of `function` for each batch in turn."""
        return map(function, batches)

    def build_tree(
        self, sentences: Tokens, symbols: Tensor, roots: Ints | None, reverse: bool
    ) -> TorchPrefixTree:
        """Return the prefix tree of the sentences' symbols, built on the device."""
        offsets = self.to_device(sentences.offsets)
        root_ids = torch.zeros_like(offsets[1:]) if roots is None else self.to_device(roots)
        text = symbols[self.to_device(sentences.ids)]
        return TorchPrefixTree.build(text, offsets, root_ids, reverse)

    def prepare_matrix(self, weights: Floats) -> Tensor:
        """Return `weights` on the device."""
        return self.to_device(weights)

    def linear(self, x: Tensor, matrix: Tensor) -> Tensor:
        """Return x @ matrix.T."""
        return x @ matrix.T

    def lstm_cell(self, gate_terms: tuple[Tensor, ...], cells: Tensor) -> tuple[Tensor, Tensor]:
        """Return the hidden states and cell states after one LSTM step."""
        inputs, input_rows, biases, roots, recurrent, parents = gate_terms
        gates = inputs[input_rows].add_(recurrent[parents])
        gates += biases if len(biases) == 1 else biases[roots]
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, 1)
        cells = forget_gate.sigmoid() * cells[parents] + input_gate.sigmoid() * candidate.tanh()
        return output_gate.sigmoid() * cells.tanh(), cells

    def prepare_output_layer(self, weights: Floats, biases: Floats) -> TorchOutputLayer:
        """Return a softmax's parameters on the device."""
        return TorchOutputLayer(self.to_device(weights), self.to_device(biases))

    def logits(
        self, hidden: Tensor, rows: Tensor, output_layer: TorchOutputLayer, classes: Tensor
    ) -> Tensor:
        """Return, for each i, the logit of classes[i] in the state hidden[rows[i]]."""
        weights, biases = output_layer
        return (hidden[rows] * weights[classes]).sum(1) + biases[classes]

    def log_normalisers(self, hidden: Tensor, output_layer: TorchOutputLayer) -> Tensor:
        """Return each hidden state's log-sum-exp, computed in blocks to bound the memory."""
        weights, biases = output_layer
        block_logits = min(MAX_BLOCK_LOGITS, self.batch_bytes // 32)
        block_rows = max(1, block_logits // len(biases))
        results = [
            torch.nn.functional.linear(block, weights, biases).logsumexp(1)
            for block in hidden.split(block_rows)
        ]
        return torch.cat(results)
