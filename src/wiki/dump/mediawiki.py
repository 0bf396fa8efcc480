"""MediaWiki's XML export format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

from lxml import etree

from rescoring.errors import InputError
from rescoring.runtime.threads import thread_count
from rescoring.storage.files import check_utf8, open_input
from wiki.dump.pages import Page, page_id
from wiki.markup.site import ARTICLE, CATEGORY, Site
from wiki.markup.wikitext import text_and_categories, without_opaque

CHUNK_BYTES = 1 << 22
MAX_PAGE_BYTES = 1 << 28
XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
PAGE_START, PAGE_END, DUMP_END = b"<page>", b"</page>", b"</mediawiki>"

REDIRECT_WORDS = "REDIRECT|WEITERLEITUNG|REDIRECTEAZA|REDIRECTION|重定向|重新導向"
REDIRECT = re.compile(rf"\s*+#(?:{REDIRECT_WORDS})\s*+:?\s*+\[\[([^\[\]|]*)", re.IGNORECASE)
LINK_TARGET = re.compile(r"\[\[([^\[\]|]*)")
CATEGORY_REDIRECT = re.compile(r"\{\{\s*+category[ _]?redirect\s*+\|([^|{}]*)", re.IGNORECASE)
HIDDEN = re.compile(
    r"__(?:HIDDENCAT|VERSTECKTE_KATEGORIE|WARTUNGSKATEGORIE|ASCUNDECAT|CATCACHEE|隐藏分类|隱藏分類)__"
    r"|\{\{\s*+(?i:(?:hidden|maintenance|tracking|wikipedia|stub)[ _]?cat(?:egory)?"
    r"|monthly clean-?up category|catégorie cachée)\s*[|}]"
)
DISAMBIGUATION = re.compile(
    r"\{\{ *+(?i:(?:\w{1,20}+ ){0,2}disambiguation|disambig|disamb|dab|hndis|geodis|begriffsklärung"
    r"|dezambiguizare|dezamb|dez|homonymie|desambiguación|desambiguação|disambigua|неоднозначность"
    r"|ujednoznacznienie|aimai|消歧[义義])\s*[|}]"
)
# These only set an article's title in italics, or ask for a link to be mended.
NOT_DISAMBIGUATION = re.compile(r"(?i)italic|needs|incomplete")


@dataclass(frozen=True)
class XmlChunk:
    """Some whole <page> elements, to be parsed in a worker."""

    path: Path
    line: int
    site: Site
    data: bytes

    def pages(self) -> Iterator[Page]:
        for element in _parse(b"<pages>" + self.data + b"</pages>", self.path, self.line):
            if element.tag == "page" and (page := self._page(element)):
                yield page

    def _page(self, element: Any) -> Page | None:
        fields = {child.tag: child for child in element}  # of several revisions, the last
        full_title, number, digits = (
            _text(fields.get(name)).strip() for name in ("title", "ns", "id")
        )
        if number == str(ARTICLE):
            namespace, title = ARTICLE, self.site.title(full_title)
        elif number == str(CATEGORY):
            namespace, title = CATEGORY, self.site.title(full_title.split(":", 1)[-1])
        elif not number:  # exports before version 0.6
            namespace, title = self.site.split(full_title)
        if number not in ("", str(ARTICLE), str(CATEGORY)) or namespace not in (ARTICLE, CATEGORY):
            return None
        texts = (child for child in fields.get("revision", ()) if child.tag == "text")
        source = without_opaque(_text(next(texts, None)))
        page = Page(title, id=page_id(digits))
        if (target := _redirect_target(fields.get("redirect"), source, namespace)) is not None:
            target_namespace, target = self.site.split(target)
            in_reach = target_namespace in (namespace, ARTICLE)
            return page._replace(namespace=namespace, redirect=target if in_reach else "")
        text, categories = text_and_categories(source, self.site)
        if namespace == CATEGORY:
            hidden = bool(HIDDEN.search(source))
            return page._replace(namespace=CATEGORY, categories=categories, excluded=hidden)
        if _is_disambiguation(title, source):
            return page._replace(excluded=True)
        return page._replace(text=text, categories=categories)


def _text(element: Any) -> str:
    return "" if element is None else element.text or ""


def _redirect_target(flag: Any, source: str, namespace: int) -> str | None:
    if flag is not None and flag.get("title"):
        return flag.get("title")
    link = REDIRECT.match(source) if flag is None else LINK_TARGET.search(source)
    if link is None and namespace == CATEGORY:
        link = CATEGORY_REDIRECT.search(source)
    return unquote(link[1]) if link else None


def _is_disambiguation(title: str, source: str) -> bool:
    if title.endswith("(disambiguation)") or "__DISAMBIG__" in source:
        return True
    return any(not NOT_DISAMBIGUATION.search(found) for found in DISAMBIGUATION.findall(source))


def _parse(data: bytes, path: Path, first_line: int) -> Any:
    """libxml2's own limits hold: 256 levels of nesting, and 10 MB in one text."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, collect_ids=False)
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        problem = (
            f"not well-formed XML ({error.msg.split(',')[0].strip()}); download the dump again"
        )
        raise InputError.at(path, first_line + error.lineno - 1, problem) from None


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with open_input(path) as file:
        if path.suffix != ".bz2":
            yield file
            return
        import indexed_bzip2  # several times faster than bz2, and parallel

        file.read(1)  # bz2 gives the clearer error for a file of another kind
        try:
            with indexed_bzip2.open(str(path), thread_count()) as fast:
                yield fast
        except InputError:
            raise
        except (ValueError, RuntimeError) as error:
            raise EOFError("bad bz2 data") from error


def read_site(path: Path, language: str | None) -> Site:
    with open_input(path) as file:
        start = file.read(1 << 16)
    header = start.partition(PAGE_START)[0].partition(DUMP_END)[0]
    check_utf8(header[:2] if len(header) == len(start) else header, path)
    if b"<mediawiki" not in header:
        raise InputError(
            f"{path}: not a MediaWiki XML dump; give a pages-articles dump, JSON Lines, "
            "wikiextractor's output or a folder of text files"
        )
    root = _parse(header + DUMP_END, path, 1)
    names = [(e.text or "", e.get("key", "")) for e in root.iterfind(".//{*}namespace")]
    return Site.of(
        language or root.get(XML_LANGUAGE, "en"),
        {name: int(key) for name, key in names if re.fullmatch(r"-?\d{1,9}", key)},
        root.findtext(".//{*}case") != "case-sensitive",
    )


def xml_chunks(path: Path, site: Site) -> Iterator[tuple[XmlChunk, int]]:
    """Each chunk, with roughly how many bytes of the file itself have been read by then."""
    with _opened(path) as file:
        header, start, rest = file.read(1 << 16).partition(PAGE_START)
        line, pending = 1 + header.count(b"\n"), start + rest if start else header
        while True:
            block = file.read(CHUNK_BYTES)
            pending += block
            cut = pending.rfind(PAGE_END) + len(PAGE_END)
            if cut >= len(PAGE_END):
                chunk, pending = XmlChunk(path, line, site, pending[:cut]), pending[cut:]
                line += chunk.data.count(b"\n")
                yield chunk, file.tell_compressed() // 8 if path.suffix == ".bz2" else file.tell()  # type: ignore[attr-defined]
            elif len(pending) > MAX_PAGE_BYTES:
                problem = f"a page of over {MAX_PAGE_BYTES >> 20} MB; use a dump without history"
                raise InputError.at(path, line, problem)
            if not block:
                break
    if DUMP_END not in pending or PAGE_START in pending:
        raise InputError.at(path, line, "the dump is cut off here; download it again")
