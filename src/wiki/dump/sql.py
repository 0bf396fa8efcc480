"""MediaWiki's SQL tables, which also hold the categories and switches that templates add."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.text.tokens import Numbering
from wiki.dump.sql_rows import SqlTable, decode_value
from wiki.markup.site import CATEGORY

TABLES = ("categorylinks", "linktarget", "page_props")
EXCLUDING_PROPERTIES = ("hiddencat", "disambiguation")
NO_CATEGORY = -1


class SqlTables:
    """The SQL tables that came with a dump, in the files `paths`. A table may be in several files.

    Attributes:
        tables: The files of each table, by the table's name.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self.tables: dict[str, list[SqlTable]] = {name: [] for name in TABLES}
        for path in paths:
            table = SqlTable.open(path, TABLES)
            self.tables[table.name].append(table)
        for links in self.tables["categorylinks"]:
            if "cl_to" not in links.columns:
                self._check_linktarget(links)

    def category_links(self, names: Numbering) -> Iterator[tuple[Ints, Ints]]:
        """Read categorylinks, and give each new category a number in `names`.

        Old tables give a category's title and new ones its id in linktarget. Those from the time
        between have both columns, and either may be empty.

        Yields:
            For each INSERT statement, the page id and the category number of each link.
        """
        # linktarget is large, so it is read only if a row needs it, and only once.
        load_targets = cache(partial(self._read_link_targets, names))
        for links in self.tables["categorylinks"]:
            yield from self._read_links(links, names, load_targets)

    def excluded_pages(self) -> Ints:
        """Return the page ids of hidden categories and disambiguation pages, from page_props."""
        ids: list[Ints] = [np.empty(0, np.int64)]
        for table in self.tables["page_props"]:
            for pages, properties in table.read("pp_page", "pp_propname"):
                rows = _rows_holding(properties, EXCLUDING_PROPERTIES)
                ids.append(table.parse_ids([pages[row] for row in rows]))
        return np.concatenate(ids)

    def _read_links(
        self, links: SqlTable, names: Numbering, load_targets: Callable[[], dict[int, int]]
    ) -> Iterator[tuple[Ints, Ints]]:
        category_columns = [name for name in ("cl_to", "cl_target_id") if name in links.columns]
        if not category_columns:
            category_columns = ["cl_to"]  # so that reading says what the table lacks
        row_count = 0
        unknown_count = 0
        for pages, *values in links.read("cl_from", *category_columns):
            columns = dict(zip(category_columns, values, strict=True))
            categories = np.full(len(pages), NO_CATEGORY, np.int32)
            if "cl_to" in columns:
                categories[:] = _category_numbers(columns["cl_to"], names)
            untitled = categories == NO_CATEGORY
            if "cl_target_id" in columns and untitled.any():
                self._check_linktarget(links)
                targets = load_targets()
                target_ids = links.parse_ids(columns["cl_target_id"])[untitled].tolist()
                categories[untitled] = [targets.get(target, NO_CATEGORY) for target in target_ids]
            is_known = categories != NO_CATEGORY
            row_count += len(pages)
            unknown_count += len(pages) - int(is_known.sum())
            yield links.parse_ids(pages)[is_known], categories[is_known]
        # A few are normal: a wiki's tables are not dumped at the same moment.
        if 2 * unknown_count > row_count:
            raise InputError(
                f"{links.path}: {unknown_count:,} of its {row_count:,} rows name no known "
                "category; give categorylinks and linktarget from the same dump"
            )

    def _check_linktarget(self, links: SqlTable) -> None:
        if not self.tables["linktarget"]:
            raise InputError(
                f"{links.path}: names its categories through the linktarget table; "
                "give the same dump's linktarget.sql.gz to --sql too"
            )

    def _read_link_targets(self, names: Numbering) -> dict[int, int]:
        """Map the id of each link target that is a category to its number in `names`."""
        targets: dict[int, int] = {}
        for table in self.tables["linktarget"]:
            for ids, namespaces, titles in table.read("lt_id", "lt_namespace", "lt_title"):
                rows = _rows_holding(namespaces, [str(CATEGORY)])
                numbers = _category_numbers([titles[row] for row in rows], names)
                target_ids = table.parse_ids([ids[row] for row in rows]).tolist()
                targets.update(zip(target_ids, numbers, strict=True))
        return targets


def _rows_holding(values: Sequence[bytes], texts: Sequence[str]) -> list[int]:
    """Return the rows whose value is one of these texts, decoding each distinct value once."""
    matching = {value for value in set(values) if decode_value(value) in texts}
    return [row for row, value in enumerate(values) if value in matching]


def _category_numbers(values: Sequence[bytes], names: Numbering) -> list[int]:
    numbers = {}
    for value in dict.fromkeys(values):
        title = decode_value(value).replace("_", " ")
        numbers[value] = names[title] if title else NO_CATEGORY
    return [numbers[value] for value in values]
