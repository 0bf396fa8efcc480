"""Wikitext to plain text and categories, in time linear in the page.

mwparserfromhell is slow on whole pages and can stall on unclosed markup. So block elements and
plain links go first, by scans that never look back, and it parses the lines that still hold
brackets: nested links, prefixed links and external links.
"""

import html
import re

from wiki.markup.captions import strip_file_links
from wiki.markup.links import strip_links
from wiki.markup.site import CATEGORY, Site
from wiki.markup.tables import TEMPLATE_MARK, strip_tables

LITERAL_TAGS = ("nowiki", "pre")
DROPPED_TAGS = (
    "ref", "references", "math", "chem", "ce", "gallery", "imagemap", "timeline", "score",
    "syntaxhighlight", "source", "includeonly", "graph", "mapframe", "hiero", "templatedata",
    "inputbox", "categorytree",
)  # fmt: skip
# An opaque element is a comment, or a tag whose content is not read as the page's wikitext.
COMMENT = "!--"
OPAQUE_START = re.compile(rf"<(?:!--|((?i:{'|'.join(LITERAL_TAGS + DROPPED_TAGS)}))\b[^<>]*+>)")
OPAQUE_ENDS = {tag: re.compile(rf"</(?i:{tag})\s*>") for tag in LITERAL_TAGS + DROPPED_TAGS}
OPAQUE_ENDS[COMMENT] = re.compile(r"-->")
AS_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "[]{}<>'|_=*#:"}

# Templates that only spell a table's marks, for use inside other templates.
TABLE_TEMPLATE = re.compile(r"\{\{(![!)-]?|\(!)\}\}")
AS_TABLE_MARKS = str.maketrans("!()", "|{}")
PREFIXED_LINK = re.compile(
    r"\[\[([^\[\]|:\n]{1,40}+):((?:[^\[\]\n]++|\[(?!\[)|\](?!\](?!\])))*+)\]\]"
)
PLAIN_LINK = re.compile(r"\[\[(?:[^\[\]|:\n]*+\||(?=[^\[\]|:\n]*+\]))([^\[\]]*+)\]\]")
LANGUAGE_PREFIX = re.compile(r"[a-z]{2,3}(?:-[a-z-]+)?|simple")
ILLEGAL_IN_TITLE = re.compile(r"[<>{}]")
BREAK_TAG = re.compile(r"<(?i:/?(?:br|hr|p|div|li|blockquote))\b[^<>]*+>")
TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*+(?:[\s/][^<>]*+)?>")
QUOTES = re.compile(r"''+")
SWITCH = re.compile(r"__[^\W\da-z]{2,40}?__")
VARIANTS = re.compile(r"-\{([^{}]*+)\}-")


def without_opaque(text: str) -> str:
    """Return wikitext without comments, references and the like, and with <nowiki> text escaped."""
    pieces = []
    position = 0
    unclosed_tags = set()  # searching for their end again would take quadratic time
    while start := OPAQUE_START.search(text, position):
        pieces.append(text[position : start.start()])
        position = start.end()
        tag = (start[1] or COMMENT).casefold()
        if start[0].endswith("/>") or tag in unclosed_tags or tag not in OPAQUE_ENDS:
            continue
        if end := OPAQUE_ENDS[tag].search(text, position):
            if tag in LITERAL_TAGS:
                pieces.append(text[position : end.start()].translate(AS_ENTITIES))
            position = end.end()
        elif tag == COMMENT:  # MediaWiki hides the rest of the page
            position = len(text)
        else:
            unclosed_tags.add(tag)
    return "".join([*pieces, text[position:]])


def text_and_categories(source: str, site: Site) -> tuple[str, list[str]]:
    """Clean one page.

    Args:
        source: Wikitext that has been through `without_opaque`.
        site: The naming rules of the page's wiki.

    Returns:
        The page's plain text, and its distinct categories in the order of their links.
    """
    text, categories = _extract_categories(source, site)
    text = _strip_blocks(text, site)
    text = _strip_inline_markup(text)
    # List marks go before the tokenizer sees them: it would spell them "li" and "dd".
    lines = [line.lstrip("*#:;=-") for line in text.split("\n") if line]
    lines = [strip_links(line, site) if "[" in line else line for line in lines]
    lines = [line.rstrip().rstrip("=").strip() for line in lines]
    return html.unescape("\n".join(filter(None, lines))), categories


def _extract_categories(source: str, site: Site) -> tuple[str, list[str]]:
    """Return the text without its category and interlanguage links, and the categories."""
    categories: list[str] = []

    def replace_link(link: re.Match[str]) -> str:
        prefix, rest = link.groups()
        if site.namespace(prefix) == CATEGORY:
            name = site.normalise_title(rest.partition("|")[0])
            if name and not ILLEGAL_IN_TITLE.search(name):
                categories.append(name)
            return ""
        is_interlanguage = "|" not in rest and LANGUAGE_PREFIX.fullmatch(prefix)
        return "" if is_interlanguage else link[0]

    text = PREFIXED_LINK.sub(replace_link, source)
    return text, list(dict.fromkeys(categories))


def _strip_blocks(text: str, site: Site) -> str:
    """Drop templates, file links and tables."""
    text = "\n" + text  # a table may start on the first line
    if "!" in text:
        text = TABLE_TEMPLATE.sub(lambda template: template[1].translate(AS_TABLE_MARKS), text)
    text = _mark_templates(text)
    text = strip_file_links(text, site)
    text = strip_tables(text)
    return text.replace(TEMPLATE_MARK, "")


def _strip_inline_markup(text: str) -> str:
    """Drop script variants, HTML tags, behaviour switches, emphasis and plain links' markup."""
    if "-{" in text:
        text = VARIANTS.sub(_first_variant, text)
    if "<" in text:
        text = BREAK_TAG.sub(" ", text)
        text = TAG.sub("", text)
    if "_" in text:
        text = SWITCH.sub("", text)
    text = QUOTES.sub("", text)
    return "".join(PLAIN_LINK.split(text))  # the split keeps each link's label


def _mark_templates(text: str) -> str:
    """Put TEMPLATE_MARK for what lies between matching double braces. Unmatched ones go alone."""
    pieces: list[str] = []
    open_templates: list[int] = []  # the index of the first piece in each
    for part in text.split("{{"):
        if pieces:
            open_templates.append(len(pieces))
        head, *tails = part.split("}}")
        pieces.append(head)
        for tail in tails:
            if open_templates:
                start = open_templates.pop()
                pieces[start:] = [TEMPLATE_MARK]
            pieces.append(tail)
    return "".join(pieces)


def _first_variant(markup: re.Match[str]) -> str:
    """-{zh-hans:州; zh-hant:邦}- shows one variant; -{H|...}- only sets a rule."""
    flags, _, body = markup[1].rpartition("|")
    if flags.strip() in ("H", "T"):
        return ""
    if not body.lstrip().startswith("zh"):
        return body
    variant = body.split(";")[0]
    return variant.partition(":")[2]
