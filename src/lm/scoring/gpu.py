"""Scoring in torch, for a GPU: one large tree at a time."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor

from rescoring.arrays import Floats, Ints

BLOCK_LOGITS = 1 << 26


class Softmax(NamedTuple):
    weights: Tensor
    biases: Tensor
    half_weights: Any


class TorchBackend:
    batch_words = 1 << 21

    def __init__(self, device: torch.device, fused: bool | None = None) -> None:
        """By default the output layer is fused on a GPU that torch ships Triton for."""
        if fused is None:
            fused = device.type == "cuda" and find_spec("triton") is not None
            fused = fused and torch.cuda.get_device_capability(device) >= (8, 0)
        self.device = device
        self.kernel = import_module("lm.scoring.triton_kernel") if fused else None

    def put(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self.device)

    def get(self, array: Tensor) -> Floats:
        return array.cpu().numpy()

    def map(self, function: Callable[[Ints], Floats], parts: Iterable[Ints]) -> Iterator[Floats]:
        return map(function, parts)

    def matrix(self, weights: Floats) -> Tensor:
        return self.put(weights)

    def product(self, x: Tensor, matrix: Tensor) -> Tensor:
        return x @ matrix.T

    def cell(self, terms: tuple[Tensor, ...], cells: Tensor) -> tuple[Tensor, Tensor]:
        inputs, rows, biases, roots, recurrent, parents = terms
        gates = (
            inputs[rows]
            .add_(recurrent[parents])
            .add_(biases if len(biases) == 1 else biases[roots])
        )
        admit, keep, candidate, show = gates.chunk(4, 1)
        cells = keep.sigmoid() * cells[parents] + admit.sigmoid() * candidate.tanh()
        return show.sigmoid() * cells.tanh(), cells

    def softmax(self, weights: Floats, biases: Floats) -> Softmax:
        exact = self.put(weights)
        return Softmax(exact, self.put(biases), self.kernel and self.kernel.padded_half(exact))

    def logits(self, hidden: Tensor, rows: Tensor, softmax: Softmax, classes: Tensor) -> Tensor:
        return (hidden[rows] * softmax.weights[classes]).sum(1) + softmax.biases[classes]

    def normalisers(self, hidden: Tensor, softmax: Softmax) -> Tensor:
        if self.kernel:
            return self.kernel.log_normalisers(hidden, softmax.half_weights, softmax.biases)
        parts = hidden.split(max(1, BLOCK_LOGITS // len(softmax.biases)))
        return torch.cat([torch.nn.functional.linear(p, *softmax[:2]).logsumexp(1) for p in parts])
