"""A finished index. Opening one reads only its manifest; each part loads when it is used."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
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


def _part_kind(contents: str, format: int = 1) -> FolderKind:
    return FolderKind(f"wikirescore index part: {contents}", format, REBUILD)


# The kind of stored folder that each subfolder of an index is.
PARTS = {
    "pages": _part_kind("pages", format=2),
    "categories": _part_kind("categories", format=2),
    # Scoring reads only a little of these files.
    "ngrams": replace(_part_kind("n-grams"), max_checksum_bytes=1 << 23),
    "terms": _part_kind("terms"),
    **{space: _part_kind("article vectors") for space in SPACES},
}
INDEX = FolderKind("wikirescore index", 2, "build-wikicat", files=(), parts=PARTS)


class IndexSource(msgspec.Struct, frozen=True):
    """A dump or SQL table that an index was built from.

    A later build reads the input for its checksum only if its name, size or date has changed.

    Attributes:
        name: The name of the file or folder, without its path.
        size: Its size in bytes; for a folder, that of all its article files.
        modified: The time of its latest change, in nanoseconds.
        sha256: A checksum of its content.
    """

    name: str
    size: int
    modified: int
    sha256: str | None = None


class IndexSettings(msgspec.Struct, frozen=True):
    """What an index's manifest records about how it was built.

    Attributes:
        language: The code of the articles' language.
        dumps: The dumps that the pages came from.
        sql: The SQL tables that added to their categories.
        labelling: How a word's category label is chosen.
    """

    language: str
    dumps: list[IndexSource]
    sql: list[IndexSource]
    labelling: Labelling


def old_settings(path: AnyPath) -> IndexSettings | None:
    """Return the settings of the index at `path`, or None if no index with a sound manifest is."""
    if kind_of(path) != INDEX.name:
        return None
    try:
        return Index(path).settings
    except DamagedFileError:
        return None


class Index:
    """A Wikipedia index on disk: category labels, topic vectors, and the articles' n-grams.

    Make one with `build_index` or the `build-wikicat` command. Opening an index reads only its
    manifest. Each part is loaded and checked when it is first used.

    Args:
        path: The index's folder.

    Attributes:
        path: The index's folder.
        language: The code of the articles' language, such as "de".
        settings: The language, dumps, SQL tables and `Labelling` that it was built with.

    Raises:
        InputError: The folder is missing or is not an index, or its manifest is damaged.
    """

    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path)
        self.settings = StoredFolder(path, INDEX).settings(IndexSettings)
        self.language = self.settings.language

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def spaces(self) -> list[str]:
        """The names of the topic spaces that have been built, out of "tfidf", "lsa" and "lda"."""
        return [name for name in SPACES if (self.path / name).is_dir()]

    @property
    def default_space(self) -> str | None:
        """The topic space to use when none is named: "lsa", or else the first, or else None."""
        spaces = self.spaces
        if "lsa" in spaces:
            return "lsa"
        return spaces[0] if spaces else None

    def part(self, name: str) -> StoredFolder:
        """Open one of PARTS. If the index lacks it, the InputError says how to add it."""
        if not (self.path / name).exists():
            raise InputError(
                f"{self.path}: has no {name} part; add it with build-wikicat {self.path}, "
                "which needs no dump"
            )
        return StoredFolder(self.path / name, PARTS[name])

    @cached_property
    def graph(self) -> "CategoryGraph":
        """The category graph, which labels words and explains its labels. It is loaded once."""
        from wiki.categories.graph import CategoryGraph

        return CategoryGraph(self.path / "categories", self.language, self.settings.labelling)

    def word_labels(self, words: Sequence[str]) -> "WordLabels":
        """Make the table that maps words to category labels.

        Args:
            words: The vocabulary to fit the labels to. Unless the index's `Labelling` fixes
                `min_pages`, that threshold is the lowest at which these words get at most
                `max_classes` distinct labels.

        Returns:
            A table of all the index's words, not only the given ones. Its `lookup(words)` returns
            each word's label, or None for a word that has none.
        """
        min_pages = self.graph.min_pages(words)
        return self.graph.word_labels(min_pages)

    def retriever(self, settings: Retrieval, device: str = "auto") -> "Retriever":
        """Open the search for the articles that are nearest to a sentence.

        Args:
            settings: The space in which articles are ranked, the space whose vectors are averaged,
                and how many articles to take.
            device: Where exact search runs, such as "cpu" or "cuda". "auto" takes a GPU if there is
                one and the search is large enough to gain from it.

        Returns:
            A retriever. Its `nearest` finds the articles for tokenised sentences, and its
            `topic_vectors` returns their mean vector for each sentence.

        Raises:
            InputError: The index lacks a topic space that `settings` names.
        """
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
        """Read the articles' plain text as sentences, for example to train a language model.

        Returns:
            An iterator with one batch of sentences for each stored shard of pages, in the dump's
            order. The text is split at white space only. A batch's `lines()` gives it as strings.
        """
        from wiki.articles import Pages

        return Pages(self.path / "pages").sentences()
