"""MediaWiki's XML export format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from lxml import etree

from rescoring.errors import InputError
from rescoring.runtime.threads import thread_count
from rescoring.storage.files import check_utf8, open_input
from wiki.dump.pages import Page, parse_page_id
from wiki.markup.page_kinds import find_redirect_target, is_disambiguation, is_hidden_category
from wiki.markup.site import ARTICLE, CATEGORY, Site
from wiki.markup.wikitext import text_and_categories, without_opaque

CHUNK_BYTES = 1 << 22
HEADER_BYTES = 1 << 16
MAX_PAGE_BYTES = 1 << 28
XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
LINK = re.compile(r"\[\[([^\[\]:#\n]{1,120}+)\]\]")  # to an article, and not to a part of one
PAGE_START = b"<page>"
PAGE_END = b"</page>"
DUMP_END = b"</mediawiki>"


@dataclass(frozen=True)
class XmlChunk:
    """Some whole <page> elements, to be parsed in a worker.

    Attributes:
        path: The dump, for messages.
        first_line: The number of the dump's line on which `data` starts.
        site: The wiki's naming rules.
        data: The elements.
    """

    path: Path
    first_line: int
    site: Site
    data: bytes

    def pages(self) -> Iterator[Page]:
        """Yield the chunk's articles and category pages, cleaned. Other namespaces are skipped."""
        root = _parse_xml(b"<pages>" + self.data + b"</pages>", self.path, self.first_line)
        for element in root:
            if element.tag == "page" and (page := _element_to_page(element, self.site)):
                yield page


def _element_to_page(element: Any, site: Site) -> Page | None:
    children = {child.tag: child for child in element}  # of several revisions, the last
    full_title = _element_text(children.get("title")).strip()
    namespace_number = _element_text(children.get("ns")).strip()
    if namespace_number == str(ARTICLE):
        namespace = ARTICLE
        title = site.normalise_title(full_title)
    elif namespace_number == str(CATEGORY):
        namespace = CATEGORY
        title = site.normalise_title(full_title.split(":", 1)[-1])
    elif not namespace_number:  # exports before version 0.6
        namespace, title = site.split_title(full_title)
    else:
        return None
    if namespace not in (ARTICLE, CATEGORY):
        return None

    page_id = parse_page_id(_element_text(children.get("id")).strip())
    source = without_opaque(_revision_text(children.get("revision", ())))
    target = find_redirect_target(children.get("redirect"), source, namespace)
    if target is not None:
        target_namespace, target_title = site.split_title(target)
        if target_namespace not in (namespace, ARTICLE):
            target_title = ""
        return Page(title, id=page_id, namespace=namespace, redirect=target_title)

    text, categories = text_and_categories(source, site)
    if namespace == CATEGORY:
        hidden = is_hidden_category(source)
        return Page(title, categories=categories, id=page_id, namespace=CATEGORY, excluded=hidden)
    if is_disambiguation(title, source):
        return Page(title, id=page_id, excluded=True)
    return Page(title, text, categories, id=page_id, links="\n".join(LINK.findall(source)))


def _element_text(element: Any) -> str:
    if element is None:
        return ""
    return element.text or ""


def _revision_text(revision: Any) -> str:
    for child in revision:
        if child.tag == "text":
            return _element_text(child)
    return ""


def _parse_xml(data: bytes, path: Path, first_line: int) -> Any:
    """Parse XML within libxml2's limits: 256 levels of nesting, and 10 MB in one text."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, collect_ids=False)
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        reason = error.msg.split(",")[0].strip()
        problem = f"not well-formed XML ({reason}); download the dump again"
        raise InputError.at(path, first_line + error.lineno - 1, problem) from None


@contextmanager
def _open_dump(path: Path) -> Iterator[BinaryIO]:
    with open_input(path) as file:
        if path.suffix != ".bz2":
            yield file
            return
        import indexed_bzip2  # several times faster than bz2, and parallel

        file.read(1)  # bz2 gives the clearer error for a file of another kind
        try:
            with indexed_bzip2.open(str(path), thread_count()) as parallel_file:
                yield parallel_file
        except InputError:
            raise
        except (ValueError, RuntimeError) as error:
            raise EOFError("bad bz2 data") from error


def read_site(path: Path, language: str | None) -> Site:
    """Return the naming rules in the header of the dump `path`. `language` overrides its own."""
    with open_input(path) as file:
        start = file.read(HEADER_BYTES)
    header = start.partition(PAGE_START)[0].partition(DUMP_END)[0]
    # Where the header's end was not seen, the read may have cut a character in two.
    is_whole = len(header) < len(start)
    check_utf8(header if is_whole else header[:2], path)
    if b"<mediawiki" not in header:
        raise InputError(
            f"{path}: not a MediaWiki XML dump; give a pages-articles dump, JSON Lines, "
            "wikiextractor's output, a dictionary or a folder of text files"
        )
    root = _parse_xml(header + DUMP_END, path, first_line=1)
    namespaces = {}
    for element in root.iterfind(".//{*}namespace"):
        key = element.get("key", "")
        if re.fullmatch(r"-?\d{1,9}", key):
            namespaces[_element_text(element)] = int(key)
    return Site.of(
        language or root.get(XML_LANGUAGE, "en"),
        namespaces,
        capitalised=root.findtext(".//{*}case") != "case-sensitive",
    )


def xml_chunks(path: Path, site: Site) -> Iterator[tuple[XmlChunk, int]]:
    """Split the dump `path` into chunks that will be cleaned by the rules of `site`.

    Yields:
        Each chunk, with roughly how many bytes of the file itself have been read by then.
    """
    with _open_dump(path) as file:
        header, page_start, rest = file.read(HEADER_BYTES).partition(PAGE_START)
        line = 1 + header.count(b"\n")
        pending = page_start + rest if page_start else header
        while True:
            block = file.read(CHUNK_BYTES)
            pending += block
            last_page_end = pending.rfind(PAGE_END)
            if last_page_end >= 0:
                cut = last_page_end + len(PAGE_END)
                chunk = XmlChunk(path=path, first_line=line, site=site, data=pending[:cut])
                pending = pending[cut:]
                line += chunk.data.count(b"\n")
                yield chunk, _bytes_read(file, path)
            elif len(pending) > MAX_PAGE_BYTES:
                problem = f"a page of over {MAX_PAGE_BYTES >> 20} MB; use a dump without history"
                raise InputError.at(path, line, problem)
            if not block:
                break
    if DUMP_END not in pending or PAGE_START in pending:
        raise InputError.at(path, line, "the dump is cut off here; download it again")


def _bytes_read(file: Any, path: Path) -> int:
    if path.suffix == ".bz2":
        return file.tell_compressed() // 8  # indexed_bzip2 counts bits
    return file.tell()
