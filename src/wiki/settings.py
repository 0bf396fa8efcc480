"""The settings for category labels and topic vectors."""

from typing import Annotated

from rescoring.errors import check_choice
from rescoring.options import NO_FLAG, Option, Settings

REBUILD = "build-wikicat, after deleting that part of the index"
LEAST_MIN_PAGES = 10
PREFERENCES = ("largest", "smallest", "first")
SPACES = ("tfidf", "lsa", "lda")
DEFAULT_SPACES = ("tfidf", "lsa")


class Labelling(Settings, frozen=True, kw_only=True):
    """How a word's category label is chosen. Changing it does not read the dump again."""

    min_pages: Annotated[
        int | None,
        Option(
            "a label is a category of more than N pages",
            at_least=0,
            default_help="follows from --classes",
        ),
    ] = None
    max_classes: Annotated[
        int,
        Option(
            f"take the least N, from {LEAST_MIN_PAGES}, that gives a text at most K labels",
            flag="classes",
            metavar="K",
            excludes="min-pages",
            at_least=1,
        ),
    ] = 4_000
    max_climb: Annotated[
        int, Option("the most steps from a page's category to an ancestor", at_least=0)
    ] = 4
    prefer: Annotated[
        str,
        Option("which of equally near categories to take", choices=PREFERENCES, noun="preference"),
    ] = "largest"


class Retrieval(Settings, frozen=True, kw_only=True):
    """How a sentence gets its nearest articles, and from them its topic vector."""

    rank: Annotated[
        str,
        Option(
            "the space in which articles are compared with the sentence",
            choices=SPACES,
            noun="topic space",
        ),
    ] = "lsa"
    vectors: Annotated[
        str,
        Option(
            "the space whose vectors are averaged", flag=NO_FLAG, choices=SPACES, noun="topic space"
        ),
    ] = "lsa"
    articles: Annotated[int, Option("nearest articles per sentence", at_least=1, at_most=1000)] = 10
    min_similarity: Annotated[
        float, Option("articles must be more similar than this", metavar="C", at_least=0, at_most=1)
    ] = 0.0
    exact: Annotated[bool, Option("no approximate search, even among millions of articles")] = False


def check_spaces(names: tuple[str, ...]) -> None:
    """Raise InputError unless each name is that of a topic space."""
    for name in names:
        check_choice("topic space", name, SPACES)
