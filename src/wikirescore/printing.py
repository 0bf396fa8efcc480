"""Printing results. They are UTF-8 whatever the locale, as the inputs are."""

from collections.abc import Iterable
from typing import Any

from rescoring.storage.files import write_atomically
from rescoring.storage.folders import to_json


def encode_lines(lines: Iterable[str]) -> bytes:
    """The lines as UTF-8, each with its line end."""
    return "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")


def print_lines(lines: Iterable[str]) -> None:
    """Write the lines to standard output."""
    write_atomically("-", [encode_lines(lines)])


def print_result(result: Any, lines: Iterable[str], as_json: bool) -> None:
    """Write `result` to standard output as JSON, or else the `lines` that describe it."""
    if as_json:
        write_atomically("-", [to_json(result)])
    else:
        print_lines(lines)


def align_pairs(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """A line for each name and value, with the values in one column."""
    pairs = list(pairs)
    width = max((len(name) for name, _ in pairs), default=0)
    return [f"{name:{width}}  {value}" for name, value in pairs]
