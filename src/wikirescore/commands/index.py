"""build-wikicat and label."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import wikirescore
from rescoring.storage.files import read_lines
from wiki.index import Index, old_settings
from wiki.settings import PREFERENCES, SPACES, Labelling, Retrieval
from wikirescore.commands.options import (
    MANY,
    Run,
    add_device,
    add_json,
    add_language,
    add_overwrite,
    add_scheduler,
    names,
    settings,
)
from wikirescore.commands.output import aligned_pairs, write_json, write_lines

if TYPE_CHECKING:
    from wiki.categories.graph import Explanation
    from wikirescore.api.label import Labelled


def build_wikicat(parser: ArgumentParser) -> Run:
    """Build an index of categories and topics from a Wikipedia dump, or add what it lacks.

    build-wikicat index --dump simplewiki-latest-pages-articles.xml.bz2
    build-wikicat index --min-pages 50 --topics lda
    """
    add = parser.add_argument
    add("index", help="the folder to write")
    add(
        "--dump",
        metavar="FILE",
        **MANY,
        help="XML dumps (plain or compressed), JSON Lines, or folders of text files",
    )
    add(
        "--sql",
        metavar="FILE",
        **MANY,
        help="the dump's categorylinks, linktarget and page_props tables",
    )
    add(
        "--topics",
        type=names,
        metavar="LIST",
        help="any of tfidf,lsa,lda, or none (default: tfidf,lsa)",
    )
    add_language(parser, "the dump's")
    group = parser.add_argument_group("labels (changing these does not read the dump again)")
    size = group.add_mutually_exclusive_group().add_argument
    size("--min-pages", type=int, metavar="N", help="a label is a category of more than N pages")
    size(
        "--classes",
        dest="max_classes",
        type=int,
        metavar="K",
        help="or the least N, from 10, that gives a text at most K labels (default: 4000)",
    )
    group.add_argument(
        "--max-climb",
        type=int,
        metavar="N",
        help="steps from a page's category to its ancestors (default: 4)",
    )
    group.add_argument(
        "--prefer", choices=PREFERENCES, help="among equally near categories (default: largest)"
    )

    add_overwrite(parser, "keep nothing of an earlier index but the parts that this command names")
    add_scheduler(parser)

    def prepared(options: Namespace) -> Callable[[], Index]:
        from msgspec.structs import replace

        earlier = None if options.overwrite and options.dump else old_settings(options.index)
        old = earlier.labelling if earlier else Labelling()
        return partial(
            wikirescore.build_index,
            options.index,
            options.dump,
            sql=options.sql,
            topics=() if options.topics == ("none",) else options.topics,
            labelling=settings(
                replace(old, min_pages=None) if options.max_classes else old, options
            ),
            language=options.language,
            overwrite=options.overwrite,
        )

    def run(options: Namespace) -> None:
        index = prepared(options)()
        topics = ", ".join(index.spaces) or "none"
        write_lines([f"{options.index}: language {index.language}; topics: {topics}"])

    parser.set_defaults(prepared=prepared)
    return run


def add_retrieval(group: ArgumentParser) -> None:
    add = group.add_argument
    add("--articles", type=int, metavar="N", help="nearest articles per sentence (default: 10)")
    add(
        "--min-similarity",
        type=float,
        metavar="C",
        help="which must be more similar than this (default: 0)",
    )
    add(
        "--exact",
        action="store_true",
        default=None,
        help="no approximate search, even among millions of articles",
    )


def label(parser: ArgumentParser) -> Run:
    """Show each word's category and the climb to it, and each sentence's nearest articles.

    echo "The author does research for his column." | wikirescore label index
    wikirescore label index text.en --summary 200
    """
    add = parser.add_argument
    add("index", help="a folder from build-wikicat")
    add("file", nargs="?", default="-", help="one sentence per line (default: standard input)")
    add(
        "--summary",
        type=int,
        nargs="?",
        const=20,
        metavar="N",
        help="only the coverage, and the N commonest labelled words",
    )
    add("--rank", choices=SPACES, help="the space in which to compare articles (default: lsa)")
    add_retrieval(parser)
    add_device(parser)
    add_json(parser)

    def run(options: Namespace) -> None:
        from msgspec.structs import replace

        index = Index(options.index)
        space = options.rank or index.default_space
        found = wikirescore.label(
            index,
            read_lines(options.file),
            retrieval=settings(Retrieval(rank=space, vectors=space), options) if space else None,
            summary_only=options.summary is not None,
            device=options.device,
        )
        found = replace(found, commonest=found.commonest[: options.summary or 0])
        write_json(found) if options.json else write_lines(_label_lines(found))

    return run


def _climb(found: "Explanation") -> str:
    steps = [found.article, *(f"{name} ({size})" for name, size in found.climb)]
    return " > ".join(filter(None, steps)) + (f": no label, {found.reason}" if found.reason else "")


def _label_lines(found: "Labelled") -> Iterator[str]:
    for sentence in found.sentences:
        yield " ".join(word.word for word in sentence.words)
        rows = [(word.word, _climb(word)) for word in dict.fromkeys(sentence.words) if word.article]
        if sentence.articles:
            rows.append(
                (
                    "(nearest)",
                    "; ".join(f"{title} {score:.2f}" for title, score in sentence.articles),
                )
            )
        yield from (f"  {line}" for line in aligned_pairs(rows))
    yield from aligned_pairs((word.word, _climb(word)) for word in found.commonest)
    noun = "category" if found.classes == 1 else "categories"
    yield (
        f"coverage: {found.coverage:.1%} of the words and {found.distinct_coverage:.1%} of the "
        f"distinct words, in {found.classes} {noun} of more than {found.min_pages} pages"
    )
