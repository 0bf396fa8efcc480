"""Columns from a user's own files of scores."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from rescoring.arrays import Floats
from rescoring.errors import InputError
from rescoring.kernels.spans import to_float
from rescoring.nbest.table import Table
from rescoring.settings import Reading
from rescoring.storage.files import AnyPath, read_lines


def read_columns(path: AnyPath, table: Table, prefix: str) -> dict[str, Floats]:
    """A line of numbers per hypothesis, in the list file's order, perhaps under a line of names."""
    rows = [(n, line.split()) for n, line in enumerate(read_lines(path), 1) if line]
    names = [str(number + 1) for number in range(len(rows[0][1]) if rows else 0)]
    if len(rows) == len(table) + 1 and all(np.isnan(to_float(cell)) for cell in rows[0][1]):
        names = [re.sub(r"[\W_]+", "-", cell).strip("-") for cell in rows.pop(0)[1]]
    if len(rows) != len(table) or len(set(names)) < len(names):
        raise InputError(
            f"{path}: {len(rows)} lines, but {table.path} has {len(table)} hypotheses; give one "
            "line for each, under distinct names or none"
        )
    values = np.empty((len(table), len(names)))
    in_file_order = np.argsort(table.hypotheses.lines[0])
    for row, (line, cells) in zip(in_file_order, rows, strict=True):
        numbers = [to_float(cell) for cell in cells]
        if len(numbers) != len(names) or not np.isfinite(numbers).all():
            raise InputError.at(
                path,
                line,
                f"expected {len(names)} finite number(s) like 1.5, between spaces or tabs",
            )
        values[row] = numbers
    return {f"{prefix}.{name}": column for name, column in zip(names, values.T, strict=True)}


def describe_file(path: AnyPath, columns: Sequence[str]) -> str:
    """What a file is matched by later: its columns' names, and then its own."""
    names = " ".join(column.partition(".")[2] for column in columns)
    return f"{names}: {'/'.join(Path(path).parts[-2:])}"


def with_columns_like(table: Table, usual: Reading) -> Table:
    """Number the table's files of scores as a like list's were, whatever order they came in.

    They are matched by their headers, or by what tells their names apart: dev.lm goes with
    test.lm. Those that neither matches stay in order.
    """
    own, wanted = table.reading.column_files, usual.column_files
    if len(own) != len(wanted) or len(own) < 2:
        return table
    places: dict[int, int] = {}  # from each own file's number to the wanted one
    for keys_of in (_headers, _file_names, _distinctive_parts):
        own_keys, wanted_keys = keys_of(own), keys_of(wanted)
        for number, key in enumerate(own_keys):
            is_unique = own_keys.count(key) == wanted_keys.count(key) == 1
            if is_unique and wanted_keys.index(key) not in places.values():
                places.setdefault(number, wanted_keys.index(key))
    spare = (place for place in range(len(own)) if place not in places.values())
    for number in range(len(own)):
        if number not in places:
            places[number] = next(spare)
    prefixes = {f"File{number}": f"File{place}" for number, place in places.items()}
    renamed = {}
    for name in table.added:
        prefix, _, column = name.partition(".")
        renamed[name] = f"{prefixes[prefix]}.{column}" if prefix in prefixes else name
    files = tuple(own[number] for number in sorted(places, key=places.__getitem__))
    return replace(
        table,
        features=replace(table.features, names=tuple(renamed.get(n, n) for n in table.names)),
        added=tuple(renamed.values()),
        reading=msgspec.structs.replace(table.reading, column_files=files),
    )


def _headers(files: Sequence[str]) -> list[str]:
    return [file.partition(": ")[0] for file in files]


def _file_names(files: Sequence[str]) -> list[str]:
    return [file.partition(": ")[2].rpartition("/")[2] for file in files]


def _distinctive_parts(files: Sequence[str]) -> list[str]:
    """Without the start and the end that all share."""
    start = len(os.path.commonprefix([file.partition(": ")[2] for file in files]))
    rests = [file.partition(": ")[2][start:] for file in files]
    end = len(os.path.commonprefix([rest[::-1] for rest in rests]))
    return [rest[: len(rest) - end] for rest in rests]
