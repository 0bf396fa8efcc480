"""The decorators that compile loops with numba."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np

from rescoring.arrays import Ints
from rescoring.runtime.progress import log

try:
    from rescoring.kernels.numba_private import NO_REFERENCE_COUNTING, enable_cache

    HAS_PRIVATE_API = True
except ImportError:
    HAS_PRIVATE_API = False

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Return the function as a kernel, which is compiled on first use and cached on disk.

    Kernels release the GIL, so plain threads run them in parallel. The kernels of quick commands
    write sum() and max() as loops, because loading numba's versions imports scipy.
    """
    return _make_kernel(function, fastmath=False)


def vector_kernel(function: F) -> F:
    """Return the function as a kernel that may reorder sums, so that its loops use SIMD.

    All its values must be finite.
    """
    return _make_kernel(function, fastmath=True)


def scalar_helper(function: F) -> F:
    """Return a function of plain numbers as a helper that is inlined and vectorised in kernels."""
    return cast(F, numba.njit(inline="always")(function))


def array_helper(function: F) -> F:
    """Return a function that takes arrays as a helper that is inlined in kernels.

    It must allocate no array, which saves counting references to those that it takes.
    """
    options = {"forceinline": True, "error_model": "numpy", "fastmath": False}
    if HAS_PRIVATE_API:
        options.update(NO_REFERENCE_COUNTING)
    return cast(F, numba.njit(**options)(function))


def _make_kernel(function: F, fastmath: bool) -> F:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    dispatcher = numba.njit(**options)(function)
    try:
        if HAS_PRIVATE_API:
            enable_cache(dispatcher, function)
        else:
            # The stock cache starts more slowly, stops at a full disk or a damaged entry, and
            # does not notice that a helper in another file has changed.
            dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no folder that it may write to
        _log_no_cache_once()
    return cast(F, dispatcher)


@cache
def _log_no_cache_once() -> None:
    log.info("loops are compiled on every run; to keep them, set NUMBA_CACHE_DIR to a folder")


EMPTY_SLOT = -1


@kernel
def empty_hash_table(entries: int) -> Ints:
    """Return the key array of an empty hash table with room for `entries` non-negative keys."""
    size = 16
    while size < 2 * entries:
        size *= 2
    return np.full(size, EMPTY_SLOT, np.int64)


@array_helper
def find_slot(keys: Ints, key: int) -> int:
    """Return the slot of the table `keys` that holds `key`, or the empty slot where it belongs."""
    mask = len(keys) - 1
    mixed_bits = (key ^ (key >> 29)) * 0x2545F4914F6CDD1D
    slot = (mixed_bits >> 32) & mask
    while keys[slot] != key and keys[slot] != EMPTY_SLOT:
        slot = (slot + 1) & mask
    return slot


@kernel
def count_ids(ids: Ints, size: int) -> Ints:
    """Return how often each number below `size` occurs in `ids`.

    np.bincount would first copy the ids to 64 bits.
    """
    counts = np.zeros(size, np.int64)
    for number in ids:
        counts[number] += 1
    return counts
