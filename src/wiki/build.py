"""Building an index: each part is made once, and takes its place when it is whole."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.runtime.threads import thread_count
from rescoring.storage.files import checksum
from rescoring.storage.folders import FolderKind, digest, kind_of, write_manifest
from rescoring.storage.outputs import check_output_folder
from rescoring.storage.staging import publish, workspace
from wiki.articles import PAGES, Pages
from wiki.categories.build import build_graph
from wiki.categories.graph import GRAPH
from wiki.dump.sql import SqlTables
from wiki.index import INDEX, PARTS, Index, IndexSettings, Source, old_settings
from wiki.settings import SPACES, Labelling, check_spaces


def build_index(
    path: Path,
    dumps: Sequence[Path],
    sql: Sequence[Path],
    spaces: Sequence[str],
    labelling: Labelling | None = None,
    language: str | None = None,
    overwrite: bool = False,
) -> Index:
    """Build an index, or add what is missing from the one that these dumps made.

    What is not given (dumps, SQL tables, labelling) stays as that index has it, unless
    `overwrite` comes with dumps.
    """
    check_spaces(tuple(spaces))
    check_output_folder(path, INDEX, [*dumps, *sql], replaces=False)
    tables = SqlTables(sql)
    inherits = not (overwrite and dumps)
    settings, old = _settle(path, dumps, sql, labelling, language, inherits)
    if old is None:
        check_output_folder(path, INDEX)
    language = settings.language
    contents = [
        [source.sha256 or source for source in each] for each in (settings.dumps, settings.sql)
    ]
    with (
        workspace(path, [contents, language]) as work,
        threadpool_limits(thread_count()),
    ):
        root = path if old else work / "index"
        root.mkdir(exist_ok=True)

        def add(
            name: str, kind: FolderKind, make: Callable[[Path], None], again: bool = False
        ) -> None:
            if again or not kind_of(root / name):
                log.info(f"building {path / name}")
                (work / name).mkdir(exist_ok=True)
                make(work / name)
                write_manifest(work / name, kind, {})
                publish(work / name, root / name, kind, overwrite=True)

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
        for name in () if inherits else set(SPACES).difference(spaces):
            if (root / name).exists():
                check_output_folder(root / name, PARTS[name])
                shutil.rmtree(root / name)
        write_manifest(root, INDEX, settings)
        if root != path:
            publish(root, path, INDEX, overwrite)
    return Index(path)


def _settle(
    path: Path,
    dumps: Sequence[Path],
    sql: Sequence[Path],
    labelling: Labelling | None,
    language: str | None,
    inherits: bool,
) -> tuple[IndexSettings, IndexSettings | None]:
    """The index's settings, and the old ones if the old index's parts can stay."""
    old = old_settings(path) if dumps else Index(path).settings
    labelling = labelling or (old.labelling if old and inherits else Labelling())
    if old and not dumps:
        if language not in (None, old.language):
            raise InputError(f"{path}: is in {old.language!r}; give --dump to change the language")
        language = old.language
        sources = old.dumps
    else:
        from wiki.dump.extract import site_of

        language = site_of(dumps, language).language
        sources = [_source(dump, old.dumps if old else []) for dump in dumps]
        old = old if old and (old.dumps, old.language) == (sources, language) else None
    old_tables = old.sql if old else []
    tables = [_source(table, old_tables) for table in sql] or (old_tables if inherits else [])
    return IndexSettings(language, sources, tables, labelling), old


def _source(path: Path, known: Sequence[Source]) -> Source:
    """One of the known sources if it has the same content, as a copy has; or else a new one."""
    from wiki.dump.extract import files_of

    try:
        files = files_of(path)
        statuses = list(map(os.stat, files))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the file") from error
    size = sum(status.st_size for status in statuses)
    newest = max((status.st_mtime_ns for status in statuses), default=0)
    for source in known:
        if (source.name, source.size, source.modified) == (path.name, size, newest):
            return source
    # In a folder, a file's name is its article's title.
    names = [str(file.relative_to(path)) for file in files]
    content = digest([names, [checksum(file) for file in files if file.is_file()]])
    same = (source for source in known if source.sha256 == content)
    return next(same, Source(path.name, size, newest, content))
