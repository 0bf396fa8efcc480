"""Wikitext to plain text and categories, in time linear in the page.

mwparserfromhell is slow on whole pages and can stall on unclosed markup. So block elements and
plain links go first, by scans that never look back, and it parses the lines that still hold
brackets: nested links, prefixed links and external links.
"""

import html
import re

from mwparserfromhell.parser import CTokenizer, tokens

from wiki.markup.captions import without_captions
from wiki.markup.site import CATEGORY, Site
from wiki.markup.tables import TEMPLATE_MARK, without_tables

LITERAL_TAGS = ("nowiki", "pre")
DROPPED_TAGS = (
    *("ref", "references", "math", "chem", "ce", "gallery", "imagemap", "timeline", "score"),
    *("syntaxhighlight", "source", "includeonly", "graph", "mapframe", "hiero"),
    *("templatedata", "inputbox", "categorytree"),
)
OPAQUE_START = re.compile(rf"<(?:!--|((?i:{'|'.join(LITERAL_TAGS + DROPPED_TAGS)}))\b[^<>]*+>)")
OPAQUE_ENDS = {tag: re.compile(rf"</(?i:{tag})\s*>") for tag in LITERAL_TAGS + DROPPED_TAGS}
OPAQUE_ENDS["!--"] = re.compile(r"-->")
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
BRACKETS = re.compile(r"[\[\]]+")
MAX_BRACKETS_IN_LINE = 40
HIDDEN_AMPERSAND = "\x01"  # XML cannot hold this character


def without_opaque(text: str) -> str:
    """Drop comments, references and the like, and disarm the markup inside <nowiki>."""
    pieces, position, unclosed = [], 0, set()
    while start := OPAQUE_START.search(text, position):
        pieces.append(text[position : start.start()])
        position, tag = start.end(), (start[1] or "!--").casefold()
        if start[0].endswith("/>") or tag in unclosed or tag not in OPAQUE_ENDS:
            continue
        if end := OPAQUE_ENDS[tag].search(text, position):
            if tag in LITERAL_TAGS:
                pieces.append(text[position : end.start()].translate(AS_ENTITIES))
            position = end.end()
        elif tag == "!--":  # MediaWiki hides the rest of the page
            position = len(text)
        else:
            unclosed.add(tag)
    return "".join([*pieces, text[position:]])


def text_and_categories(source: str, site: Site) -> tuple[str, list[str]]:
    """Takes wikitext that has been through without_opaque."""
    categories: list[str] = []

    def take_category(link: re.Match[str]) -> str:
        if site.namespace(link[1]) == CATEGORY:
            name = site.title(link[2].partition("|")[0])
            if name and not ILLEGAL_IN_TITLE.search(name):
                categories.append(name)
            return ""
        return "" if "|" not in link[2] and LANGUAGE_PREFIX.fullmatch(link[1]) else link[0]

    text = "\n" + PREFIXED_LINK.sub(take_category, source)
    if "!" in text:
        text = TABLE_TEMPLATE.sub(lambda template: template[1].translate(AS_TABLE_MARKS), text)
    text = without_captions(_without_templates(text), site)
    text = without_tables(text).replace(TEMPLATE_MARK, "")
    if "-{" in text:
        text = VARIANTS.sub(_first_variant, text)
    if "<" in text:
        text = TAG.sub("", BREAK_TAG.sub(" ", text))
    if "_" in text:
        text = SWITCH.sub("", text)
    text = "".join(PLAIN_LINK.split(QUOTES.sub("", text)))
    # List marks go before the tokenizer sees them: it would spell them "li" and "dd".
    lines = [line.lstrip("*#:;=-") for line in text.split("\n") if line]
    lines = [_without_links(line, site) if "[" in line else line for line in lines]
    lines = [line.rstrip().rstrip("=").strip() for line in lines]
    return html.unescape("\n".join(filter(None, lines))), list(dict.fromkeys(categories))


def _without_templates(text: str) -> str:
    """Put TEMPLATE_MARK for what lies between matching double braces. Unmatched ones go alone."""
    pieces: list[str] = []
    opened: list[int] = []
    for part in text.split("{{"):
        if pieces:
            opened.append(len(pieces))
        head, *tails = part.split("}}")
        pieces.append(head)
        for tail in tails:
            if opened:
                pieces[opened.pop() :] = [TEMPLATE_MARK]
            pieces.append(tail)
    return "".join(pieces)


def _first_variant(markup: re.Match[str]) -> str:
    """-{zh-hans:州; zh-hant:邦}- shows one variant; -{H|...}- only sets a rule."""
    flags, _, body = markup[1].rpartition("|")
    if flags.strip() in ("H", "T"):
        return ""
    return body.split(";")[0].partition(":")[2] if body.lstrip().startswith("zh") else body


def _without_links(line: str, site: Site) -> str:
    if line.count("[") > MAX_BRACKETS_IN_LINE:
        return BRACKETS.sub(" ", line)
    # Each open link is a list of its target and, after a separator, its label.
    links: list[list[str]] = [[""]]
    for token in CTokenizer().tokenize(_disarmed(line), 0, True):
        kind = type(token)
        if kind is tokens.Text:
            links[-1][-1] += token["text"]
        elif kind is tokens.WikilinkOpen or kind is tokens.ExternalLinkOpen:
            links.append([""])
        elif kind is tokens.WikilinkSeparator or kind is tokens.ExternalLinkSeparator:
            links[-1].append("")
        elif kind is tokens.ExternalLinkClose:
            label = links.pop()[1:]
            links[-1][-1] += "".join(label)
        elif kind is tokens.WikilinkClose:
            parts = links.pop()
            prefix, colon, _ = parts[0].partition(":")
            if not (colon and site.namespace(prefix) == CATEGORY):
                links[-1][-1] += parts[-1].removeprefix(":")
    return links[0][0].replace(HIDDEN_AMPERSAND, "&")


def _disarmed(line: str) -> str:
    """Leave the tokenizer nothing to parse but links."""
    return line.replace("<", "&lt;").replace("{", "&#123;").replace("&", HIDDEN_AMPERSAND)
