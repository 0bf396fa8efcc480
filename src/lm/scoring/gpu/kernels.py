"""The Triton kernels. Products are in half precision; sums and cell states are in float32.

Logits are in base 2, because exp2 is one instruction. No kernel is specialised on a count or on
where a slice of the tree starts, so each compiles once per model.
"""

import triton
import triton.language as tl

LN2 = tl.constexpr(0.6931471805599453)


@triton.jit
def _tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _preactivation(inputs, biases, recurrent, column, mask):
    total = tl.load(inputs + column, mask, 0.0).to(tl.float32)
    total += tl.load(biases + column, mask, 0.0).to(tl.float32)
    return total + tl.load(recurrent + column, mask, 0.0).to(tl.float32)


@triton.jit(do_not_specialize=["rows", "roots", "parents", "count"])
def lstm_cell(
    inputs,
    rows,
    biases,
    roots,
    recurrent,
    parents,
    cells,
    new_hidden,
    new_cells,
    count,
    size: tl.constexpr,
    width: tl.constexpr,
    gate_width: tl.constexpr,
    block: tl.constexpr,
):
    """Run the gathers and the LSTM cell of `count` nodes in one pass.

    The first seven arguments are those of `LstmBackend.lstm_cell`. The layer has `size` units, and
    a row of gates has `gate_width` values. Each program writes `block` units of `new_cells` and of
    `new_hidden`, whose rows are padded with zeros to `width`.
    """
    flat = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    node = flat // width
    unit = flat % width
    is_node = node < count
    is_unit = is_node & (unit < size)
    parent = tl.load(parents + node, is_node, 0)
    inputs += tl.load(rows + node, is_node, 0) * gate_width
    biases += tl.load(roots + node, is_node, 0) * gate_width
    recurrent += parent * gate_width
    input_gate = tl.sigmoid(_preactivation(inputs, biases, recurrent, unit, is_unit))
    forget_gate = tl.sigmoid(_preactivation(inputs, biases, recurrent, unit + size, is_unit))
    candidate = _tanh(_preactivation(inputs, biases, recurrent, unit + 2 * size, is_unit))
    output_gate = tl.sigmoid(_preactivation(inputs, biases, recurrent, unit + 3 * size, is_unit))
    cell = forget_gate * tl.load(cells + parent * size + unit, is_unit, 0.0)
    cell += input_gate * candidate
    hidden = tl.where(is_unit, output_gate * _tanh(cell), 0.0)
    tl.store(new_cells + node * size + unit, cell, is_unit)
    tl.store(new_hidden + flat, hidden.to(tl.float16), is_node)


@triton.jit(do_not_specialize=["rows", "classes", "count"])
def edge_logits(
    hidden,
    rows,
    weights,
    biases,
    classes,
    out,
    count,
    width: tl.constexpr,
    block: tl.constexpr,
    depth: tl.constexpr,
):
    """Write the logit of classes[i] in the state hidden[rows[i]] to out[i], for i below `count`.

    Rows of `hidden` and `weights` have `width` values. Each program handles `block` edges, and
    reads `depth` values of each row at a time.
    """
    edges = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    is_edge = edges < count
    row = tl.load(rows + edges, is_edge, 0)
    target = tl.load(classes + edges, is_edge, 0).to(tl.int64)
    products = tl.zeros((block, depth), tl.float32)
    for start in range(0, width, depth):
        k = start + tl.arange(0, depth)[None, :]
        x = tl.load(hidden + row[:, None] * width + k, k < width, 0.0)
        w = tl.load(weights + target[:, None] * width + k, k < width, 0.0)
        products += x.to(tl.float32) * w.to(tl.float32)
    logits = tl.sum(products, 1) + tl.load(biases + target)
    tl.store(out + edges, logits * LN2, is_edge)


@triton.jit(do_not_specialize=["count"])
def log_normalisers(
    hidden,
    weights,
    biases,
    out,
    count,
    class_count: tl.constexpr,
    width: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_classes: tl.constexpr,
    k0: tl.constexpr,
    k1: tl.constexpr,
    k2: tl.constexpr,
):
    """Write the log-sum-exp of each of `count` hidden states to `out`, storing no logit.

    `weights` has `class_count` rows of `width` values. `NormaliserTiles` describes the tile sizes.

    If k0 + k1 + k2 is the width, the states are loaded once, as tiles of those sizes. Wider ones
    are read again for each tile of classes, k0 values at a time. The classes fill whole tiles.
    """
    rows = tl.program_id(0).to(tl.int64) * tile_rows + tl.arange(0, tile_rows)
    is_row = rows[:, None] < count
    x = hidden + rows[:, None] * width
    if k0 + k1 + k2 == width:
        x0 = tl.load(x + tl.arange(0, k0)[None, :], is_row, 0.0)
    if k1:
        x1 = tl.load(x + k0 + tl.arange(0, k1)[None, :], is_row, 0.0)
    if k2:
        x2 = tl.load(x + k0 + k1 + tl.arange(0, k2)[None, :], is_row, 0.0)
    running_max = tl.full((tile_rows,), -1e30, tl.float32)
    running_sum = tl.zeros((tile_rows,), tl.float32)
    for first_class in range(0, class_count, tile_classes):
        classes = first_class + tl.arange(0, tile_classes)
        w = weights + classes[None, :].to(tl.int64) * width
        if k0 + k1 + k2 == width:
            logits = tl.dot(x0, tl.load(w + tl.arange(0, k0)[:, None]))
        else:
            logits = tl.zeros((tile_rows, tile_classes), tl.float32)
            for start in range(0, width, k0):
                k = start + tl.arange(0, k0)
                x_tile = tl.load(x + k[None, :], is_row, 0.0)
                logits = tl.dot(x_tile, tl.load(w + k[:, None]), logits)
        if k1:
            logits = tl.dot(x1, tl.load(w + k0 + tl.arange(0, k1)[:, None]), logits)
        if k2:
            logits = tl.dot(x2, tl.load(w + k0 + k1 + tl.arange(0, k2)[:, None]), logits)
        logits += tl.load(biases + classes)[None, :]
        new_max = tl.maximum(running_max, tl.max(logits, 1))
        running_sum = running_sum * tl.exp2(running_max - new_max) + tl.sum(
            tl.exp2(logits - new_max[:, None]), 1
        )
        running_max = new_max
    tl.store(out + rows, (running_max + tl.log2(running_sum)) * LN2, rows < count)
