"""How loops are compiled, and the hash table and tally that they share."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from rescoring.arrays import Ints
from rescoring.runtime.progress import log

F = TypeVar("F", bound=Callable[..., Any])

EMPTY_SLOT = -1


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache of compiled code, with three changes. They are why setup.cfg bounds numba."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import its whole compiler, which doubles a command's start-up."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """numba would not notice that a kernel's helper in another file has changed."""
        stamps = sorted(os.stat(path).st_mtime_ns for path in _source_files(self._py_func))
        return *super()._index_key(signature, codegen), tuple(stamps)

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        """numba would stop at a full disk or a damaged entry, though it can compile without."""
        try:
            yield
        except (OSError, EOFError, UnpicklingError, ImportError, AttributeError):
            with suppress(OSError):
                self.flush()  # the index may be damaged, or name code that was never written


def _source_files(function: Any) -> set[str]:
    used = (function.__globals__.get(name) for name in function.__code__.co_names)
    helpers = [value.py_func for value in used if isinstance(value, Dispatcher)]
    return {function.__code__.co_filename}.union(*map(_source_files, helpers))


def _compiled(function: F, fastmath: bool) -> F:
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # numba found no folder that it may write to
        _note_no_cache()
    return cast(F, dispatcher)


@cache
def _note_no_cache() -> None:
    log.info("loops are compiled on every run; to keep them, set NUMBA_CACHE_DIR to a folder")


def kernel(function: F) -> F:
    """Compile once per machine. Kernels release the GIL, so plain threads run them in parallel.

    Those of quick commands spell out sum() and max(): loading numba's own imports scipy.
    """
    return _compiled(function, fastmath=False)


def vector_kernel(function: F) -> F:
    """A kernel that may reorder sums, so that its loops use SIMD. All values must be finite."""
    return _compiled(function, fastmath=True)


def scalar_helper(function: F) -> F:
    """A helper on plain numbers. It becomes part of its caller, and so vectorises with it."""
    return cast(F, numba.njit(inline="always")(function))


def array_helper(function: F) -> F:
    """A helper that takes arrays and makes none, which spares counting references to them."""
    options = {"forceinline": True, "_nrt": False, "error_model": "numpy", "fastmath": False}
    return cast(F, numba.njit(**options)(function))


@kernel
def empty_hash_table(entries: int) -> Ints:
    """The key array of an empty hash table with room for this many non-negative keys."""
    size = 16
    while size < 2 * entries:
        size *= 2
    return np.full(size, EMPTY_SLOT, np.int64)


@array_helper
def find_slot(keys: Ints, key: int) -> int:
    """The slot that holds the key, or the free slot where it belongs."""
    mask = len(keys) - 1
    slot = ((key ^ (key >> 29)) * 0x2545F4914F6CDD1D >> 32) & mask
    while keys[slot] != key and keys[slot] != EMPTY_SLOT:
        slot = (slot + 1) & mask
    return slot


@kernel
def count_ids(ids: Ints, size: int) -> Ints:
    """How often each number occurs. np.bincount would first copy the ids to 64 bits."""
    counts = np.zeros(size, np.int64)
    for number in ids:
        counts[number] += 1
    return counts
