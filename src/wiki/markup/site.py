"""One wiki's naming rules."""

import html
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache

from wiki.editions import base_code, capitalise, language_of

ARTICLE, FILE, CATEGORY = 0, 6, 14
DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")


def known_prefixes(language: str) -> dict[str, int]:
    """The file and category prefixes that a dump's header leaves out.

    These are the edition's aliases, and every edition's main names, because files that were put
    together by hand carry another wiki's header.
    """
    from mwconstants.constants.c_namespaces import NAMESPACE_ALIASES

    numbers = {"File": FILE, "Image": FILE, "Category": CATEGORY}
    prefixes = dict(numbers)
    for edition, namespaces in NAMESPACE_ALIASES.items():
        is_own = language_of(edition) == language_of(language)
        for name, entry in namespaces.items():
            if number := numbers.get(entry.get("canonical", name)):
                aliases = entry.get("aliases", []) if is_own else []
                prefixes.update(dict.fromkeys([name, *aliases], number))
    return prefixes


@lru_cache(1 << 12)  # a few prefixes make up most links
def _fold(prefix: str) -> str:
    return " ".join(prefix.replace("_", " ").lower().split())


@dataclass(frozen=True)
class Site:
    language: str
    namespaces: tuple[tuple[str, int], ...]
    capitalised: bool

    @classmethod
    def of(cls, language: str, header: dict[str, int], capitalised: bool = True) -> "Site":
        language = base_code(language)
        return cls(language, tuple((known_prefixes(language) | header).items()), capitalised)

    @cached_property
    def _prefixes(self) -> dict[str, int]:
        return {_fold(name): number for name, number in self.namespaces if name}

    def namespace(self, prefix: str) -> int:
        """An unknown prefix is part of an article's title."""
        return self._prefixes.get(_fold(prefix), ARTICLE)

    def title(self, text: str) -> str:
        """A link's target without a namespace, as MediaWiki normalises it."""
        return self._normalised(html.unescape(text).partition("#")[0])

    def name(self, text: str) -> str:
        """A title from another encyclopedia, where '#' is a character like any other."""
        return self._normalised(html.unescape(text))

    def _normalised(self, text: str) -> str:
        if not text.isascii():
            text = DIRECTION_MARKS.sub("", unicodedata.normalize("NFC", text))
        text = " ".join(text.replace("_", " ").split())
        return capitalise(text, self.language) if self.capitalised else text

    def split(self, full_title: str) -> tuple[int, str]:
        prefix, colon, rest = full_title.strip().removeprefix(":").partition(":")
        namespace = self.namespace(prefix) if colon else ARTICLE
        return namespace, self.title(prefix + colon + rest if namespace == ARTICLE else rest)
