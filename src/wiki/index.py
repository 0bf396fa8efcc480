"""A finished index. Opening one reads only its manifest; each part loads when it is used."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from rescoring.errors import InputError
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import DamagedFileError, FolderKind, StoredFolder, kind_of
from wiki.settings import REBUILD, SPACES, Labelling, Retrieval

if TYPE_CHECKING:
    from rescoring.text.tokens import Tokens
    from wiki.categories.graph import CategoryGraph
    from wiki.categories.labels import WordLabels
    from wiki.topics.retriever import Retriever

PARTS = {
    name: FolderKind(f"wikirescore index part: {contents}", 1, REBUILD)
    for name, contents in {
        **{name: name for name in ("pages", "categories", "terms")},
        **dict.fromkeys(SPACES, "article vectors"),
    }.items()
}
INDEX = FolderKind("wikirescore index", 1, "build-wikicat", files=(), parts=PARTS)


class Source(msgspec.Struct, frozen=True):
    """An input. It is read for its checksum only if its name or its date has changed."""

    name: str
    size: int
    modified: int
    sha256: str | None = None


class IndexSettings(msgspec.Struct, frozen=True):
    language: str
    dumps: list[Source]
    sql: list[Source]
    labelling: Labelling


def old_settings(path: AnyPath) -> IndexSettings | None:
    """Those of the index that is there, if one is and its manifest is sound."""
    try:
        return Index(path).settings if kind_of(path) == INDEX.name else None
    except DamagedFileError:
        return None


class Index:
    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path)
        self.settings = StoredFolder(path, INDEX).settings(IndexSettings)
        self.language = self.settings.language

    @property
    def spaces(self) -> list[str]:
        return [name for name in SPACES if (self.path / name).is_dir()]

    @property
    def default_space(self) -> str | None:
        return "lsa" if "lsa" in self.spaces else next(iter(self.spaces), None)

    @cached_property
    def graph(self) -> "CategoryGraph":
        from wiki.categories.graph import CategoryGraph

        return CategoryGraph(self.path / "categories", self.language, self.settings.labelling)

    def word_labels(self, words: Sequence[str]) -> "WordLabels":
        """Labels for all words, at the threshold that suits these ones."""
        return self.graph.word_labels(self.graph.min_pages(words))

    def retriever(self, settings: Retrieval, device: str = "auto") -> "Retriever":
        from wiki.topics.retriever import Retriever
        from wiki.topics.spaces import SPACE_TYPES
        from wiki.topics.terms import Terms

        names = dict.fromkeys([settings.rank, settings.vectors])
        for name in names:
            if name not in self.spaces:
                raise InputError(
                    f"{self.path}: has no {name} vectors; add them with "
                    f"build-wikicat {self.path} --topics {name}"
                )
        terms = Terms(self.path / "terms", self.language)
        spaces = {name: SPACE_TYPES[name](self.path / name, terms) for name in names}
        return Retriever(spaces[settings.rank], spaces[settings.vectors], settings, device)

    def sentences(self) -> Iterator["Tokens"]:
        from wiki.articles import Pages

        return Pages(self.path / "pages").sentences()
