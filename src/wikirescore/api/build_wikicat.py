"""Building an index."""

from collections.abc import Sequence
from pathlib import Path

from rescoring.storage.files import AnyPath
from wiki import build
from wiki.index import Index
from wiki.settings import DEFAULT_SPACES, Labelling
from wikirescore.inputs.arguments import Paths, as_list, as_paths


def build_index(
    path: AnyPath,
    dumps: Paths = (),
    *,
    sql: Paths = (),
    topics: Sequence[str] | None = None,
    labelling: Labelling | None = None,
    language: str | None = None,
    ngrams: bool = True,
    overwrite: bool = False,
) -> Index:
    """Build an index of an encyclopedia, or add what an index lacks.

    Args:
        path: The index's folder. An index of other dumps there is kept beside the new one.
        dumps: XML dumps, JSON Lines, dictionaries or folders of text. An index needs none again.
        sql: The dump's categorylinks, linktarget and page_props tables.
        topics: The topic spaces to have. By default tfidf and lsa; without dumps, no new ones.
        labelling: How words get their labels. By default, as the existing index does.
        language: The articles' language. By default, the dump's.
        ngrams: Whether to count the articles' n-grams, which make the index a scorer.
        overwrite: Keep no earlier index. One of the same dumps then loses the SQL tables,
            labelling and topics that this call does not name.

    Returns:
        The finished index.
    """
    dump_paths = [Path(dump) for dump in as_paths(dumps)]
    sql_paths = [Path(table) for table in as_paths(sql)]
    if topics is None:
        topics = DEFAULT_SPACES if dump_paths else ()
    spaces: list[str] = as_list(topics)
    return build.build_index(
        Path(path), dump_paths, sql_paths, spaces, labelling, language, overwrite, ngrams
    )
