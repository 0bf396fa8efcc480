"""MediaWiki's SQL tables, which also hold the categories and switches that templates add."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.files import reading
from rescoring.progress import progress
from rescoring.tokens import Numbering
from wiki.dump.site import CATEGORY

TABLES = ("categorylinks", "linktarget", "page_props")
CREATE = re.compile(rb"CREATE TABLE (?:IF NOT EXISTS )?`(\w+)`")
COLUMN = re.compile(rb"\s*`(\w+)`")
VALUE = rb"'(?:[^'\\]++|\\.|'')*+'|[^,'()]*+"
ESCAPE = re.compile(rb"\\(.)|'(')")


@dataclass(frozen=True)
class SqlTable:
    path: Path
    name: str
    columns: list[str]

    @classmethod
    def open(cls, path: Path) -> "SqlTable":
        with reading(path) as file:
            lines = iter(file.read(1 << 16).splitlines())
        create = next(filter(None, map(CREATE.match, lines)), None)
        if create is None or create[1].decode() not in TABLES:
            raise InputError(f"{path}: not a dump of one of the tables {', '.join(TABLES)}")
        columns = [
            found[1].decode() for found in takewhile(bool, map(COLUMN.match, lines)) if found
        ]
        return cls(path, create[1].decode(), columns)

    def read(self, *wanted: str) -> Iterator[list[tuple[bytes, ...]]]:
        """The wanted columns, by name because their order differs between versions."""
        if not set(wanted) <= set(self.columns):
            raise InputError(f"{self.path}: {self.name} lacks one of {', '.join(wanted)}")
        fields = [(b"(%b)" if name in wanted else b"(?:%b)") % VALUE for name in self.columns]
        row = re.compile(rb"\(%b\)" % b",".join(fields))
        order = [sorted(wanted, key=self.columns.index).index(name) for name in wanted]
        with reading(self.path) as file, progress(f"reading {self.name}", None, " rows") as bar:
            number, is_open = 0, False
            rows: list[tuple[bytes, ...]] = []
            for number, line in enumerate(file, 1):  # noqa: B007
                if is_open or line.startswith(b"INSERT INTO"):
                    is_open = not line.rstrip().endswith(b";")
                    rows += row.findall(line)
                if rows and not is_open:
                    columns = list(zip(*rows, strict=True))
                    yield [columns[i] for i in order]
                    bar.update(len(rows))
                    rows = []
        if is_open:
            raise InputError.at(self.path, number, "the table is cut off here; download it again")

    def numbers(self, values: Sequence[bytes]) -> Ints:
        try:
            return np.fromiter(map(int, values), np.int64, len(values))
        except (ValueError, OverflowError) as error:
            raise InputError(f"{self.path}: an id is not a number; download it again") from error


def _title(value: bytes) -> str:
    return ESCAPE.sub(rb"\1\2", value[1:-1]).decode(errors="replace").replace("_", " ")


class SqlTables:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.tables = {table.name: table for table in map(SqlTable.open, paths)}
        links = self.tables.get("categorylinks")
        if links and "cl_to" not in links.columns and "linktarget" not in self.tables:
            raise InputError(
                f"{links.path}: names its categories through the linktarget table; "
                "give the same dump's linktarget.sql.gz to --sql too"
            )

    def category_links(self, names: Numbering) -> Iterator[tuple[Ints, Ints]]:
        """Page ids, and the numbers in `names` of their categories."""
        links = self.tables.get("categorylinks")
        if links is None:
            return
        if "cl_to" in links.columns:
            for pages, titles in links.read("cl_from", "cl_to"):
                known = {title: names[_title(title)] for title in dict.fromkeys(titles)}
                yield links.numbers(pages), np.array([known[t] for t in titles], np.int32)
            return
        targets = {
            target: names[_title(title)]
            for columns in self.tables["linktarget"].read("lt_id", "lt_namespace", "lt_title")
            for target, namespace, title in zip(*columns, strict=True)
            if namespace == b"%d" % CATEGORY
        }
        for pages, target_ids in links.read("cl_from", "cl_target_id"):
            categories = np.array([targets.get(target, -1) for target in target_ids], np.int32)
            yield links.numbers(pages)[categories >= 0], categories[categories >= 0]

    def excluded_pages(self) -> Ints:
        """The ids of hidden categories and disambiguation pages."""
        table = self.tables.get("page_props")
        if table is None:
            return np.empty(0, np.int64)
        rows = (
            row for part in table.read("pp_page", "pp_propname") for row in zip(*part, strict=True)
        )
        return table.numbers(
            [page for page, name in rows if name in (b"'hiddencat'", b"'disambiguation'")]
        )
