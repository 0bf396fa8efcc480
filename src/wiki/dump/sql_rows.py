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
    """A file that creates one table and inserts its rows."""

    path: Path
    name: str
    columns: list[str]

    @classmethod
    def open(cls, path: Path, names: Sequence[str]) -> "SqlTable":
        """Read the definition of a table that has one of these names."""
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

    def read(self, *wanted: str) -> Iterator[list[list[bytes]]]:
        """The wanted columns of each statement, by name: their order differs between versions."""
        with progress(f"reading {self.name}", None, " rows") as bar:
            for line, statement in self._statements():
                columns = self._values(statement, line, wanted)
                yield columns
                bar.update(len(columns[0]))

    def numbers(self, values: Sequence[bytes]) -> Ints:
        """Ids, with 0 for NULL."""
        try:
            try:
                return np.fromiter(map(int, values), np.int64, len(values))
            except ValueError:  # some are quoted or NULL
                return np.array([int(text_of(value) or 0) for value in values], np.int64)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{self.path}: an id is not a number; download it again") from error

    def _statements(self) -> Iterator[tuple[int, bytes]]:
        """Each INSERT, with the number of its first line."""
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

    def _values(self, statement: bytes, line: int, wanted: Sequence[str]) -> list[list[bytes]]:
        insert = INSERT.match(statement)
        if insert is None:
            raise InputError.at(self.path, line, "expected INSERT INTO; download the table again")
        if insert[1].decode() != self.name:
            problem = f"rows of another table, {insert[1].decode()}; dump each to its own file"
            raise InputError.at(self.path, line, problem)
        listed = [name.decode() for name in re.findall(rb"\w+", insert[2] or b"")]
        columns = listed or self.columns
        if any(columns.count(name) != 1 for name in wanted):
            raise InputError(f"{self.path}: {self.name} lacks one of {', '.join(wanted)}")
        fields = [(b"(%b)" if name in wanted else b"(?:%b)") % VALUE for name in columns]
        # The last group takes all that follows a row that does not parse.
        row = re.compile(rb"\s*+\(%b\)\s*+(?:,|;\s*+\Z)|(.+)" % b", ?".join(fields), re.DOTALL)
        parts = row.split(statement[insert.end() :])
        if rest := parts[-2]:
            line += statement.count(b"\n", 0, len(statement) - len(rest.lstrip()))
            start = rest.strip()[:40].decode(errors="replace")
            problem = f"expected a row of {len(columns)} values at {start!r}"
            raise InputError.at(self.path, line, f"{problem}; download the table again")
        order = sorted(wanted, key=columns.index)
        return [parts[1 + order.index(name) :: len(wanted) + 2] for name in wanted]


def text_of(value: bytes) -> str:
    """What a value says, however it is quoted. NULL is empty."""
    if not value.startswith(b"'"):
        if digits := HEXADECIMAL.fullmatch(value):
            return bytes.fromhex(digits[1].decode()).decode(errors="replace")
        if b"'" not in value:
            return "" if value.upper() == b"NULL" else value.decode()
    string = value[value.index(b"'") + 1 : -1]
    if b"\\" in string or b"'" in string:
        string = ESCAPE.sub(rb"\1\2", string)
    return string.decode(errors="replace")
