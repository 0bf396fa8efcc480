"""Remembering what a result was made from, so that unchanged work is not done again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rescoring.storage.files import checksum, write_atomically
from rescoring.storage.folders import digest

T = TypeVar("T")


def content(path: str | Path) -> str | None:
    """A digest of a file, or of a folder's files."""
    path = Path(path)
    if path.is_dir():
        return digest([content(part) for part in sorted(path.glob("[!.]*"))])
    return checksum(path) if path.is_file() else None


def recipe(settings: Any, inputs: Iterable[str | Path]) -> str:
    return digest([settings, list(map(content, inputs))])


def recall(file: Path, key: str, schema: type[T]) -> T | None:
    try:
        stored, value = msgspec.json.decode(file.read_bytes(), type=tuple[str, schema])  # type: ignore[valid-type]
    except (OSError, msgspec.DecodeError):
        return None
    return value if stored == key else None


def remember(file: Path, key: str, value: Any) -> None:
    write_atomically(file, [msgspec.json.encode([key, value])])
