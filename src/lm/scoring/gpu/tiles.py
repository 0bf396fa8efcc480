"""The normaliser's tile sizes, for a layer's width and a card's shared memory."""

from typing import NamedTuple

MAX_RESIDENT_WIDTH = 256  # wider states would leave no shared memory for the weights
STREAMED_DEPTH = 64
CLASS_MULTIPLE = 128  # so that every choice below has whole tiles
HALF_BYTES = 2
SPARE_BYTES = 4096  # for the biases and the reductions

# Rows, classes, warps and pipeline stages, the largest first.
CHOICES = ((128, 128, 8, 3), (128, 64, 8, 3), (128, 32, 4, 3), (64, 32, 4, 3), (32, 32, 2, 2))


class Tiles(NamedTuple):
    """The normaliser kernel's constants and launch options, under its own names."""

    tile_rows: int
    tile_classes: int
    num_warps: int
    num_stages: int
    k0: int
    k1: int
    k2: int


def padded_width(size: int) -> int:
    """The least width for `size` values that the tensor cores and the normaliser can tile."""
    multiple = 16 if size <= MAX_RESIDENT_WIDTH else STREAMED_DEPTH
    width = size + -size % multiple
    return width + 16 if multiple == 16 and width.bit_count() > 3 else width


def choose_tiles(width: int, shared_bytes: int) -> Tiles:
    """The largest tiles that fit, for a padded width and the shared memory of one block."""
    is_resident = width <= MAX_RESIDENT_WIDTH
    powers = [1 << bit for bit in reversed(range(width.bit_length())) if width >> bit & 1]
    k0, k1, k2, *_ = [*powers, 0, 0] if is_resident else [STREAMED_DEPTH, 0, 0]
    for rows, classes, warps, stages in CHOICES:
        if is_resident:
            values = (rows + stages * classes) * width
        else:
            values = stages * (rows + classes) * STREAMED_DEPTH
        if values * HALF_BYTES + SPARE_BYTES <= shared_bytes:
            return Tiles(rows, classes, warps, stages, k0, k1, k2)
    raise RuntimeError(f"{shared_bytes:,} bytes of shared memory are too few")
