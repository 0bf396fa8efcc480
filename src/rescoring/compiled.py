"""How loops are compiled, and the hash table that they share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from rescoring.arrays import Ints

F = TypeVar("F", bound=Callable[..., Any])

FREE = -1


def kernel(function: F) -> F:
    """Compile once per machine. Kernels release the GIL, so plain threads run them in parallel."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: F) -> F:
    """A kernel that may reorder sums, so that its loops use SIMD. All values must be finite."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function))


def inlined(function: F) -> F:
    """A helper of kernels. Inlining spares the reference counting of its array arguments."""
    return cast(F, numba.njit(inline="always")(function))


@kernel
def hash_keys(entries: int) -> Ints:
    """The key array of an empty hash table with room for this many non-negative keys."""
    size = 16
    while size < 2 * entries:
        size *= 2
    return np.full(size, FREE, np.int64)


@inlined
def slot_of(keys: Ints, key: int) -> int:
    """The slot that holds the key, or the free slot where it belongs."""
    mask = len(keys) - 1
    slot = ((key ^ (key >> 29)) * 0x2545F4914F6CDD1D >> 32) & mask
    while keys[slot] != key and keys[slot] != FREE:
        slot = (slot + 1) & mask
    return slot
