"""Articles as JSON Lines: a user's own, wikiextractor's, or CirrusSearch's."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from wiki.dump import wikiextractor
from wiki.dump.pages import Page, page_id
from wiki.markup.site import ARTICLE, CATEGORY, Site

EXPECTED = 'expected {"title": "...", "text": "...", "categories": [...]}'
# Each field's other names, the best first.
SYNONYMS = {
    "text": ("content", "contents", "body", "definition", "abstract"),
    "title": ("name", "headword", "word", "term"),
    "categories": ("category",),
}
SAMPLE_LINES = 100


class Entry(msgspec.Struct):
    """One line of the file."""

    text: str
    title: str | None = None
    categories: list[str] | str | None = None
    id: Any = None
    revid: Any = None  # only wikiextractor writes this
    url: Any = None
    namespace: Any = None


class UsualEntry(Entry, forbid_unknown_fields=True):
    """A line with no other field, which needs no search for synonyms."""


USUAL_DECODER = msgspec.json.Decoder(UsualEntry)
KNOWN_FIELDS = set(Entry.__struct_fields__)


def json_pages(data: bytes, path: Path, first_line: int, site: Site) -> Iterator[Page]:
    """The articles and category pages in some whole lines of a file."""
    category_name = cache(partial(_unprefixed, site=site))  # most categories come many times
    for number, line in enumerate(data.split(b"\n"), first_line):
        if not line.strip():
            continue
        try:
            entry = _entry(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError.at(path, number, f"{error}; {EXPECTED}") from None
        if entry and (page := _page(entry, site, category_name)):
            yield page if page.title else page._replace(title=f"{path.name} line {number}")


def is_entry(line: bytes) -> bool:
    """Whether a line can start a file of articles."""
    try:
        _entry(line)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return False
    return True


def name_unused_fields(data: bytes, path: Path) -> None:
    """Warn if the first entries have no title or no categories, but fields that may be them."""
    names: set[str] = set()
    for line in data.split(b"\n", SAMPLE_LINES)[:SAMPLE_LINES]:
        if is_entry(line):
            names.update(_fields(line))
    missing = [name for name in ("title", "categories") if name not in names]
    unused = sorted(names - KNOWN_FIELDS)
    if missing and unused:
        log.warning(
            f"{path}: has no {' and no '.join(missing)}, and these fields are not read: "
            f"{', '.join(unused)}; {EXPECTED}"
        )


def _fields(line: bytes) -> dict[str, Any]:
    """A line's fields, under Entry's names."""
    fields = msgspec.json.decode(line, type=dict[str, Any])
    for name, synonyms in SYNONYMS.items():
        if name in fields:
            continue
        for synonym in (name.title(), *synonyms):
            if _holds_text(fields.get(synonym), name == "categories"):
                fields[name] = fields.pop(synonym)
                break
    return fields


def _holds_text(value: Any, may_be_list: bool) -> bool:
    if may_be_list and isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str)


def _entry(line: bytes) -> Entry | None:
    try:
        return USUAL_DECODER.decode(line)
    except msgspec.ValidationError:
        fields = _fields(line)
    if fields.keys() == {"index"}:  # CirrusSearch puts such a line before each page
        return None
    return msgspec.convert(fields, Entry)


def _page(entry: Entry, site: Site, category_name: Callable[[str], str]) -> Page | None:
    names = [entry.categories] if isinstance(entry.categories, str) else entry.categories or []
    categories = list(dict.fromkeys(filter(None, map(category_name, names))))
    title = entry.title or ""
    number = page_id(str(entry.id))
    if entry.namespace == CATEGORY or _is_category(title, site):
        return Page(category_name(title), "", categories, number, CATEGORY)
    if isinstance(entry.namespace, int) and entry.namespace != ARTICLE:
        return None
    text = entry.text if entry.revid is None else wikiextractor.plain_text(entry.text)
    return Page(site.name(title), text.strip(), categories, number)


def _is_category(title: str, site: Site) -> bool:
    return ":" in title and site.split(title)[0] == CATEGORY


def _unprefixed(category: str, site: Site) -> str:
    if _is_category(category, site):
        category = category.lstrip(": ").partition(":")[2]
    return site.name(category)
