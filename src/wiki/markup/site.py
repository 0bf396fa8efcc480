"""One wiki's naming rules."""

import html
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache

from wiki.editions import base_code, canonical_language, capitalise

# MediaWiki's namespace numbers.
ARTICLE = 0
FILE = 6
CATEGORY = 14

DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")


def known_prefixes(language: str) -> dict[str, int]:
    """Return the file and category prefixes that a header leaves out, with their namespaces.

    These are the aliases of the edition in `language`, and every edition's main names, because
    files that were put together by hand carry another wiki's header.
    """
    from mwconstants.constants.c_namespaces import NAMESPACE_ALIASES

    numbers = {"File": FILE, "Image": FILE, "Category": CATEGORY}
    prefixes = dict(numbers)
    for edition, namespaces in NAMESPACE_ALIASES.items():
        is_same_language = canonical_language(edition) == canonical_language(language)
        for name, entry in namespaces.items():
            if number := numbers.get(entry.get("canonical", name)):
                aliases = entry.get("aliases", []) if is_same_language else []
                prefixes.update(dict.fromkeys([name, *aliases], number))
    return prefixes


@lru_cache(1 << 12)  # a few prefixes make up most links
def _fold_prefix(prefix: str) -> str:
    return " ".join(prefix.replace("_", " ").lower().split())


@dataclass(frozen=True)
class Site:
    """The rules by which one wiki names its pages.

    Attributes:
        language: The wiki's language code, without a region or script.
        namespaces: Each namespace prefix, with its namespace's number.
        capitalised: Whether the wiki capitalises the first letter of every title.
    """

    language: str
    namespaces: tuple[tuple[str, int], ...]
    capitalised: bool

    @classmethod
    def of(cls, language: str, header: dict[str, int], capitalised: bool = True) -> "Site":
        """Make the rules for a wiki.

        Args:
            language: The wiki's language code, or its edition's name.
            header: The namespace prefixes and numbers in the dump's header. The known file and
                category prefixes are added to them.
            capitalised: Whether the wiki capitalises the first letter of every title.

        Returns:
            The site.
        """
        language = base_code(language)
        namespaces = known_prefixes(language) | header
        return cls(language, tuple(namespaces.items()), capitalised)

    @cached_property
    def _prefixes(self) -> dict[str, int]:
        return {_fold_prefix(name): number for name, number in self.namespaces if name}

    def namespace(self, prefix: str) -> int:
        """Return a prefix's namespace number. An unknown prefix is part of an article's title."""
        return self._prefixes.get(_fold_prefix(prefix), ARTICLE)

    def normalise_title(self, text: str) -> str:
        """Return a link's target as MediaWiki normalises it. `text` has no namespace prefix."""
        return self._normalise(html.unescape(text).partition("#")[0])

    def normalise_plain_title(self, text: str) -> str:
        """Return the normal form of a title from another encyclopedia, where '#' is no anchor."""
        return self._normalise(html.unescape(text))

    def _normalise(self, text: str) -> str:
        if not text.isascii():
            text = DIRECTION_MARKS.sub("", unicodedata.normalize("NFC", text))
        text = " ".join(text.replace("_", " ").split())
        return capitalise(text, self.language) if self.capitalised else text

    def split_title(self, full_title: str) -> tuple[int, str]:
        """Return a full title's namespace number, and its normalised title in that namespace."""
        full_title = full_title.strip().removeprefix(":")
        prefix, colon, rest = full_title.partition(":")
        namespace = self.namespace(prefix) if colon else ARTICLE
        title = full_title if namespace == ARTICLE else rest
        return namespace, self.normalise_title(title)
