"""Building an index: each part is made once, and takes its place when it is whole."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from rescoring.runtime.threads import thread_count
from rescoring.storage.folders import kind_of, write_manifest
from rescoring.storage.outputs import check_output_folder
from rescoring.storage.staging import publish, workspace
from wiki.articles import Pages
from wiki.categories.build import build_graph
from wiki.dump.sql import SqlTables
from wiki.index import INDEX, PARTS, Index, IndexSettings, old_settings
from wiki.ngrams.build import build_ngrams
from wiki.settings import SPACES, Labelling, check_spaces
from wiki.sources import identify_source


def build_index(
    path: Path,
    dumps: Sequence[Path],
    sql: Sequence[Path],
    spaces: Sequence[str],
    labelling: Labelling | None = None,
    language: str | None = None,
    overwrite: bool = False,
    ngrams: bool = True,
) -> Index:
    """Build an index, or add what is missing from the one that these dumps made.

    What is not given (dumps, SQL tables, labelling, topic spaces) stays as that index has it,
    unless `overwrite` comes with dumps.

    Args:
        path: The index's folder.
        dumps: XML dumps, files of articles or folders. With none, the index must exist.
        sql: Dumps of MediaWiki's categorylinks, linktarget and page_props tables.
        spaces: The names of the topic spaces to build.
        labelling: How a word's category label is chosen.
        language: The articles' language. By default it is that of the first XML dump, or English.
        overwrite: Whether an index of other dumps is deleted, and not kept beside the new one.
        ngrams: Whether to build the part that makes the index a scorer.

    Returns:
        The finished index.
    """
    check_spaces(tuple(spaces))
    check_output_folder(path, INDEX, [*dumps, *sql], replaces=False)
    sql_tables = SqlTables(sql)
    inherit = not (overwrite and dumps)
    settings, previous = _resolve_settings(
        path, dumps, sql, labelling=labelling, language=language, inherit=inherit
    )
    if previous is None:
        check_output_folder(path, INDEX)
    with (
        workspace(path, _resume_key(settings)) as work_folder,
        threadpool_limits(thread_count()),
    ):
        root = path if previous else work_folder / "index"
        root.mkdir(exist_ok=True)
        parts = _IndexParts(final_path=path, root=root, work_folder=work_folder)

        pages = _add_pages(parts, dumps, settings.language)
        if settings.sql and not sql and not parts.has("categories"):
            raise InputError(f"{path}: its categories came from SQL tables; give --sql again")
        sql_changed = previous is not None and previous.sql != settings.sql
        build_categories = partial(build_graph, pages, sql_tables, settings.language)
        lacks_senses = parts.has("categories") and not (root / "categories/senses.parquet").exists()
        if lacks_senses and settings.sql and not sql:
            log.warning(f"{path}: to label names of several words too, give --sql again")
            lacks_senses = False
        parts.add("categories", build_categories, rebuild=sql_changed or lacks_senses)
        if ngrams:
            parts.add("ngrams", partial(build_ngrams, pages, settings.language))
        elif not inherit:
            parts.remove("ngrams")
        if spaces:
            _add_topic_spaces(parts, pages, spaces, settings.language)
        if not inherit:
            for name in set(SPACES).difference(spaces):
                parts.remove(name)

        write_manifest(root, INDEX, settings)
        if root != path:
            publish(root, path, INDEX, overwrite)
    return Index(path)


@dataclass(frozen=True)
class _IndexParts:
    """The subfolders of an index that is being built."""

    final_path: Path  # where the index will be, for messages
    root: Path  # where its finished parts are now
    work_folder: Path  # where a part stays until it is whole

    def has(self, name: str) -> bool:
        return bool(kind_of(self.root / name))

    def add(self, name: str, build: Callable[[Path], None], rebuild: bool = False) -> None:
        """Have `build` write the part's files into a folder, unless the part is there already."""
        if not rebuild and self.has(name):
            return
        log.info(f"building {self.final_path / name}")
        folder = self.work_folder / name
        folder.mkdir(exist_ok=True)
        build(folder)
        write_manifest(folder, PARTS[name], {})
        publish(folder, self.root / name, PARTS[name], overwrite=True)

    def remove(self, name: str) -> None:
        folder = self.root / name
        if folder.exists():
            check_output_folder(folder, PARTS[name])
            shutil.rmtree(folder)


def _add_pages(parts: _IndexParts, dumps: Sequence[Path], language: str) -> Pages:
    if dumps:
        from wiki.dump.extract import extract, site_of

        parts.add("pages", lambda folder: extract(dumps, site_of(dumps, language), folder))
    pages = Pages(parts.root / "pages")
    if not pages.has_text():
        raise InputError(f"{dumps[0]}: holds no articles; give a pages-articles dump")
    return pages


def _add_topic_spaces(
    parts: _IndexParts, pages: Pages, spaces: Sequence[str], language: str
) -> None:
    from wiki.topics.spaces import SPACE_TYPES
    from wiki.topics.terms import Terms, build_terms

    parts.add("terms", partial(build_terms, pages, language))
    terms = Terms(parts.root / "terms", language)
    for name in spaces:
        parts.add(name, partial(SPACE_TYPES[name].build, terms))


def _resume_key(settings: IndexSettings) -> list[object]:
    """Return what must be the same for an interrupted build's work to be used again."""
    dumps = [source.sha256 or source for source in settings.dumps]
    sql = [source.sha256 or source for source in settings.sql]
    return [[dumps, sql], settings.language]


def _resolve_settings(
    path: Path,
    dumps: Sequence[Path],
    sql: Sequence[Path],
    *,
    labelling: Labelling | None,
    language: str | None,
    inherit: bool,
) -> tuple[IndexSettings, IndexSettings | None]:
    """Return the index's settings, and the previous ones if the existing index's parts can stay."""
    previous = old_settings(path) if dumps else Index(path).settings
    if labelling is None:
        labelling = previous.labelling if previous and inherit else Labelling()

    if previous and not dumps:
        if language not in (None, previous.language):
            raise InputError(
                f"{path}: is in {previous.language!r}; give --dump to change the language"
            )
        language = previous.language
        dump_sources = previous.dumps
    else:
        from wiki.dump.extract import site_of

        language = site_of(dumps, language).language
        known_dumps = previous.dumps if previous else []
        dump_sources = [identify_source(dump, known_dumps) for dump in dumps]
        if previous and (previous.dumps != dump_sources or previous.language != language):
            previous = None

    known_tables = previous.sql if previous else []
    sql_sources = [identify_source(table, known_tables) for table in sql]
    if not sql and inherit:
        sql_sources = known_tables
    settings = IndexSettings(
        language=language, dumps=dump_sources, sql=sql_sources, labelling=labelling
    )
    return settings, previous
