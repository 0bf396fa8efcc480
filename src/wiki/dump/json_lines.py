"""Articles as JSON Lines: a user's own, wikiextractor's, or CirrusSearch's."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from rescoring.errors import InputError
from rescoring.runtime.progress import log
from wiki.dump import wikiextractor
from wiki.dump.pages import Page, parse_page_id
from wiki.markup.site import ARTICLE, CATEGORY, Site

EXPECTED = 'expected {"title": "...", "text": "...", "categories": [...]}'
# Each field's other names, the best first.
SYNONYMS = {
    "text": ("content", "contents", "body", "definition", "abstract"),
    "title": ("name", "headword", "word", "term"),
    "categories": ("category",),
}
SAMPLE_LINES = 100


class JsonEntry(msgspec.Struct):
    """One line of the file.

    Attributes:
        text: The article's text.
        title: Its title. Without one, it is named after the file and the line.
        categories: The names of its categories, or of its only one.
        id: The page id by which SQL tables know it.
        revid: Only wikiextractor writes this, so it shows that the text is escaped.
        url: It is not used, but is common enough to need no warning.
        namespace: MediaWiki's namespace number, which CirrusSearch writes.
    """

    text: str
    title: str | None = None
    categories: list[str] | str | None = None
    id: Any = None
    revid: Any = None
    url: Any = None
    namespace: Any = None


class StrictJsonEntry(JsonEntry, forbid_unknown_fields=True):
    """A line with no other field, which needs no search for synonyms."""


STRICT_DECODER = msgspec.json.Decoder(StrictJsonEntry)
KNOWN_FIELDS = set(JsonEntry.__struct_fields__)


def parse_json_lines(data: bytes, path: Path, first_line: int, site: Site) -> Iterator[Page]:
    """Parse some whole lines of a JSON Lines file.

    Args:
        data: The lines.
        path: The file, for messages and for the titles of entries that have none.
        first_line: The number in the file of the first of these lines.
        site: The rules by which titles are normalised.

    Yields:
        The articles and category pages.
    """
    category_name = cache(partial(_category_name, site=site))  # most categories come many times
    for number, line in enumerate(data.split(b"\n"), first_line):
        if not line.strip():
            continue
        try:
            entry = _decode_entry(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError.at(path, number, f"{error}; {EXPECTED}") from None
        if entry is None:
            continue
        page = _entry_to_page(entry, site, category_name)
        if page is None:
            continue
        if not page.title:
            page = page._replace(title=f"{path.name} line {number}")
        yield page


def is_entry(line: bytes) -> bool:
    """Return whether a line can start a file of articles."""
    try:
        _decode_entry(line)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return False
    return True


def warn_of_unused_fields(data: bytes, path: Path) -> None:
    """Warn if the first entries have no title or no categories, but fields that may be them.

    `data` is the start of the file `path`.
    """
    names: set[str] = set()
    for line in data.split(b"\n", SAMPLE_LINES)[:SAMPLE_LINES]:
        if is_entry(line):
            names.update(_decode_fields(line))
    missing = [name for name in ("title", "categories") if name not in names]
    unused = sorted(names - KNOWN_FIELDS)
    if missing and unused:
        log.warning(
            f"{path}: has no {' and no '.join(missing)}, and these fields are not read: "
            f"{', '.join(unused)}; {EXPECTED}"
        )


def _decode_fields(line: bytes) -> dict[str, Any]:
    """Return a line's fields, with synonyms renamed to JsonEntry's field names."""
    fields = msgspec.json.decode(line, type=dict[str, Any])
    for name, synonyms in SYNONYMS.items():
        if name in fields:
            continue
        for synonym in (name.title(), *synonyms):
            if _holds_text(fields.get(synonym), may_be_list=name == "categories"):
                fields[name] = fields.pop(synonym)
                break
    return fields


def _holds_text(value: Any, may_be_list: bool) -> bool:
    if may_be_list and isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str)


def _decode_entry(line: bytes) -> JsonEntry | None:
    try:
        return STRICT_DECODER.decode(line)
    except msgspec.ValidationError:
        fields = _decode_fields(line)
    if fields.keys() == {"index"}:  # CirrusSearch puts such a line before each page
        return None
    return msgspec.convert(fields, JsonEntry)


def _entry_to_page(
    entry: JsonEntry, site: Site, category_name: Callable[[str], str]
) -> Page | None:
    names = entry.categories or []
    if isinstance(names, str):
        names = [names]
    categories = list(dict.fromkeys(filter(None, map(category_name, names))))
    title = entry.title or ""
    page_id = parse_page_id(str(entry.id))
    if entry.namespace == CATEGORY or _is_category(title, site):
        return Page(category_name(title), categories=categories, id=page_id, namespace=CATEGORY)
    if isinstance(entry.namespace, int) and entry.namespace != ARTICLE:
        return None
    text = entry.text if entry.revid is None else wikiextractor.unescape_text(entry.text)
    return Page(site.normalise_plain_title(title), text.strip(), categories, id=page_id)


def _is_category(title: str, site: Site) -> bool:
    return ":" in title and site.split_title(title)[0] == CATEGORY


def _category_name(category: str, site: Site) -> str:
    if _is_category(category, site):
        category = category.lstrip(": ").partition(":")[2]
    return site.normalise_plain_title(category)
