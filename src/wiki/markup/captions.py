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


def without_captions(text: str, site: Site) -> str:
    """Drop each link that embeds a file, with its options and caption."""
    pieces = []
    position = 0
    for start in LINK_START.finditer(text):
        if start.start() < position or not _embeds_file(start[1], start[2], site):
            continue
        caption = CAPTION.match(text, start.end())
        assert caption  # the pattern matches the empty string
        pieces.append(text[position : start.start()])
        position = caption.end()
    return "".join([*pieces, text[position:]])


def _embeds_file(prefix: str, name: str, site: Site) -> bool:
    """An image's name also gives away an alias that no list of namespaces has."""
    namespace = site.namespace(prefix)
    if namespace == ARTICLE and prefix.lower() != "media":
        return bool(IMAGE_NAME.fullmatch(name))
    return namespace == FILE
