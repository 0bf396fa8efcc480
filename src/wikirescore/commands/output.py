"""Printing results. They are UTF-8 whatever the locale, as the inputs are."""

import sys
from collections.abc import Iterable
from typing import Any

from rescoring.files import write_whole
from rescoring.store import to_json


def write_bytes(chunks: Iterable[bytes], path: str | None = None) -> None:
    if path and path != "-":
        write_whole(path, chunks)
    else:
        for chunk in chunks:
            while chunk:  # under python -u, a write can stop short
                chunk = chunk[sys.stdout.buffer.write(chunk) :]


def write_lines(lines: Iterable[str], path: str | None = None) -> None:
    write_bytes(["".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")], path)


def write_json(value: Any, path: str | None = None) -> None:
    write_bytes([to_json(value)], path)


def aligned_pairs(pairs: Iterable[tuple[str, str]]) -> list[str]:
    pairs = list(pairs)
    width = max((len(name) for name, _ in pairs), default=0)
    return [f"{name:{width}}  {value}" for name, value in pairs]
