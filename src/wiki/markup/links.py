"""Replacing nested, prefixed and external links by their labels, with mwparserfromhell.

This is the only use of that library's tokenizer, which is not part of its documented interface.
Its parser would also build a tree of nodes, which is slower.
"""

import re
from typing import Any

from mwparserfromhell.parser import CTokenizer, tokens

from wiki.markup.site import CATEGORY, Site

BRACKETS = re.compile(r"[\[\]]+")
MAX_BRACKETS_IN_LINE = 40
HIDDEN_AMPERSAND = "\x01"  # XML cannot hold this character


def strip_links(line: str, site: Site) -> str:
    """Return a line with each link replaced by the text that it shows.

    Category links, which `site` recognises, show none. A line with very many brackets could stall
    the tokenizer, and only loses them.
    """
    if line.count("[") > MAX_BRACKETS_IN_LINE:
        return BRACKETS.sub(" ", line)
    # Each open link is a list of its target and, after a separator, its label.
    # The first entry collects the line itself.
    open_links: list[list[str]] = [[""]]
    for token in _tokenize(line):
        kind = type(token)
        if kind is tokens.Text:
            open_links[-1][-1] += token["text"]
        elif kind is tokens.WikilinkOpen or kind is tokens.ExternalLinkOpen:
            open_links.append([""])
        elif kind is tokens.WikilinkSeparator or kind is tokens.ExternalLinkSeparator:
            open_links[-1].append("")
        elif kind is tokens.ExternalLinkClose:
            label = open_links.pop()[1:]
            open_links[-1][-1] += "".join(label)
        elif kind is tokens.WikilinkClose:
            parts = open_links.pop()
            prefix, colon, _ = parts[0].partition(":")
            is_category = colon and site.namespace(prefix) == CATEGORY
            if not is_category:
                open_links[-1][-1] += parts[-1].removeprefix(":")
    return open_links[0][0].replace(HIDDEN_AMPERSAND, "&")


def _tokenize(line: str) -> list[Any]:
    # Leave the tokenizer nothing to parse but links.
    escaped = line.replace("<", "&lt;").replace("{", "&#123;").replace("&", HIDDEN_AMPERSAND)
    if CTokenizer is None:  # the library was installed without its C extension
        from mwparserfromhell.parser.tokenizer import Tokenizer

        return Tokenizer().tokenize(escaped, context=0, skip_style_tags=True)
    return CTokenizer().tokenize(escaped, 0, True)  # the same arguments; it takes no keywords
