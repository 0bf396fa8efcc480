"""A matrix product for use inside kernels.

BLAS cannot be fused with what follows it, and calling it on tiles small enough to stay in cache
repacks the right-hand matrix each time. Here that matrix is packed once, and LLVM lowers one
register tile to whatever vector instructions the processor has.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from rescoring.kernels.jit import vector_kernel

# The same test as numba's cache key, so cached kernels always match these sizes.
_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = llvmlite.binding.get_host_cpu_features().flatten()
# A tile's sums must fit the registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
TILE_ROWS, LANES = (12, 16) if "+avx512f" in _FEATURES else (6, 8)
PANEL = 2 * LANES

# float32; or int32, where each input is a pair of int16, which multiply twice as fast.
Lanes = NDArray[Any]


def pack(rows: Lanes) -> Lanes:
    """Lay out an (outputs, inputs) matrix as (panels, inputs, PANEL), padded with zeros."""
    panels = -(-len(rows) // PANEL)
    padded = np.zeros((panels * PANEL, rows.shape[1]), rows.dtype)
    padded[: len(rows)] = rows
    size = padded.size
    buffer = np.empty(size + 16, rows.dtype)
    start = -buffer.ctypes.data % 64 // 4  # a load that straddles cache lines costs double
    packed = buffer[start : start + size].reshape(panels, rows.shape[1], PANEL)
    packed[:] = padded.reshape(panels, PANEL, rows.shape[1]).transpose(0, 2, 1)
    return packed


@vector_kernel
def multiply(x: Lanes, panels: Lanes, out: Lanes) -> None:
    """Set the top left of `out` to x @ rows.T, for C-ordered arrays and panels = pack(rows)."""
    if len(out) < len(x) or out.shape[1] < len(panels) * PANEL or x.shape[1] != panels.shape[1]:
        raise ValueError("the matrices do not fit together")
    for panel in range(len(panels)):
        for row in range(0, len(x), TILE_ROWS):
            _multiply_tile(x, row, panels, panel, out)


@intrinsic
def _multiply_tile(_: Any, x: Any, row: Any, panels: Any, panel: Any, out: Any) -> Any:
    arrays = (x, panels, out)
    is_float = out.dtype == types.float32
    if any(
        a.dtype != (types.float32 if is_float else types.int32) or a.layout != "C" for a in arrays
    ):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, right, result = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2, 4)
        )
        first_row, panel_number = values[1], values[3]
        index, vector = first_row.type, ir.VectorType(context.get_value_type(out.dtype), LANES)
        height, depth = cgutils.unpack_tuple(builder, left.shape)
        out_width = builder.extract_value(result.shape, 1)
        multiply_add = _add_product if is_float else _add_pair_products

        def vector_at(data: Any, offset: Any, half: int) -> Any:
            address = builder.gep(data, [builder.add(offset, index(half * LANES))])
            return builder.bitcast(address, vector.as_pointer())

        def broadcast(scalar: Any) -> Any:
            lane = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(lane, lane, ir.VectorType(ir.IntType(32), LANES)(None))

        # A tile that overhangs the matrix repeats the last row.
        last = builder.sub(height, index(1))
        rows = [builder.add(first_row, index(i)) for i in range(TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", r, last), r, last) for r in rows]
        sources = [builder.gep(left.data, [builder.mul(r, depth)]) for r in rows]
        sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in "ab"] for _ in rows]
        panel_start = builder.mul(panel_number, depth)
        with cgutils.for_range(builder, depth) as loop:
            offset = builder.mul(builder.add(panel_start, loop.index), index(PANEL))
            weights = [builder.load(vector_at(right.data, offset, h), align=4) for h in (0, 1)]
            for source, row_sums in zip(sources, sums, strict=True):
                value = broadcast(builder.load(builder.gep(source, [loop.index])))
                for weight, total in zip(weights, row_sums, strict=True):
                    builder.store(multiply_add(builder, value, weight, builder.load(total)), total)
        for r, row_sums in zip(rows, sums, strict=True):
            offset = builder.add(builder.mul(r, out_width), builder.mul(panel_number, index(PANEL)))
            for half, total in enumerate(row_sums):
                builder.store(builder.load(total), vector_at(result.data, offset, half), align=4)

    return types.void(x, types.intp, panels, types.intp, out), generate


def _add_product(builder: Any, a: Any, b: Any, total: Any) -> Any:
    signature = ir.FunctionType(a.type, [a.type] * 3)
    fused = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(fused, [a, b, total])


def _add_pair_products(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """On x86, LLVM makes one or two instructions of this."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(x, narrow), wide) for x in (a, b)))
    halves = (a.type(list(range(first, 2 * LANES, 2))) for first in (0, 1))
    return builder.add(
        total, builder.add(*(builder.shuffle_vector(products, products, h) for h in halves))
    )
