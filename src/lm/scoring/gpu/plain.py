"""Scoring in plain torch and float32, which needs no Triton and no compiler."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lm.scoring.gpu.tree import DeviceTree
from rescoring.arrays import Floats, Ints
from rescoring.scorers.prefix_tree import tree_batches
from rescoring.text.tokens import Tokens

BLOCK_LOGITS = 1 << 26
MAX_BATCH_BYTES = 1 << 34
WORD_BYTES = 128  # of a tree and its scores, if no prefix were shared


class Softmax(NamedTuple):
    """An output layer."""

    weights: Tensor
    biases: Tensor


class TorchBackend:
    """One large tree at a time. See lm.scoring.backend.Backend for what each method does."""

    unit_bytes = 96  # of the gates and states that one LSTM unit of one node holds at once

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.batch_bytes = MAX_BATCH_BYTES
        if device.type == "cuda":
            free, _ = torch.cuda.mem_get_info(device)
            self.batch_bytes = min(MAX_BATCH_BYTES, free // 2)

    def put(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(np.require(array, requirements=["C", "W"]), device=self.device)

    def zeros(self, rows: int, columns: int) -> Tensor:
        return torch.zeros(rows, columns, device=self.device)

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)

    def batches(self, offsets: Ints, units: int) -> list[slice]:
        # One depth has at most a node per sentence.
        sentence_words = 1 + units * self.unit_bytes // WORD_BYTES
        return tree_batches(offsets, self.batch_bytes // WORD_BYTES, sentence_words)

    def map(self, function: Callable[[slice], Floats], parts: Iterable[slice]) -> Iterator[Floats]:
        return map(function, parts)

    def tree(
        self, sentences: Tokens, symbols: Tensor, roots: Ints | None, reverse: bool
    ) -> DeviceTree:
        offsets = self.put(sentences.offsets)
        nodes = torch.zeros_like(offsets[1:]) if roots is None else self.put(roots)
        return DeviceTree.build(symbols[self.put(sentences.ids)], offsets, nodes, reverse)

    def matrix(self, weights: Floats) -> Tensor:
        return self.put(weights)

    def product(self, x: Tensor, matrix: Tensor) -> Tensor:
        return x @ matrix.T

    def cell(self, terms: tuple[Tensor, ...], cells: Tensor) -> tuple[Tensor, Tensor]:
        inputs, rows, biases, roots, recurrent, parents = terms
        gates = inputs[rows].add_(recurrent[parents])
        gates += biases if len(biases) == 1 else biases[roots]
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, 1)
        cells = forget_gate.sigmoid() * cells[parents] + input_gate.sigmoid() * candidate.tanh()
        return output_gate.sigmoid() * cells.tanh(), cells

    def softmax(self, weights: Floats, biases: Floats) -> Softmax:
        return Softmax(self.put(weights), self.put(biases))

    def logits(self, hidden: Tensor, rows: Tensor, softmax: Softmax, classes: Tensor) -> Tensor:
        return (hidden[rows] * softmax.weights[classes]).sum(1) + softmax.biases[classes]

    def normalisers(self, hidden: Tensor, softmax: Softmax) -> Tensor:
        block_logits = min(BLOCK_LOGITS, self.batch_bytes // 32)
        parts = hidden.split(max(1, block_logits // len(softmax.biases)))
        return torch.cat([torch.nn.functional.linear(p, *softmax).logsumexp(1) for p in parts])
