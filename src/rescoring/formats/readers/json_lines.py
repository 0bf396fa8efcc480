"""Lists as JSON Lines or a JSON array, with an object for each hypothesis or each sentence."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.formats.candidates import Candidates
from rescoring.formats.sheet import Sheet
from rescoring.kernels.spans import as_array, line_spans, stripped
from rescoring.runtime.collector import without_collection
from rescoring.settings import Reading


def read_json(path: str, data: bytes, given: Reading, fallback: Reading) -> Candidates:
    """Read the candidates in `data`, the bytes of the file at `path`."""
    with without_collection():
        values, line_numbers = _parse_values(path, data)
        if len(values) == 1 and isinstance(values[0], list) and not _are_texts(values[0]):
            values = values[0]
            path = f"{path}, item"
            line_numbers = np.arange(len(values)) + 1
        sheet = Sheet.of_objects(path, values, line_numbers)
        if "text" in sheet.columns and None in sheet.columns.get("hypotheses", ()):
            sheet = Sheet.of_objects(path, list(map(_as_sentence, values)), line_numbers)
        return sheet.candidates(given, fallback)


def _as_sentence(value: dict[str, Any]) -> dict[str, Any]:
    """A file may have objects of both kinds."""
    if "hypotheses" in value:
        return value
    return {"id": value.pop("id", None), "hypotheses": [value]}


def _are_texts(values: list[Any]) -> bool:
    return bool(values) and isinstance(values[0], str)


def _parse_values(path: str, data: bytes) -> tuple[list[Any], Ints]:
    """Return the file's JSON values, and the line on which each starts."""
    array = as_array(data)
    starts, ends = stripped(array, *line_spans(array))
    line_numbers = np.flatnonzero(ends > starts) + 1
    with suppress(msgspec.DecodeError, RecursionError):
        values = msgspec.json.Decoder().decode_lines(data)
        if len(values) in (1, len(line_numbers)):
            return values, line_numbers[: len(values)]
    numbered = list(parse_values(path, data.decode()))
    return [value for _, value in numbered], np.array([number for number, _ in numbered])


def parse_values(path: str, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value of a text with its line, or raise an InputError that gives the line.

    Unlike msgspec, the standard library reads the NaN and Infinity that Python programs write.
    """
    decoder = json.JSONDecoder()
    line_number = 1
    start = end = 0
    while (next_start := json.decoder.WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[attr-defined]
        line_number += text.count("\n", start, next_start)
        start = next_start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            # In JSON Lines, a line that is cut off shows only on the next.
            is_one_line = text.startswith('{"', start)
            line = line_number if is_one_line else getattr(error, "lineno", line_number)
            reason = getattr(error, "msg", "too long or too deep")
            raise InputError.at(path, line, f"not valid JSON ({reason}); mend the line") from None
        yield line_number, value
