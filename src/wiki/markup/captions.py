"""Dropping file links, whose captions may span lines and hold other links."""

import re

from wiki.markup.site import ARTICLE, FILE, Site

LINK_START = re.compile(r"\[\[([^\[\]|:\n]{1,40}+):([^\[\]|\n]*+)")
IMAGE_NAME = re.compile(r"[^:]*\.(?i:jpe?g|png|svg|gif|tiff?|webp)\s*")

# A heading ends the search, so that a link left open cannot take later sections with it.
TEXT = r"[^\[\]\n]++|\n(?!==)|\[[^\[\]\n]*+\](?=\]\]|[^\]])|\[(?!\[)|\](?!\])"
INNERMOST_LINK = rf"\[\[(?:{TEXT})*+\]\]"
INNER_LINK = rf"\[\[(?:{TEXT}|{INNERMOST_LINK})*+\]\]"
# A link that is never closed loses the rest of its line.
CAPTION = re.compile(rf"(?:{TEXT}|{INNER_LINK})*+\]\]|.*")


def strip_file_links(text: str, site: Site) -> str:
    """Return `text` without the links that embed a file, their options and their captions.

    `site` says which prefixes name the file namespace.
    """
    pieces = []
    position = 0
    for link in LINK_START.finditer(text):
        prefix, name = link.groups()
        if link.start() < position or not _embeds_file(prefix, name, site):
            continue
        caption = CAPTION.match(text, link.end())
        assert caption  # the pattern matches the empty string
        pieces.append(text[position : link.start()])
        position = caption.end()
    return "".join([*pieces, text[position:]])


def _embeds_file(prefix: str, name: str, site: Site) -> bool:
    namespace = site.namespace(prefix)
    if namespace == ARTICLE and prefix.lower() != "media":
        # An image's name also gives away an alias that no list of namespaces has.
        return bool(IMAGE_NAME.fullmatch(name))
    return namespace == FILE
