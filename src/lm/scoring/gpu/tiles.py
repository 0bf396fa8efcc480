"""The normaliser kernel's tile sizes, for a layer's width and a card's shared memory."""

from typing import NamedTuple

MAX_RESIDENT_WIDTH = 256  # wider states would leave no shared memory for the weights
STREAMED_DEPTH = 64
CLASS_MULTIPLE = 128  # so that every choice below has whole tiles
HALF_BYTES = 2
SPARE_BYTES = 4096  # for the biases and the reductions

# Rows, classes, warps and pipeline stages, the largest first.
CHOICES = ((128, 128, 8, 3), (128, 64, 8, 3), (128, 32, 4, 3), (64, 32, 4, 3), (32, 32, 2, 2))


class NormaliserTiles(NamedTuple):
    """The normaliser kernel's constants and launch options, under its own names.

    Attributes:
        tile_rows: The hidden states that one program handles.
        tile_classes: The classes whose logits it computes at a time.
        num_warps: Triton's warps for one program.
        num_stages: Triton's pipeline stages.
        k0: The largest power of two in the width, or the depth at which a wide state is streamed.
        k1: The width's second power of two, or 0.
        k2: The width's third power of two, or 0.
    """

    tile_rows: int
    tile_classes: int
    num_warps: int
    num_stages: int
    k0: int
    k1: int
    k2: int


def padded_width(size: int) -> int:
    """Return the least width for `size` values that the tensor cores and the kernel can tile."""
    if size > MAX_RESIDENT_WIDTH:
        return size + -size % STREAMED_DEPTH
    width = size + -size % 16
    if width.bit_count() > 3:  # the kernel holds a state as at most three powers of two
        width += 16
    return width


def choose_tiles(width: int, shared_bytes: int) -> NormaliserTiles:
    """Return the largest tiles for a padded `width` that fit in one block's `shared_bytes`."""
    is_resident = width <= MAX_RESIDENT_WIDTH
    if is_resident:
        powers = [1 << bit for bit in range(width.bit_length())]
        depths = [power for power in reversed(powers) if width & power]
    else:
        depths = [STREAMED_DEPTH]
    k0, k1, k2 = (depths + [0, 0])[:3]

    for rows, classes, warps, stages in CHOICES:
        if is_resident:
            value_count = (rows + stages * classes) * width
        else:
            value_count = stages * (rows + classes) * STREAMED_DEPTH
        if value_count * HALF_BYTES + SPARE_BYTES <= shared_bytes:
            return NormaliserTiles(rows, classes, warps, stages, k0, k1, k2)
    raise RuntimeError(f"{shared_bytes:,} bytes of shared memory are too few")
