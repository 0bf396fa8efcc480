"""MediaWiki's SQL tables, which also hold the categories and switches that templates add."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.text.tokens import Numbering
from wiki.dump.sql_rows import SqlTable, text_of
from wiki.markup.site import CATEGORY

TABLES = ("categorylinks", "linktarget", "page_props")
EXCLUDING_PROPERTIES = ("hiddencat", "disambiguation")
NO_CATEGORY = -1


class SqlTables:
    """The tables that came with a dump. Each may be in several files."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.tables: dict[str, list[SqlTable]] = {name: [] for name in TABLES}
        for path in paths:
            table = SqlTable.open(path, TABLES)
            self.tables[table.name].append(table)
        for links in self.tables["categorylinks"]:
            if "cl_to" not in links.columns:
                self._check_linktarget(links)

    def category_links(self, names: Numbering) -> Iterator[tuple[Ints, Ints]]:
        """Page ids, and the numbers in `names` of their categories.

        Old tables give a category's title and new ones its id in linktarget. Those from the time
        between have both columns, and either may be empty.
        """
        targets = cache(partial(self._targets, names))
        for links in self.tables["categorylinks"]:
            wanted = [name for name in ("cl_to", "cl_target_id") if name in links.columns]
            row_count = unknown_count = 0
            for pages, *others in links.read("cl_from", *wanted or ["cl_to"]):
                columns = dict(zip(wanted, others, strict=True))
                categories = np.full(len(pages), NO_CATEGORY, np.int32)
                if "cl_to" in columns:
                    categories[:] = _category_numbers(columns["cl_to"], names)
                untitled = categories == NO_CATEGORY
                if "cl_target_id" in columns and untitled.any():
                    self._check_linktarget(links)
                    known = targets()
                    ids = links.numbers(columns["cl_target_id"])[untitled].tolist()
                    categories[untitled] = [known.get(target, NO_CATEGORY) for target in ids]
                is_known = categories != NO_CATEGORY
                row_count += len(pages)
                unknown_count += len(pages) - int(is_known.sum())
                yield links.numbers(pages)[is_known], categories[is_known]
            # A few are normal: a wiki's tables are not dumped at the same moment.
            if 2 * unknown_count > row_count:
                raise InputError(
                    f"{links.path}: {unknown_count:,} of its {row_count:,} rows name no known "
                    "category; give categorylinks and linktarget from the same dump"
                )

    def excluded_pages(self) -> Ints:
        """The ids of hidden categories and disambiguation pages."""
        ids: list[Ints] = [np.empty(0, np.int64)]
        for table in self.tables["page_props"]:
            for pages, properties in table.read("pp_page", "pp_propname"):
                wanted = {name for name in set(properties) if text_of(name) in EXCLUDING_PROPERTIES}
                rows = zip(pages, properties, strict=True)
                ids.append(table.numbers([page for page, name in rows if name in wanted]))
        return np.concatenate(ids)

    def _check_linktarget(self, links: SqlTable) -> None:
        if not self.tables["linktarget"]:
            raise InputError(
                f"{links.path}: names its categories through the linktarget table; "
                "give the same dump's linktarget.sql.gz to --sql too"
            )

    def _targets(self, names: Numbering) -> dict[int, int]:
        """The number in `names` of each link target that is a category."""
        targets: dict[int, int] = {}
        for table in self.tables["linktarget"]:
            for ids, namespaces, titles in table.read("lt_id", "lt_namespace", "lt_title"):
                wanted = {value for value in set(namespaces) if text_of(value) == str(CATEGORY)}
                rows = [row for row, namespace in enumerate(namespaces) if namespace in wanted]
                numbers = _category_numbers([titles[row] for row in rows], names)
                keys = table.numbers([ids[row] for row in rows]).tolist()
                targets.update(zip(keys, numbers, strict=True))
        return targets


def _category_numbers(values: Sequence[bytes], names: Numbering) -> list[int]:
    numbers = {}
    for value in dict.fromkeys(values):
        title = text_of(value).replace("_", " ")
        numbers[value] = names[title] if title else NO_CATEGORY
    return [numbers[value] for value in values]
