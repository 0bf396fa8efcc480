"""The rows of one table, as mysqldump and its relatives write them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.runtime.progress import progress
from rescoring.storage.files import open_input

NAME = rb"(?:[`\"]?\w+[`\"]?\.)?[`\"]?(\w+)[`\"]?"  # perhaps after its database's
CREATE = re.compile(rb"^CREATE TABLE (?:IF NOT EXISTS )?%b\s*\(\s*$" % NAME, re.MULTILINE)
COLUMN = re.compile(rb"\s*(?!(?:PRIMARY|UNIQUE|KEY|INDEX|CONSTRAINT)\b)%b\s" % NAME)
INSERT_START = re.compile(rb"\s*(?:INSERT|REPLACE|\()", re.IGNORECASE)
INSERT = re.compile(
    rb"\s*(?:INSERT|REPLACE)(?:\s+\w+)*?\s+INTO\s+%b\s*(?:\(([^()]*)\)\s*)?VALUES" % NAME,
    re.IGNORECASE,
)
STRING = rb"'[^'\\]*+(?:(?:\\.|'')[^'\\]*+)*+'"
# A bare word before a string is its encoding, as in _binary 'a' and X'61'.
VALUE = rb"%b|[\w.+-]++(?: ?%b)?" % (STRING, STRING)
HEXADECIMAL = re.compile(rb"(?:_\w+ ?)?(?:0x|[xX]')((?:[0-9a-fA-F]{2})*+)'?")
ESCAPE = re.compile(rb"\\(.)|'(')", re.DOTALL)


@dataclass(frozen=True)
class SqlTable:
    """A file that creates one table and inserts its rows.

    Attributes:
        path: The file.
        name: The table's name.
        columns: The names of its columns, in the order of its definition.
    """

    path: Path
    name: str
    columns: list[str]

    @classmethod
    def open(cls, path: Path, names: Sequence[str]) -> "SqlTable":
        """Return the table that the file `path` defines, which must have one of these `names`."""
        with open_input(path) as file:
            start = file.read(1 << 16)
        create = CREATE.search(start)
        if create is None or create[1].decode() not in names:
            raise InputError(f"{path}: not a dump of one of the tables {', '.join(names)}")
        columns = []
        for line in start[create.end() :].lstrip().splitlines():
            if not (column := COLUMN.match(line)):
                break
            columns.append(column[1].decode())
        return cls(path, create[1].decode(), columns)

    def read(self, *selected: str) -> Iterator[list[list[bytes]]]:
        """Yield the values of the `selected` columns, a list for each, for each INSERT statement.

        Columns are chosen by name, because their order differs between versions of MediaWiki.
        The values are still quoted; `decode_value` and `parse_ids` decode them.
        """
        with progress(f"reading {self.name}", None, " rows") as bar:
            for line, statement in self._read_statements():
                columns = self._parse_values(statement, line, selected)
                yield columns
                bar.update(len(columns[0]))

    def parse_ids(self, values: Sequence[bytes]) -> Ints:
        """Return the values of an id column as numbers, with 0 for NULL."""
        try:
            try:
                return np.fromiter(map(int, values), np.int64, len(values))
            except ValueError:  # some are quoted or NULL
                return np.array([int(decode_value(value) or 0) for value in values], np.int64)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{self.path}: an id is not a number; download it again") from error

    def _read_statements(self) -> Iterator[tuple[int, bytes]]:
        """Yield each INSERT statement, with the number of its first line."""
        lines: list[bytes] = []
        number = 0
        with open_input(self.path) as file:
            for number, line in enumerate(file, 1):
                if not lines and not INSERT_START.match(line):
                    continue
                lines.append(line)
                if line.rstrip().endswith(b";"):
                    yield number + 1 - len(lines), b"".join(lines)
                    lines = []
        if lines:
            raise InputError.at(self.path, number, "the table is cut off here; download it again")

    def _parse_values(
        self, statement: bytes, line: int, selected: Sequence[str]
    ) -> list[list[bytes]]:
        columns, rows_start = self._parse_insert(statement, line)
        if any(columns.count(name) != 1 for name in selected):
            raise InputError(f"{self.path}: {self.name} lacks one of {', '.join(selected)}")
        # For each row, the split gives the text before it, its selected values and the last group.
        parts = _row_pattern(columns, selected).split(statement[rows_start:])
        parts_per_row = len(selected) + 2
        if unparsed := parts[-2]:
            line += statement.count(b"\n", 0, len(statement) - len(unparsed.lstrip()))
            excerpt = unparsed.strip()[:40].decode(errors="replace")
            problem = f"expected a row of {len(columns)} values at {excerpt!r}"
            raise InputError.at(self.path, line, f"{problem}; download the table again")
        in_file_order = sorted(selected, key=columns.index)
        return [parts[1 + in_file_order.index(name) :: parts_per_row] for name in selected]

    def _parse_insert(self, statement: bytes, line: int) -> tuple[list[str], int]:
        """Return the columns that a statement fills, and the position at which its rows start."""
        insert = INSERT.match(statement)
        if insert is None:
            raise InputError.at(self.path, line, "expected INSERT INTO; download the table again")
        table_name = insert[1].decode()
        if table_name != self.name:
            problem = f"rows of another table, {table_name}; dump each to its own file"
            raise InputError.at(self.path, line, problem)
        listed_columns = [name.decode() for name in re.findall(rb"\w+", insert[2] or b"")]
        return listed_columns or self.columns, insert.end()


def _row_pattern(columns: Sequence[str], selected: Sequence[str]) -> re.Pattern[bytes]:
    """Compile a pattern for one row, with a group for each selected column.

    A last group takes all that follows a row that does not parse.
    """
    captured = b"(%b)" % VALUE
    skipped = b"(?:%b)" % VALUE
    fields = [captured if name in selected else skipped for name in columns]
    return re.compile(rb"\s*+\(%b\)\s*+(?:,|;\s*+\Z)|(.+)" % b", ?".join(fields), re.DOTALL)


def decode_value(value: bytes) -> str:
    """Return the text of an SQL value, however it is quoted. NULL is the empty string."""
    if not value.startswith(b"'"):
        if digits := HEXADECIMAL.fullmatch(value):
            return bytes.fromhex(digits[1].decode()).decode(errors="replace")
        if b"'" not in value:
            return "" if value.upper() == b"NULL" else value.decode()
    string = value[value.index(b"'") + 1 : -1]
    if b"\\" in string or b"'" in string:
        string = ESCAPE.sub(rb"\1\2", string)
    return string.decode(errors="replace")
