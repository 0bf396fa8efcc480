"""Printing results. They are UTF-8 whatever the locale, as the inputs are."""

from collections.abc import Iterable
from typing import Any

from rescoring.storage.files import write_atomically
from rescoring.storage.folders import to_json


def encoded_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")


def write_lines(lines: Iterable[str]) -> None:
    write_atomically("-", [encoded_lines(lines)])


def write_json(value: Any) -> None:
    write_atomically("-", [to_json(value)])


def aligned_pairs(pairs: Iterable[tuple[str, str]]) -> list[str]:
    pairs = list(pairs)
    width = max((len(name) for name, _ in pairs), default=0)
    return [f"{name:{width}}  {value}" for name, value in pairs]
