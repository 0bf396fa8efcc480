"""Recognising redirects, disambiguation pages and hidden categories by their wikitext."""

import re
from typing import Any
from urllib.parse import unquote

from wiki.markup.site import CATEGORY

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


def find_redirect_target(redirect_element: Any, source: str, namespace: int) -> str | None:
    """Find the page that a page redirects to.

    Args:
        redirect_element: The page's <redirect> element, or None. Older dumps leave it empty.
        source: The page's wikitext.
        namespace: The page's namespace. A category may also be redirected by a template.

    Returns:
        The target's full title, not yet normalised, or None if the page is no redirect.
    """
    if redirect_element is None:
        link = REDIRECT.match(source)
    elif title := redirect_element.get("title"):
        return title
    else:
        link = LINK_TARGET.search(source)
    if link is None and namespace == CATEGORY:
        link = CATEGORY_REDIRECT.search(source)
    return unquote(link[1]) if link else None


def is_hidden_category(source: str) -> bool:
    """Return whether a category page's wikitext has a switch or template that hides it."""
    return bool(HIDDEN.search(source))


def is_disambiguation(title: str, source: str) -> bool:
    """Return whether an article's title or its wikitext marks it as a disambiguation page."""
    if title.endswith("(disambiguation)") or "__DISAMBIG__" in source:
        return True
    templates = DISAMBIGUATION.findall(source)
    return any(not NOT_DISAMBIGUATION.search(template) for template in templates)
