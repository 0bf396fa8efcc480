"""The output layer's log-normaliser in one Triton kernel. No logit is ever written to memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS, CLASSES, DEPTH = 128, 128, 32


def padded_half(matrix: Tensor) -> Tensor:
    """Half precision, with whole tiles in each row. float16 keeps three more bits than bfloat16."""
    return torch.nn.functional.pad(matrix.half(), (0, -matrix.shape[1] % DEPTH)).contiguous()


def log_normalisers(hidden: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
    """logsumexp(hidden @ weights.T + biases), for weights that have been through padded_half."""
    out = torch.empty(len(hidden), dtype=torch.float32, device=hidden.device)
    sizes = (len(hidden), len(weights), weights.shape[1], ROWS, CLASSES, DEPTH)
    with torch.cuda.device_of(hidden):
        _kernel[(triton.cdiv(len(hidden), ROWS),)](
            padded_half(hidden), weights, biases, out, *sizes, num_warps=8
        )
    return out


@triton.jit(do_not_specialize=["row_count"])
def _kernel(  # type: ignore[no-untyped-def]
    hidden,
    weights,
    biases,
    out,
    row_count,
    class_count: tl.constexpr,
    width: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_classes: tl.constexpr,
    tile_depth: tl.constexpr,
):
    rows = tl.program_id(0).to(tl.int64) * tile_rows + tl.arange(0, tile_rows)
    top = tl.full((tile_rows,), -1e30, tl.float32)
    total = tl.zeros((tile_rows,), tl.float32)
    for first in range(0, class_count, tile_classes):
        classes = first + tl.arange(0, tile_classes)
        logits = tl.zeros((tile_rows, tile_classes), tl.float32)
        for start in range(0, width, tile_depth):
            k = start + tl.arange(0, tile_depth)
            x = tl.load(hidden + rows[:, None] * width + k[None, :], rows[:, None] < row_count, 0.0)
            w = tl.load(
                weights + classes[None, :] * width + k[:, None], classes[None, :] < class_count, 0.0
            )
            logits = tl.dot(x, w, logits)
        logits += tl.load(biases + classes, classes < class_count, -1e30)[None, :]
        new_top = tl.maximum(top, tl.max(logits, 1))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(logits - new_top[:, None]), 1)
        top = new_top
    tl.store(out + rows, top + tl.log(total), rows < row_count)
