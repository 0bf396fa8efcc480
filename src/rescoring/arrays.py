"""Array types, and operations on ragged arrays.

A ragged array is flat values plus offsets: group i is values[offsets[i]:offsets[i + 1]].
"""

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
    """Return the offsets of groups with these lengths: 0, and then the end of each group."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenated_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Return arange(start, start + length) for each start and length, joined into one array."""
    offsets = offsets_from_lengths(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def group_ids(offsets: Ints) -> Ints:
    """Return, for each value of a ragged array with these offsets, the index of its group."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def group_sums(values: NDArray[Any], offsets: Ints) -> Floats:
    """Return the float64 sum of each group of values, along the first axis. Empty groups give 0."""
    sums = np.zeros((len(offsets) - 1, *values.shape[1:]))
    non_empty = np.flatnonzero(np.diff(offsets))
    sums[non_empty] = np.add.reduceat(values, offsets[non_empty], axis=0, dtype=np.float64)
    return sums


def blocks(count: int, size: int) -> list[slice]:
    """Return slices that cut `count` items into blocks of `size`. The last may be shorter."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def return_freed_memory() -> None:
    """Ask glibc to give freed memory back to the operating system. Elsewhere, do nothing.

    glibc keeps what many small arrays freed, which is a lot once they have been concatenated.
    """
    if sys.platform != "linux":
        return
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if malloc_trim is not None:
        malloc_trim(0)
