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
_CPU_FEATURES = config.CPU_FEATURES
if _CPU_FEATURES is None:
    _CPU_FEATURES = llvmlite.binding.get_host_cpu_features().flatten()
_HAS_AVX512 = "+avx512f" in _CPU_FEATURES

# A tile's accumulators must fit the registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
TILE_ROWS = 12 if _HAS_AVX512 else 6
LANES = 16 if _HAS_AVX512 else 8
VECTORS_PER_PANEL = 2
PANEL = VECTORS_PER_PANEL * LANES

_ITEM_BYTES = 4
_CACHE_LINE_BYTES = 64

# float32; or int32, where each input is a pair of int16, which multiply twice as fast.
SimdArray = NDArray[Any]


def pack(weights: SimdArray) -> SimdArray:
    """Return (outputs, inputs) weights as (panels, inputs, PANEL_WIDTH), padded with zeros."""
    output_size, input_size = weights.shape
    panel_count = (output_size + PANEL - 1) // PANEL
    padded = np.zeros((panel_count * PANEL, input_size), weights.dtype)
    padded[:output_size] = weights
    packed = _aligned_empty(padded.size, weights.dtype).reshape(panel_count, input_size, PANEL)
    packed[:] = padded.reshape(panel_count, PANEL, input_size).transpose(0, 2, 1)
    return packed


def _aligned_empty(size: int, dtype: np.dtype[Any]) -> SimdArray:
    """Allocate an array at the start of a cache line. A load that straddles two costs double."""
    buffer = np.empty(size + _CACHE_LINE_BYTES // _ITEM_BYTES, dtype)
    bytes_to_next_line = -buffer.ctypes.data % _CACHE_LINE_BYTES
    start = bytes_to_next_line // _ITEM_BYTES
    return buffer[start : start + size]


@vector_kernel
def multiply(x: SimdArray, panels: SimdArray, out: SimdArray) -> None:
    """Set the top left of `out` to x @ weights.T, where `panels` is pack_weights(weights).

    All three arrays must be C-ordered, and `out` must be at least as wide as the padded weights.
    """
    if len(out) < len(x) or out.shape[1] < len(panels) * PANEL or x.shape[1] != panels.shape[1]:
        raise ValueError("the matrices do not fit together")
    for panel in range(len(panels)):
        for row in range(0, len(x), TILE_ROWS):
            _multiply_tile(x, row, panels, panel, out)


@intrinsic
def _multiply_tile(_: Any, x: Any, row: Any, panels: Any, panel: Any, out: Any) -> Any:
    """Multiply TILE_ROWS rows of `x`, from `row` on, by one panel. The arguments here are types."""
    dtype = types.float32 if out.dtype == types.float32 else types.int32
    if any(array.dtype != dtype or array.layout != "C" for array in (x, panels, out)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x_value, first_row, panels_value, panel_index, out_value = arguments
        x_array = context.make_array(x)(context, builder, x_value)
        panels_array = context.make_array(panels)(context, builder, panels_value)
        out_array = context.make_array(out)(context, builder, out_value)

        tile = _TileEmitter(builder, context.get_value_type(dtype), first_row, x_array)
        tile.accumulate(panels_array, panel_index)
        tile.store(out_array, panel_index)

    return types.void(x, types.intp, panels, types.intp, out), generate


class _TileEmitter:
    """Emits the LLVM IR for one tile of the product, whose sums are held in registers."""

    def __init__(self, builder: Any, item_type: Any, first_row: Any, x: Any) -> None:
        self.builder = builder
        self.index_type = first_row.type
        self.vector_type = ir.VectorType(item_type, LANES)
        self.is_float = isinstance(item_type, ir.FloatType)
        row_count, self.input_size = cgutils.unpack_tuple(builder, x.shape)
        self.rows = self._row_indices(first_row, row_count)
        self.row_pointers = [
            builder.gep(x.data, [builder.mul(row, self.input_size)]) for row in self.rows
        ]
        self.accumulators = [self._zeroed_accumulators() for _ in self.rows]

    def accumulate(self, panels: Any, panel_index: Any) -> None:
        """Emit the loop over the inputs, which adds each input times the panel's weights."""
        builder = self.builder
        multiply_add = _add_product if self.is_float else _add_pair_products
        panel_start = builder.mul(panel_index, self.input_size)
        with cgutils.for_range(builder, self.input_size) as loop:
            offset = builder.mul(builder.add(panel_start, loop.index), self.index_type(PANEL))
            weights = [
                builder.load(self._vector_pointer(panels, offset, vector), align=_ITEM_BYTES)
                for vector in range(VECTORS_PER_PANEL)
            ]
            for row_pointer, accumulators in zip(self.row_pointers, self.accumulators, strict=True):
                value = self._broadcast(builder.load(builder.gep(row_pointer, [loop.index])))
                for weight, accumulator in zip(weights, accumulators, strict=True):
                    total = multiply_add(builder, value, weight, builder.load(accumulator))
                    builder.store(total, accumulator)

    def store(self, out: Any, panel_index: Any) -> None:
        """Emit the stores of the sums into the panel's columns of `out`."""
        builder = self.builder
        out_width = builder.extract_value(out.shape, 1)
        first_column = builder.mul(panel_index, self.index_type(PANEL))
        for row, accumulators in zip(self.rows, self.accumulators, strict=True):
            offset = builder.add(builder.mul(row, out_width), first_column)
            for vector, accumulator in enumerate(accumulators):
                pointer = self._vector_pointer(out, offset, vector)
                builder.store(builder.load(accumulator), pointer, align=_ITEM_BYTES)

    def _row_indices(self, first_row: Any, row_count: Any) -> list[Any]:
        """Return the tile's rows. A tile that overhangs the matrix repeats the last row."""
        builder = self.builder
        last_row = builder.sub(row_count, self.index_type(1))
        rows = []
        for step in range(TILE_ROWS):
            row = builder.add(first_row, self.index_type(step))
            is_inside = builder.icmp_signed("<", row, last_row)
            rows.append(builder.select(is_inside, row, last_row))
        return rows

    def _zeroed_accumulators(self) -> list[Any]:
        zeros = self.vector_type(None)
        return [cgutils.alloca_once_value(self.builder, zeros) for _ in range(VECTORS_PER_PANEL)]

    def _vector_pointer(self, array: Any, offset: Any, vector: int) -> Any:
        """Point at the vector that lies `vector` whole vectors past item `offset` of the array."""
        item = self.builder.add(offset, self.index_type(vector * LANES))
        address = self.builder.gep(array.data, [item])
        return self.builder.bitcast(address, self.vector_type.as_pointer())

    def _broadcast(self, scalar: Any) -> Any:
        int32 = ir.IntType(32)
        vector = self.builder.insert_element(self.vector_type(None), scalar, int32(0))
        always_first_lane = ir.VectorType(int32, LANES)(None)
        return self.builder.shuffle_vector(vector, vector, always_first_lane)


def _add_product(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """Emit total + a * b for float32 vectors, as a fused multiply-add."""
    signature = ir.FunctionType(a.type, [a.type, a.type, a.type])
    fused = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(fused, [a, b, total])


def _add_pair_products(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """Emit total plus the dot product of each int16 pair: one or two instructions on x86."""
    int16_vector = ir.VectorType(ir.IntType(16), 2 * LANES)
    int32_vector = ir.VectorType(ir.IntType(32), 2 * LANES)
    wide_a = builder.sext(builder.bitcast(a, int16_vector), int32_vector)
    wide_b = builder.sext(builder.bitcast(b, int16_vector), int32_vector)
    products = builder.mul(wide_a, wide_b)
    even_lanes = a.type(list(range(0, 2 * LANES, 2)))
    odd_lanes = a.type(list(range(1, 2 * LANES, 2)))
    even_products = builder.shuffle_vector(products, products, even_lanes)
    odd_products = builder.shuffle_vector(products, products, odd_lanes)
    return builder.add(total, builder.add(even_products, odd_products))
