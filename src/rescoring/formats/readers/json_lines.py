"""Lists as JSON Lines or a JSON array, with an object for each hypothesis or each sentence."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.formats.candidates import Candidates
from rescoring.formats.cells import MAX_FIELDS, is_plain_arrow_list
from rescoring.formats.field_names import assign_roles, role_of
from rescoring.formats.sheet import Sheet
from rescoring.kernels.spans import as_array, line_spans, stripped
from rescoring.runtime.collector import without_collection
from rescoring.runtime.threads import thread_count
from rescoring.settings import Reading

LARGE_BYTES = 1 << 23  # which repays importing Arrow
BLOCK_BYTES = 1 << 22
WRAPPERS = ("data", "rows", "records", "items", "results", "examples")
PLAIN_TYPES = ("string", "int64", "double")


def read_json(path: str, data: bytes, given: Reading, fallback: Reading) -> Candidates:
    """Read the candidates in `data`, the bytes of the file at `path`."""
    if len(data) >= LARGE_BYTES and (sheet := _parse_regular(path, data)):
        return sheet.candidates(given, fallback)
    with without_collection():
        values, line_numbers = _parse_values(path, data)
        if len(values) == 1 and isinstance(values[0], dict):
            values = [_unwrapped(values[0], given)]
        if len(values) == 1 and isinstance(values[0], list) and not _are_texts(values[0]):
            values = values[0]
            path = f"{path}, item"
            line_numbers = np.arange(len(values)) + 1
        sheet = Sheet.of_objects(path, values, line_numbers)
        if "text" in sheet.columns and None in sheet.columns.get("hypotheses", ()):
            sheet = Sheet.of_objects(path, list(map(_as_sentence, values)), line_numbers)
        return sheet.candidates(given, fallback)


def _parse_regular(path: str, data: bytes) -> Sheet | None:
    """Parse by Arrow, which makes no Python objects, if each field has one plain type.

    Otherwise it returns None, and the general parser gives the values or the error.
    """
    import pyarrow as pa
    import pyarrow.json

    with suppress(pa.ArrowException, msgspec.DecodeError, RecursionError):
        if data[:100].lstrip().startswith(b"["):
            items = msgspec.json.decode(data, type=list[msgspec.Raw])
            data = b"\n".join(items)
            path = f"{path}, item"
            line_numbers: Ints = np.arange(len(items)) + 1
        else:
            line_numbers = _line_numbers(data)
        options = pyarrow.json.ReadOptions(use_threads=thread_count() > 1, block_size=BLOCK_BYTES)
        first_line = data[: data.find(b"\n") + 1 or None]
        if _is_plain(pyarrow.json.read_json(pa.BufferReader(first_line), options)):
            table = pyarrow.json.read_json(pa.BufferReader(data), options)
            if _is_plain(table) and len(table) == len(line_numbers):
                table.validate(full=True)
                return replace(Sheet.of_arrow(path, table), line_numbers=line_numbers)
    return None


def _is_plain(table: Any) -> bool:
    """Arrow reads a text like a date as a date, and a very long number as a float."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_inexact = role_of(name) == "id" and str(column.type) == "double"
        is_scalar = str(column.type) in PLAIN_TYPES and not (column.null_count or is_inexact)
        if not (is_scalar or is_plain_arrow_list(column)):
            return False
    return True


def _line_numbers(data: bytes) -> Ints:
    array = as_array(data)
    starts, ends = stripped(array, *line_spans(array))
    return np.flatnonzero(ends > starts) + 1


def _unwrapped(whole: dict[str, Any], given: Reading) -> Any:
    """Return the rows of a file that is one object but not one sentence, and else that object."""
    columns, data = whole.get("columns"), whole.get("data")
    if isinstance(columns, list) and _all_are(list, data):  # pandas's orient="split"
        return [dict(zip(map(str, columns), row, strict=False)) for row in whole["data"]]
    if _all_are(dict, list(whole.values())):  # pandas's default
        labels = dict.fromkeys(chain.from_iterable(whole.values()))
        if len(whole) <= MAX_FIELDS and "text" in assign_roles(whole, given.fields, {}):
            return [{name: column.get(label) for name, column in whole.items()} for label in labels]
    if assign_roles(whole, given.fields, {}):
        return whole
    for name in WRAPPERS:
        if isinstance(whole.get(name), list):
            return whole[name]
    if len(whole) > 1 and _all_are(list, list(whole.values())):
        return [{"id": name, "candidates": texts} for name, texts in whole.items()]
    return whole


def _all_are(kind: type, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def _as_sentence(value: dict[str, Any]) -> dict[str, Any]:
    """A file may have objects of both kinds."""
    if "hypotheses" in value:
        return value
    return {"id": value.pop("id", None), "hypotheses": [value]}


def _are_texts(values: list[Any]) -> bool:
    return bool(values) and isinstance(values[0], str)


def _parse_values(path: str, data: bytes) -> tuple[list[Any], Ints]:
    """Return the file's JSON values, and the line on which each starts."""
    line_numbers = _line_numbers(data)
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
