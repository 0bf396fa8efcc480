"""Arguments for which one item is as good as a list of one."""

import os
from collections.abc import Sequence, Sized
from typing import Any, TypeVar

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


def is_given(items: Any) -> bool:
    """Whether an argument is more than None or an empty list. An array has no truth value."""
    return items is not None and (not isinstance(items, Sized) or len(items) > 0)
