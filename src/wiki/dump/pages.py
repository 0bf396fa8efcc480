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
    title: str  # without its namespace
    text: str = ""
    categories: list[str] = []
    id: int = 0
    namespace: int = ARTICLE
    redirect: str | None = None
    excluded: bool = False  # a disambiguation page or a hidden category


SCHEMA = pa.schema(
    {
        "title": pa.large_string(),
        "text": pa.large_string(),
        "categories": pa.large_list(pa.large_string()),
        "id": pa.int64(),
        "namespace": pa.int8(),
        "redirect": pa.large_string(),
        "excluded": pa.bool_(),
        # Later steps judge a title by these, so that they need no article's text.
        "characters": pa.int32(),
        "lower_uses": pa.int32(),
        "name_uses": pa.int32(),
    }
)
QUALIFIER = re.compile(r" ?[(（][^()（）]*[)）]$")


def page_id(digits: str) -> int:
    """The number by which SQL tables know a page, or 0 if it has none."""
    return int(digits) if digits.isdecimal() and len(digits) < 18 else 0


def headword(title: str) -> str:
    """'Column' for 'Column (periodical)'."""
    return QUALIFIER.sub("", title)


def _headword_uses(page: Page) -> tuple[int, int]:
    """How often the text has a one-word title in lower case, and as a name within a sentence."""
    word = headword(page.title)
    if " " in word or not page.text:
        return 0, 0
    lower_uses = page.text.count(f" {word.lower()}")
    if word == word.lower():
        return lower_uses, 0
    return lower_uses, page.text.count(f" {word}") - page.text.count(f". {word}")


def write_shard(pages: Iterable[Page], path: Path) -> None:
    rows = [(*page, len(page.text), *_headword_uses(page)) for page in pages]
    columns = list(zip(*rows, strict=True)) or [()] * len(SCHEMA)
    table = pa.Table.from_pydict(dict(zip(SCHEMA.names, columns, strict=True)), SCHEMA)
    with atomic_replace(path) as temporary:
        pq.write_table(
            table, temporary, compression="lz4", use_dictionary=False, write_statistics=False
        )
