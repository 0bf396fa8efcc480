"""Lists as CSV or TSV with a header line, as spreadsheets and scripts save them."""

import ast
import json
import re
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rescoring.arrays import Bytes, Ints
from rescoring.errors import InputError
from rescoring.formats.candidates import Candidates
from rescoring.formats.cells import MAX_FIELDS
from rescoring.formats.detection import Header, find_header
from rescoring.formats.features import RowError
from rescoring.formats.field_names import role_of
from rescoring.formats.rows import report_lines
from rescoring.formats.sheet import Sheet, check_distinct_names
from rescoring.kernels.jit import kernel
from rescoring.kernels.spans import CARRIAGE_RETURN, NEWLINE, SPACE, TAB, as_array
from rescoring.runtime.threads import thread_count
from rescoring.settings import Reading

QUOTE = ord('"')
COMMA = ord(",")
LIST_CELL = re.compile(r"""\[\s*(["'].*["']|[-+.,\de\s]*)\s*\]""", re.DOTALL)
SAMPLED_CELLS = 20
BLOCK_BYTES = 1 << 22  # no row may be longer


class Quoting(NamedTuple):
    """How a file uses quotation marks.

    Attributes:
        malformed: The position of the first cell that starts with one and is not quoted, or -1.
        has_bare: Whether a cell has one without being quoted.
        is_needed: Whether a quoted cell holds anything that a spreadsheet would quote it for.
        has_newlines: Whether a quoted cell holds a line end.
        indented: The cells that have spaces before their opening mark, as rows of their start
            and that mark's position.
    """

    malformed: int
    has_bare: bool
    is_needed: bool
    has_newlines: bool
    indented: Ints


def read_delimited(path: str, data: bytes, given: Reading, fallback: Reading) -> Candidates:
    """Read the candidates in `data`, the bytes of the file at `path`."""
    header = find_header(data)
    names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
    if len(names) > MAX_FIELDS:
        raise InputError(f"{path}: has over {MAX_FIELDS:,} columns; give fewer")
    check_distinct_names(path, names)
    table, line_numbers = _parse_rows(path, data, header, names)
    is_blank = reduce(pc.and_, map(_is_blank, table.columns))
    if pc.any(is_blank).as_py():
        table = table.filter(pc.invert(is_blank))
        line_numbers = line_numbers[~is_blank.to_numpy()]
    # A column without a name numbers the rows, or is a spreadsheet's empty one.
    columns = {name: table[name] for name in header.names if name}
    with report_lines(path, lambda row: line_numbers[row]):
        columns = {name: _with_lists(name, column) for name, column in columns.items()}
    decimal_mark = "." if header.delimiter == "," else ","
    return Sheet(path, columns, line_numbers, decimal_mark).candidates(given, fallback)


def _with_lists(name: str, column: Any) -> Any:
    """A data frame writes a list into one cell, as Python prints it or as JSON."""
    starts = [cell.strip() for cell in column[:SAMPLED_CELLS].to_pylist()]
    if not (starts and all(LIST_CELL.fullmatch(cell) for cell in starts)):
        return column
    lists = [_parse_list(cell.strip()) for cell in column.to_pylist()]
    if None in lists and role_of(name):
        raise RowError(lists.index(None), f"the {name} is not a list like ['a', 'b']")
    return column if None in lists else lists


def _parse_list(text: str) -> list[Any] | None:
    value = None
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        catch_warnings(action="ignore"),
    ):
        # An array prints no commas, and Python would read ['a' 'b'] as ['ab'].
        if value is None and repr(literal := ast.literal_eval(text)) == text:
            value = literal
    return value if isinstance(value, list) else None


def _is_blank(column: Any) -> Any:
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))


def _parse_rows(path: str, data: bytes, header: Header, names: list[str]) -> tuple[Any, Ints]:
    """Return the rows as text, and their numbers as a spreadsheet shows them."""
    body = as_array(data)[header.end :]
    quoting = _scan_quotes(body, np.flatnonzero(body == QUOTE), ord(header.delimiter))
    is_quoted = True
    if header.delimiter == "\t":  # scripts write these with no quoting at all
        is_possible = quoting.malformed < 0 and not quoting.has_bare
        is_quoted = is_possible and (quoting.is_needed or header.is_quoted)
    elif quoting.malformed >= 0:
        line_number = data.count(b"\n", 0, header.end + quoting.malformed) + 1
        problem = "a cell starts with a quotation mark, but does not end with one"
        raise InputError.at(path, line_number, f'{problem}; write "a" b as """a"" b"')
    if is_quoted and len(quoting.indented):
        body = body.copy()
        body[quoting.indented[:, 1]] = SPACE
        body[quoting.indented[:, 0]] = QUOTE

    irregular = []

    def skip_row(row: Any) -> str:
        irregular.append(row)
        return "skip"

    def parse(use_threads: bool) -> Any:
        irregular.clear()
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(body if len(body) else b"\n")),
            pyarrow.csv.ReadOptions(
                use_threads=use_threads, block_size=BLOCK_BYTES, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                quote_char='"' if is_quoted else False,
                newlines_in_values=is_quoted and quoting.has_newlines,
                ignore_empty_lines=False,
                invalid_row_handler=skip_row,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )

    try:
        table = parse(use_threads=thread_count() > 1)
        if irregular:
            table = parse(use_threads=False)  # only then does Arrow number the rows
    except pa.ArrowInvalid as error:
        raise InputError(f"{path}: a row is over the limit of {BLOCK_BYTES:,} bytes") from error
    for row in irregular:
        if row.text.strip(f" \t\r{header.delimiter}"):
            problem = (
                f"{row.actual_columns} cells, but the header has {len(names)}; put quotation "
                f"marks round any text with {header.delimiter!r}, and leave no cell out"
            )
            raise InputError.at(path, header.line_number + row.number, problem)
    numbers = np.arange(len(table) + len(irregular)) + 1
    numbers = np.delete(numbers, np.array([row.number - 1 for row in irregular], np.int64))
    return table, header.line_number + numbers


@kernel
def _scan_quotes(data: Bytes, quotes: Ints, delimiter: int) -> Quoting:
    """Arrow would silently drop the marks of a cell like `"No," he said`."""
    has_bare = is_needed = has_newlines = False
    indented = np.empty((len(quotes), 2), np.int64)
    indented_count = 0
    index = 0
    while index < len(quotes):
        opening = quotes[index]
        index += 1
        start = opening
        while start and data[start - 1] == SPACE:
            start -= 1
        if start and data[start - 1] != delimiter and data[start - 1] != NEWLINE:
            has_bare = True
            continue
        while index + 1 < len(quotes) and quotes[index + 1] == quotes[index] + 1:
            index += 2  # a doubled mark stands for one
            is_needed = True
        if index == len(quotes):
            return Quoting(opening, has_bare, is_needed, has_newlines, indented[:0])
        end = quotes[index] + 1
        index += 1
        for position in range(opening, end):
            byte = data[np.uint64(position)]
            has_newlines |= byte == NEWLINE
            is_needed |= (byte == NEWLINE) | (byte == COMMA) | (byte == TAB)
        while end < len(data) and (data[end] == SPACE or data[end] == CARRIAGE_RETURN):
            end += 1
        if end < len(data) and data[end] != delimiter and data[end] != NEWLINE:
            return Quoting(opening, has_bare, is_needed, has_newlines, indented[:0])
        if start < opening:
            indented[indented_count, 0] = start
            indented[indented_count, 1] = opening
            indented_count += 1
    return Quoting(-1, has_bare, is_needed, has_newlines, indented[:indented_count])
