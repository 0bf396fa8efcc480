""".npy files that are too large for memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


def load_mapped(path: Path) -> NDArray[Any]:
    """Return the array in a .npy file, memory-mapped and read-only."""
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


@contextmanager
def append_rows(
    path: Path, dtype: DTypeLike, *row_shape: int
) -> Iterator[Callable[[ArrayLike], None]]:
    """Create a .npy file, and yield a function that appends rows of this dtype and shape to it.

    The header is written again at the end. numpy pads it, so that the row count can grow.
    """
    row_count = 0

    def write_header() -> None:
        shape = (row_count, *row_shape)
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)

    def append(values: ArrayLike) -> None:
        nonlocal row_count
        array = np.ascontiguousarray(values, dtype)
        file.write(array.data)
        row_count += len(array)

    with path.open("wb") as file:
        write_header()
        yield append
        write_header()
