"""wikiextractor's output: articles between <doc> and </doc>, in files such as AA/wiki_00."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from rescoring.errors import InputError
from wiki.dump.pages import Page, page_id
from wiki.markup.site import Site

DOC_START = b"<doc "
DOC_END = b"</doc>"
DOC = re.compile(r"\s*+<doc (.*)>\r?\n((?:(?!<doc |</doc>).*+\n)*+)</doc>")
ID = re.compile(r'\bid="(\d+)"')
TITLE = re.compile(r'\btitle="(.*?)"(?: \w+="|\s*$)')
LINK_TAG = re.compile(r'<a href="[^"<>]*+">|</a>')
FILE_NAME = re.compile(r"wiki_\d{2,}(?:\.bz2)?")
FOLDER_NAME = re.compile(r"[A-Z]{2}")


def is_output_file(path: Path) -> bool:
    """Whether wikiextractor would give a file this name."""
    return bool(FILE_NAME.fullmatch(path.name) and FOLDER_NAME.fullmatch(path.parent.name))


def plain_text(text: str) -> str:
    """Without the escapes that it writes by default, and the tags of its --links."""
    return LINK_TAG.sub("", html.unescape(text))


def doc_pages(data: bytes, path: Path, first_line: int, site: Site) -> Iterator[Page]:
    """The articles in some whole <doc> elements."""
    text = data.decode()
    position = 0
    while (doc := DOC.match(text, position)) and (title := TITLE.search(doc[1])):
        position = doc.end()
        name = site.name(title[1])
        heading, _, body = doc[2].partition("\n")
        body = body if site.name(heading) == name else doc[2]
        number = ID.search(doc[1])
        yield Page(name, plain_text(body).strip(), id=page_id(number[1]) if number else 0)
    if rest := text[position:].lstrip():
        line = first_line + text.count("\n", 0, len(text) - len(rest))
        problem = 'expected <doc title="...">, text and </doc>; run wikiextractor again'
        raise InputError.at(path, line, problem)
