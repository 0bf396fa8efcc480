"""What the kernel decorators take from numba's private API. It is why setup.cfg bounds numba.

Importing this module raises ImportError if numba no longer has what it needs, and `jit.py` then
falls back on numba's public options.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pickle import UnpicklingError
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.cpu import CPUTargetOptions
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from rescoring.runtime.progress import compiling_log

_REQUIRED_ATTRIBUTES = [
    (FunctionCache, "_load_overload"),
    (FunctionCache, "_index_key"),
    (FunctionCache, "_guard_against_spurious_io_errors"),
    (FunctionCache, "flush"),
    (rtsys, "initialize"),
    (CPUTargetOptions, "_nrt"),
]
if not all(hasattr(owner, name) for owner, name in _REQUIRED_ATTRIBUTES):
    raise ImportError("numba's private API has changed")

# Options of njit that turn off reference counting, for a function that allocates no array.
NO_REFERENCE_COUNTING = {"_nrt": False}

# Unpickling raises the last two where an entry names a module or a class that no longer exists.
_CACHE_ERRORS = (OSError, EOFError, UnpicklingError, ImportError, AttributeError)


def enable_cache(dispatcher: Any, function: Any) -> None:
    """Cache on disk what `dispatcher`, the result of njit, compiles from the Python `function`.

    It raises RuntimeError if numba finds no folder that it may write to.
    """
    dispatcher._cache = _KernelCache(function)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache of compiled code, with three changes."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load a kernel without importing numba's whole compiler, which would double start-up."""
        rtsys.initialize(context)
        compiled = None
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _note_compiling()
        return compiled

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Extend the key, since numba would not notice that a helper in another file changed."""
        modified_times = sorted(os.stat(path).st_mtime_ns for path in _source_files(self._py_func))
        numba_key = super()._index_key(signature, codegen)
        return (*numba_key, tuple(modified_times))

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        """Compile without the cache where numba would stop at a full disk or a damaged entry."""
        try:
            yield
        except _CACHE_ERRORS:
            with suppress(OSError):
                self.flush()  # the index may be damaged, or name code that was never written


@cache
def _note_compiling() -> None:
    compiling_log.info("compiling some loops, which takes a few seconds the first time")


def _source_files(function: Any) -> set[str]:
    """Return the function's file, and those of the compiled functions it calls, at any depth."""
    files = {function.__code__.co_filename}
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if is_jitted(value):
            files |= _source_files(value.py_func)
    return files
