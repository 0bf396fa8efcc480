"""Building an index: each part is made once, and takes its place when it is whole."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from rescoring.errors import InputError
from rescoring.files import check_output
from rescoring.progress import log
from rescoring.staging import check_replaceable, publish, workspace
from rescoring.store import Kind, kind_of, seal
from rescoring.threads import thread_count
from wiki.articles import PAGES, Pages
from wiki.categories.build import build_graph
from wiki.categories.graph import GRAPH
from wiki.dump.sql import SqlTables
from wiki.index import INDEX, Index, IndexSettings, Source
from wiki.settings import Labelling, check_spaces


def build_index(
    path: Path,
    dumps: Sequence[Path],
    sql: Sequence[Path],
    spaces: Sequence[str],
    labelling: Labelling | None = None,
    language: str | None = None,
) -> Index:
    """Build an index, or add what is missing from the one that these dumps made.

    What is not given (dumps, SQL tables, labelling) stays as that index has it.
    """
    check_spaces(tuple(spaces))
    check_output(path, [*dumps, *sql])
    check_replaceable(path, INDEX)
    tables = SqlTables(sql)
    settings, old = _settle(path, dumps, sql, labelling, language)
    language = settings.language
    with (
        workspace(path, [settings.dumps, settings.sql, language]) as work,
        threadpool_limits(thread_count()),
    ):
        root = path if old else work / "index"
        root.mkdir(exist_ok=True)

        def add(name: str, kind: Kind, make: Callable[[Path], None], again: bool = False) -> None:
            if again or not kind_of(root / name):
                log.info(f"building {path / name}")
                (work / name).mkdir(exist_ok=True)
                make(work / name)
                seal(work / name, kind, {})
                publish(work / name, root / name, kind)

        if dumps:
            from wiki.dump.extract import extract, site_of

            add("pages", PAGES, lambda folder: extract(dumps, site_of(dumps, language), folder))
        pages = Pages(root / "pages")
        if not any(any(pages.read(s, ["characters"])[0].to_pylist()) for s in pages.shards):
            raise InputError(f"{dumps[0]}: holds no articles; give a pages-articles dump")
        if settings.sql and not sql and not kind_of(root / "categories"):
            raise InputError(f"{path}: its categories came from SQL tables; give --sql again")
        changed = old is not None and old.sql != settings.sql
        add("categories", GRAPH, lambda to: build_graph(pages, tables, language, to), changed)
        if spaces:
            from wiki.topics.spaces import SPACE, SPACE_TYPES
            from wiki.topics.terms import TERMS, Terms, build_terms

            add("terms", TERMS, lambda folder: build_terms(pages, language, folder))
            terms = Terms(root / "terms", language)
            for name in spaces:
                add(name, SPACE, partial(SPACE_TYPES[name].build, terms))
        seal(root, INDEX, settings)
        if root != path:
            publish(root, path, INDEX)
    return Index(path)


def _settle(
    path: Path,
    dumps: Sequence[Path],
    sql: Sequence[Path],
    labelling: Labelling | None,
    language: str | None,
) -> tuple[IndexSettings, IndexSettings | None]:
    """The index's settings, and the old ones if the old index's parts can stay."""
    old = Index(path).settings if kind_of(path) or not dumps else None
    labelling = labelling or (old.labelling if old else Labelling())
    if old and not dumps:
        if language not in (None, old.language):
            raise InputError(f"{path}: is in {old.language!r}; give --dump to change the language")
        language, sources = old.language, old.dumps
    else:
        from wiki.dump.extract import site_of

        language, sources = site_of(dumps, language).language, list(map(_source, dumps))
        old = old if old and (old.dumps, old.language) == (sources, language) else None
    tables = list(map(_source, sql)) or (old.sql if old else [])
    return IndexSettings(language, sources, tables, labelling), old


def _source(path: Path) -> Source:
    from wiki.dump.extract import files_of

    try:
        found = list(map(os.stat, files_of(path)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the file") from error
    newest = max((status.st_mtime_ns for status in found), default=0)
    return Source(path.name, sum(status.st_size for status in found), newest)
