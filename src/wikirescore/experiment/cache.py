"""Recording what a result was made from, so that unchanged work is not done again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rescoring.storage.files import checksum, write_atomically
from rescoring.storage.folders import digest

T = TypeVar("T")


def content_digest(path: str | Path) -> str | None:
    """A digest of a file, or of a folder's files. It is None if there is neither."""
    path = Path(path)
    if path.is_dir():
        return digest([content_digest(part) for part in sorted(path.glob("[!.]*"))])
    return checksum(path) if path.is_file() else None


def cache_key(settings: Any, inputs: Iterable[str | Path]) -> str:
    """A digest of the settings, and of the input files' contents."""
    return digest([settings, [content_digest(path) for path in inputs]])


def read_cached(file: Path, key: str, schema: type[T]) -> T | None:
    """The value in the file, if it is of this type and was written under this key."""
    entry_type = tuple[str, schema]  # type: ignore[valid-type]
    try:
        stored_key, value = msgspec.json.decode(file.read_bytes(), type=entry_type)
    except (OSError, msgspec.DecodeError):
        return None
    return value if stored_key == key else None


def write_cached(file: Path, key: str, value: Any) -> None:
    """Write the value to the file, under this key."""
    write_atomically(file, [msgspec.json.encode([key, value])])
