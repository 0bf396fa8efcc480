"""Answering JSON lines one at a time, as they arrive."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, BinaryIO

import msgspec
import numpy as np

from rescoring.errors import InputError
from rescoring.formats.field_names import NO_FIELD, assign_roles
from rescoring.formats.readers.json_lines import parse_values
from rescoring.formats.sheet import Sheet
from rescoring.storage.files import as_utf8
from rescoring.storage.folders import json_line
from wikirescore.api.reranker import Reranker
from wikirescore.api.rescored import Answer

MAX_REQUEST_BYTES = 1 << 26
REQUEST = "request"


def answer_lines(reranker: Reranker, path: str, top: int | None) -> Iterator[bytes]:
    """Yield one line for each non-blank line of a file or of '-': its answer, or its error.

    A line is one sentence of a JSON list. Without an id, it gets its number from 0.
    """
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        for number, line in enumerate(_requests(file)):
            request_id: Any = number
            try:
                request = _parse(line)
                request_id = _id_of(request, reranker, default=number)
                answer = _answer(reranker, request, top, is_first=number == 0)
                yield json_line(msgspec.structs.replace(answer, id=request_id))
            except (InputError, MemoryError) as error:
                message = str(error).removeprefix(f"{REQUEST}:").removeprefix("1:").strip()
                message = message.encode(errors="replace").decode() or "out of memory"
                yield json_line({"id": request_id, "error": message})


def _requests(file: BinaryIO) -> Iterator[bytes | None]:
    """A line that is too long is skipped without being held, and stands as None."""
    while line := file.readline(MAX_REQUEST_BYTES):
        if len(line) < MAX_REQUEST_BYTES or line.endswith(b"\n"):
            if line.strip():
                yield line
            continue
        while line and not line.endswith(b"\n"):
            line = file.readline(MAX_REQUEST_BYTES)
        yield None


def _parse(line: bytes | None) -> Any:
    if line is None:
        raise InputError(f"over the limit of {MAX_REQUEST_BYTES:,} bytes")
    values = [value for _, value in parse_values(REQUEST, as_utf8(line, REQUEST).decode())]
    if len(values) != 1:
        raise InputError("give one JSON value on each line")
    return values[0]


def _id_of(request: Any, reranker: Reranker, default: int) -> Any:
    if not isinstance(request, dict):
        return default
    roles = assign_roles(request, reranker.reading.fields, reranker.weights.reading.fields)
    value = request.get("id", request[roles["id"][0]]) if "id" in roles else None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return value if isinstance(value, int | float) else default


def _answer(reranker: Reranker, request: Any, top: int | None, is_first: bool) -> Answer:
    values = request.values() if isinstance(request, dict) else [request]
    if not any(isinstance(value, list) and value for value in values):
        raise InputError('give a list of candidates, as in {"candidates": ["a", "b"]}')
    sheet = Sheet.of_objects(REQUEST, [request], np.ones(1, np.int64))
    # The line is one sentence, whatever its id.
    fields = reranker.reading.fields | {"id": NO_FIELD, "reference": NO_FIELD}
    given = msgspec.structs.replace(reranker.reading, fields=fields, per_sentence=1)
    table = sheet.candidates(given, reranker.weights.reading, warns=is_first).to_table()
    return next(reranker.rescore(reranker.settle(table)).answers(top))
