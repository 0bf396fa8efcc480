"""A cleaned page, and the Parquet shards that hold them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from rescoring.storage.files import atomic_replace
from wiki.markup.site import ARTICLE


class Page(NamedTuple):
    """One cleaned page.

    Attributes:
        title: The normalised title, without its namespace.
        text: The plain text. Only articles have any.
        categories: The names of the categories that the page links to.
        id: The page id by which SQL tables know it, or 0.
        namespace: ARTICLE or CATEGORY.
        redirect: The title that it redirects to, or "" if that is in a namespace that is not
            followed. It is None for a page that is no redirect.
        excluded: Whether it is a disambiguation page or a hidden category.
        links: Its links to articles, a line for each, as `Target` or `Target|anchor`.
    """

    title: str
    text: str = ""
    categories: list[str] = []
    id: int = 0
    namespace: int = ARTICLE
    redirect: str | None = None
    excluded: bool = False
    links: str = ""


SCHEMA = pa.schema(
    {
        "title": pa.large_string(),
        "text": pa.large_string(),
        "categories": pa.large_list(pa.large_string()),
        "id": pa.int64(),
        "namespace": pa.int8(),
        "redirect": pa.large_string(),
        "excluded": pa.bool_(),
        "links": pa.large_string(),
        # Later steps judge a title by these, so that they need no article's text.
        "characters": pa.int32(),
        "lower_uses": pa.int32(),
        "name_uses": pa.int32(),
    }
)
QUALIFIER = re.compile(r" ?[(（][^()（）]*[)）]$")


def parse_page_id(digits: str) -> int:
    """Return the page id that `digits` spells, or 0 if it is not a number that a shard can hold."""
    return int(digits) if digits.isdecimal() and len(digits) < 18 else 0


def headword(title: str) -> str:
    """Return a title without its qualifier: 'Column' for 'Column (periodical)'."""
    return QUALIFIER.sub("", title)


def _count_headword_uses(page: Page) -> tuple[int, int]:
    """Count a one-word title in the page's text: in lower case, and as a name within a sentence."""
    word = headword(page.title)
    if " " in word or not page.text:
        return 0, 0
    lower_uses = page.text.count(f" {word.lower()}")
    if word == word.lower():
        return lower_uses, 0
    name_uses = page.text.count(f" {word}") - page.text.count(f". {word}")
    return lower_uses, name_uses


def write_shard(pages: Iterable[Page], path: Path) -> None:
    """Write the pages to the Parquet file `path`, which appears only when it is whole."""
    rows = [(*page, len(page.text), *_count_headword_uses(page)) for page in pages]
    columns = list(zip(*rows, strict=True))
    if not rows:
        columns = [() for _ in SCHEMA.names]
    table = pa.Table.from_pydict(dict(zip(SCHEMA.names, columns, strict=True)), SCHEMA)
    with atomic_replace(path) as temporary:
        pq.write_table(
            table, temporary, compression="lz4", use_dictionary=False, write_statistics=False
        )
