"""Scoring with the Triton kernels and half-precision products."""

import math
from typing import Any

import torch
import triton
from torch import Tensor
from torch.nn.functional import pad

from lm.scoring.gpu import kernels
from lm.scoring.gpu.plain import Softmax, TorchBackend
from lm.scoring.gpu.tiles import CLASS_MULTIPLE, choose_tiles, padded_width
from rescoring.arrays import Floats

CELL_BLOCK = 512
EDGE_BLOCK = 32
EDGE_DEPTH = 64
LOG2E = math.log2(math.e)
NEVER = -1e30  # the bias of a class that only fills a tile


class FusedBackend(TorchBackend):
    """float16 keeps three more bits than bfloat16, and an LSTM's states lie between -1 and 1.

    `shared_bytes` is the shared memory that the card gives one block.
    """

    unit_bytes = 40

    def __init__(self, device: torch.device, shared_bytes: int) -> None:
        super().__init__(device)
        self.shared_bytes = shared_bytes

    def matrix(self, weights: Floats) -> Tensor:
        return _padded_half(self.put(weights), row_multiple=16)

    def product(self, x: Tensor, matrix: Tensor) -> Tensor:
        return (x if x.dtype == matrix.dtype else _padded_half(x)) @ matrix.T

    def cell(self, terms: tuple[Tensor, ...], cells: Tensor) -> tuple[Tensor, Tensor]:
        inputs, *_, parents = terms
        count = len(parents)
        size = cells.shape[1]
        width = padded_width(size)
        hidden = inputs.new_empty(count, width)
        new_cells = cells.new_empty(count, size)
        self.launch(
            kernels.lstm_cell,
            triton.cdiv(count * width, CELL_BLOCK),
            [*terms, cells, hidden, new_cells, count],
            size=size,
            width=width,
            gate_width=inputs.shape[1],
            block=CELL_BLOCK,
        )
        return hidden, new_cells

    def softmax(self, weights: Floats, biases: Floats) -> Softmax:
        return Softmax(
            _padded_half(self.put(weights) * LOG2E, CLASS_MULTIPLE),
            pad(self.put(biases) * LOG2E, (0, -len(biases) % CLASS_MULTIPLE), value=NEVER),
        )

    def logits(self, hidden: Tensor, rows: Tensor, softmax: Softmax, classes: Tensor) -> Tensor:
        out = softmax.biases.new_empty(len(rows))
        self.launch(
            kernels.edge_logits,
            triton.cdiv(len(rows), EDGE_BLOCK),
            [hidden, rows, *softmax, classes, out, len(rows)],
            width=hidden.shape[1],
            block=EDGE_BLOCK,
            depth=EDGE_DEPTH,
        )
        return out

    def normalisers(self, hidden: Tensor, softmax: Softmax) -> Tensor:
        count, width = hidden.shape
        tiles = choose_tiles(width, self.shared_bytes)
        out = softmax.biases.new_empty(count)
        self.launch(
            kernels.log_normalisers,
            triton.cdiv(count, tiles.tile_rows),
            [hidden, *softmax, out, count],
            class_count=len(softmax.biases),
            width=width,
            **tiles._asdict(),
        )
        return out

    def launch(self, kernel: Any, programs: int, arguments: list[Any], **constants: int) -> None:
        """Triton launches on the current device, which need not be this one."""
        with torch.cuda.device_of(arguments[0]):
            kernel[(programs,)](*arguments, **constants, enable_fp_fusion=True)


def _padded_half(matrix: Tensor, row_multiple: int = 1) -> Tensor:
    rows, columns = matrix.shape
    gaps = (0, padded_width(columns) - columns, 0, -rows % row_multiple)
    return pad(matrix.half(), gaps).contiguous()
