"""Arguments for which one item is as good as a list of one."""

import os
from collections.abc import Sequence
from typing import TypeVar

from rescoring.storage.files import AnyPath

T = TypeVar("T")

Paths = AnyPath | Sequence[AnyPath]


def as_list(items: T | Sequence[T]) -> list[T]:
    """The items of a sequence, or else the one item, as a list. A string is one item."""
    is_many = isinstance(items, Sequence) and not isinstance(items, str | os.PathLike)
    return list(items) if is_many else [items]  # type: ignore[arg-type,list-item]


def as_paths(paths: Paths) -> list[AnyPath]:
    """One path or several, as a list."""
    return as_list(paths)
