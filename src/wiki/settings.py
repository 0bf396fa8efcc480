"""What can be chosen about labels and topics."""

import msgspec

from rescoring.errors import InputError, check_choice

REBUILD = "build-wikicat, after deleting that part of the index"
LEAST_MIN_PAGES = 10
PREFERENCES = ("largest", "smallest", "first")
SPACES = ("tfidf", "lsa", "lda")
DEFAULT_SPACES = ("tfidf", "lsa")


class Labelling(msgspec.Struct, frozen=True, kw_only=True):
    min_pages: int | None = None  # the paper's N; None derives it from max_classes
    max_classes: int = 4_000
    max_climb: int = 4
    prefer: str = "largest"  # among large categories that are equally near

    def __post_init__(self) -> None:
        if (self.min_pages or 0) < 0 or self.max_climb < 0 or self.max_classes < 1:
            raise InputError("min-pages and max-climb must be 0 or more, and classes 1 or more")
        check_choice("preference", self.prefer, PREFERENCES)


class Retrieval(msgspec.Struct, frozen=True, kw_only=True):
    """How a sentence gets its topic vector."""

    rank: str = "lsa"  # the space in which articles are compared with the sentence
    vectors: str = "lsa"  # the space whose vectors are averaged
    articles: int = 10  # the paper's n
    min_similarity: float = 0.0  # the paper's c
    exact: bool = False  # search exactly even where the index has an approximate search

    def __post_init__(self) -> None:
        check_spaces((self.rank, self.vectors))
        if not 1 <= self.articles <= 1000 or not 0 <= self.min_similarity <= 1:
            raise InputError("give 1 to 1,000 articles, and a similarity from 0 to 1")


def check_spaces(names: tuple[str, ...]) -> None:
    for name in names:
        check_choice("topic space", name, SPACES)
