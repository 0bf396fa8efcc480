"""One wiki's naming rules."""

import html
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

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
        for name, entry in namespaces.items():
            if number := numbers.get(entry.get("canonical", name)):
                aliases = entry.get("aliases", []) if edition == language else []
                prefixes.update(dict.fromkeys([name, *aliases], number))
    return prefixes


def _fold(prefix: str) -> str:
    return " ".join(prefix.replace("_", " ").lower().split())


@dataclass(frozen=True)
class Site:
    language: str
    namespaces: tuple[tuple[str, int], ...]
    capitalised: bool

    @classmethod
    def of(cls, language: str, header: dict[str, int], capitalised: bool = True) -> "Site":
        language = re.split("[-_]", language.lower())[0]
        return cls(language, tuple((known_prefixes(language) | header).items()), capitalised)

    @cached_property
    def _prefixes(self) -> dict[str, int]:
        return {_fold(name): number for name, number in self.namespaces if name}

    def namespace(self, prefix: str) -> int:
        """An unknown prefix is part of an article's title."""
        return self._prefixes.get(_fold(prefix), ARTICLE)

    def title(self, text: str) -> str:
        """A title without a namespace, as MediaWiki normalises it."""
        text = html.unescape(text)
        if not text.isascii():
            text = DIRECTION_MARKS.sub("", unicodedata.normalize("NFC", text))
        text = " ".join(text.partition("#")[0].replace("_", " ").split())
        first = text[:1].upper()
        return first + text[1:] if self.capitalised and len(first) == 1 else text

    def split(self, full_title: str) -> tuple[int, str]:
        prefix, colon, rest = full_title.strip().removeprefix(":").partition(":")
        namespace = self.namespace(prefix) if colon else ARTICLE
        return namespace, self.title(prefix + colon + rest if namespace == ARTICLE else rest)
