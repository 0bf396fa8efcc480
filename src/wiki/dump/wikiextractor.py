"""wikiextractor's output: articles between <doc> and </doc>, in files such as AA/wiki_00."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from rescoring.errors import InputError
from wiki.dump.pages import Page, parse_page_id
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
    """Return whether wikiextractor would give a file this name."""
    return bool(FILE_NAME.fullmatch(path.name) and FOLDER_NAME.fullmatch(path.parent.name))


def unescape_text(text: str) -> str:
    """Return text without the escapes that wikiextractor writes, and the tags of its --links."""
    return LINK_TAG.sub("", html.unescape(text))


def parse_docs(data: bytes, path: Path, first_line: int, site: Site) -> Iterator[Page]:
    """Parse some whole <doc> elements.

    Args:
        data: The elements.
        path: The file that holds them, for messages.
        first_line: The number of the line in that file on which `data` starts.
        site: The rules by which titles are normalised.

    Yields:
        The articles.
    """
    text = data.decode()
    position = 0
    while doc := DOC.match(text, position):
        attributes, content = doc.groups()
        title_match = TITLE.search(attributes)
        if title_match is None:
            break
        position = doc.end()
        title = site.normalise_plain_title(title_match[1])
        heading, _, body = content.partition("\n")
        if site.normalise_plain_title(heading) != title:  # the first line usually repeats it
            body = content
        id_match = ID.search(attributes)
        page_id = parse_page_id(id_match[1]) if id_match else 0
        yield Page(title, unescape_text(body).strip(), id=page_id)
    if rest := text[position:].lstrip():
        line = first_line + text.count("\n", 0, len(text) - len(rest))
        problem = 'expected <doc title="...">, text and </doc>; run wikiextractor again'
        raise InputError.at(path, line, problem)
