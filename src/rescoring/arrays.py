"""Array types, and operations on ragged arrays (flat values plus offsets)."""

import ctypes
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]


def offsets_from_lengths(lengths: ArrayLike) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenated_ranges(starts: Ints, lengths: Ints) -> Ints:
    """The concatenation of arange(start, start + length) for each pair."""
    offsets = offsets_from_lengths(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def group_ids(offsets: Ints) -> Ints:
    """For each value, the number of the group that holds it."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def group_sums(values: NDArray[Any], offsets: Ints) -> Floats:
    """The sum of each group, with 0 for an empty one."""
    sums = np.zeros((len(offsets) - 1, *values.shape[1:]))
    filled = np.flatnonzero(np.diff(offsets))
    sums[filled] = np.add.reduceat(values, offsets[filled], axis=0, dtype=np.float64)
    return sums


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def return_freed_memory() -> None:
    """glibc keeps what many small arrays freed, which is much after they were joined."""
    if trim := sys.platform == "linux" and getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
