""".npy files that are too large for memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


def load_mapped(path: Path) -> NDArray[Any]:
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


@contextmanager
def append_rows(
    path: Path, dtype: DTypeLike, *row_shape: int
) -> Iterator[Callable[[ArrayLike], None]]:
    """Yield a function that adds rows. numpy pads the header so that the row count can grow."""
    rows = 0

    def write_header() -> None:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (rows, *row_shape)}
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)

    def append(values: ArrayLike) -> None:
        nonlocal rows
        array = np.ascontiguousarray(values, dtype)
        file.write(array.data)
        rows += len(array)

    with path.open("wb") as file:
        write_header()
        yield append
        write_header()
