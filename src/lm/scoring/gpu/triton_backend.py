"""Scoring with the Triton kernels and half-precision products."""

import math
from typing import Any

import torch
import triton
from torch import Tensor
from torch.nn.functional import pad

from lm.scoring.gpu import kernels
from lm.scoring.gpu.tiles import CLASS_MULTIPLE, choose_tiles, padded_width
from lm.scoring.gpu.torch_backend import TorchBackend, TorchOutputLayer
from rescoring.arrays import Floats

CELL_BLOCK = 512  # hidden units for one program of the cell kernel
EDGE_BLOCK = 32  # edges for one program of the logit kernel
EDGE_DEPTH = 64  # hidden units that the logit kernel reads at a time
LOG2E = math.log2(math.e)
PADDING_BIAS = -1e30  # of a class that only fills a tile


class TritonBackend(TorchBackend):
    """The `LstmBackend` with fused kernels. That protocol describes the methods' arguments.

    Products are in float16, which keeps three more bits than bfloat16. Its range is enough, since
    an LSTM's hidden states lie between -1 and 1.

    Args:
        device: The GPU.
        shared_bytes: The shared memory that the card gives one block.
    """

    bytes_per_unit = 40

    def __init__(self, device: torch.device, shared_bytes: int) -> None:
        super().__init__(device)
        self.shared_bytes = shared_bytes

    def prepare_matrix(self, weights: Floats) -> Tensor:
        """Return `weights` on the device in float16, padded for the tensor cores."""
        return _to_padded_half(self.to_device(weights), row_multiple=16)

    def linear(self, x: Tensor, matrix: Tensor) -> Tensor:
        """Return x @ weights.T in float16, with padded columns."""
        if x.dtype != matrix.dtype:
            x = _to_padded_half(x)
        return x @ matrix.T

    def lstm_cell(self, gate_terms: tuple[Tensor, ...], cells: Tensor) -> tuple[Tensor, Tensor]:
        """Return the padded float16 hidden states and the float32 cell states after one step."""
        inputs, *_, parents = gate_terms
        node_count = len(parents)
        size = cells.shape[1]
        width = padded_width(size)
        hidden = inputs.new_empty(node_count, width)
        new_cells = cells.new_empty(node_count, size)
        self.launch(
            kernels.lstm_cell,
            triton.cdiv(node_count * width, CELL_BLOCK),
            [*gate_terms, cells, hidden, new_cells, node_count],
            size=size,
            width=width,
            gate_width=inputs.shape[1],
            block=CELL_BLOCK,
        )
        return hidden, new_cells

    def prepare_output_layer(self, weights: Floats, biases: Floats) -> TorchOutputLayer:
        """Return a softmax's parameters, scaled to base 2 and padded to whole tiles."""
        padding = (0, -len(biases) % CLASS_MULTIPLE)
        return TorchOutputLayer(
            weights=_to_padded_half(self.to_device(weights) * LOG2E, CLASS_MULTIPLE),
            biases=pad(self.to_device(biases) * LOG2E, padding, value=PADDING_BIAS),
        )

    def logits(
        self, hidden: Tensor, rows: Tensor, output_layer: TorchOutputLayer, classes: Tensor
    ) -> Tensor:
        """Return, for each i, the logit of classes[i] in the state hidden[rows[i]]."""
        weights, biases = output_layer
        edge_count = len(rows)
        out = biases.new_empty(edge_count)
        self.launch(
            kernels.edge_logits,
            triton.cdiv(edge_count, EDGE_BLOCK),
            [hidden, rows, weights, biases, classes, out, edge_count],
            width=hidden.shape[1],
            block=EDGE_BLOCK,
            depth=EDGE_DEPTH,
        )
        return out

    def log_normalisers(self, hidden: Tensor, output_layer: TorchOutputLayer) -> Tensor:
        """Return each hidden state's log-sum-exp over all the classes of `output_layer`."""
        weights, biases = output_layer
        node_count, width = hidden.shape
        tiles = choose_tiles(width, self.shared_bytes)
        out = biases.new_empty(node_count)
        self.launch(
            kernels.log_normalisers,
            triton.cdiv(node_count, tiles.tile_rows),
            [hidden, weights, biases, out, node_count],
            class_count=len(biases),
            width=width,
            **tiles._asdict(),
        )
        return out

    def launch(self, kernel: Any, programs: int, arguments: list[Any], **constants: int) -> None:
        """Run `kernel` on a grid of `programs`, with its `arguments` and compile-time constants."""
        # Triton launches on the current device, which need not be this one.
        with torch.cuda.device_of(arguments[0]):
            kernel[(programs,)](*arguments, **constants, enable_fp_fusion=True)


def _to_padded_half(matrix: Tensor, row_multiple: int = 1) -> Tensor:
    rows, columns = matrix.shape
    padding = (0, padded_width(columns) - columns, 0, -rows % row_multiple)
    return pad(matrix.half(), padding).contiguous()
