"""train-lm and train-ngram."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import wikirescore
from lm.settings import FACTORS, PRESETS, SELF_NORMALISE, Factoring
from rescoring.errors import InputError
from wiki.settings import Retrieval
from wikirescore.commands.index import add_retrieval
from wikirescore.commands.options import (
    SWITCH,
    Run,
    add_json,
    add_language,
    add_overwrite,
    add_training,
    names,
    settings,
    sizes,
)
from wikirescore.commands.output import aligned_pairs, write_json, write_lines

if TYPE_CHECKING:
    from lm.model import ModelSettings


def _add_text(parser: ArgumentParser, output: str) -> Any:
    parser.add_argument(
        "text", help="one sentence per line, plain or as word|TAG; or an index, for its articles"
    )
    parser.add_argument("--out", required=True, metavar="PATH", help=output)
    parser.add_argument("--wiki", metavar="INDEX", help="a folder from build-wikicat")
    add_overwrite(parser, "replace an earlier model, which is otherwise kept beside the new one")
    add_json(parser)
    group = parser.add_argument_group("factors")
    add_language(group, "the index's, or told from the text")
    group.add_argument(
        "--lowercase", **SWITCH, help="lower-case the text, and so every list that the model scores"
    )
    group.add_argument(
        "--categories-on",
        choices=("all", "nouns"),
        help="with nouns, other words get their tag (default: all)",
    )
    group.add_argument(
        "--tag-in-context", **SWITCH, help="slow; otherwise a word has its most frequent tag"
    )
    return group


def train_lm(parser: ArgumentParser) -> Run:
    """Train the factored LSTM language model. The same command resumes an interrupted run.

    wikirescore train-lm text.en --wiki index --out lm
    wikirescore train-lm text.en --wiki index --out lm --factors word,pos,category --topic lsa
    """
    add = _add_text(parser, "the folder to write").add_argument
    add(
        "--factors",
        type=names,
        metavar="LIST",
        help=f"any of {','.join(FACTORS)} (default: word, and category if there is an index)",
    )
    add(
        "--output-factors",
        type=names,
        metavar="LIST",
        help="the factors to predict (default: the same)",
    )
    add(
        "--vocabulary",
        type=int,
        metavar="N",
        help="words that have their own class (default: 10000)",
    )

    topics: Any = parser.add_argument_group("topic input")
    topics.add_argument(
        "--topic",
        type=names,
        metavar="RANK[,VECTORS]",
        help="spaces from tfidf, lsa and lda: one ranks the articles, one gives their vectors",
    )
    topics.add_argument(
        "--topic-connections", type=int, metavar="N", help="2 feeds it to both layers (default: 1)"
    )
    add_retrieval(topics)

    add = parser.add_argument_group("network").add_argument
    add(
        "--preset",
        choices=PRESETS,
        default="default",
        help="'paper' is plain SGD with the full softmax",
    )
    add("--layers", type=sizes, metavar="LIST", help="LSTM sizes (default: 100,200)")
    add("--embedding", type=int, metavar="N", help="a word's size (default: 100)")
    add("--reverse", **SWITCH, help="read from right to left")
    add(
        "--self-normalise",
        type=float,
        nargs="?",
        const=SELF_NORMALISE,
        metavar="WEIGHT",
        help="allow scoring with --skip-normaliser",
    )

    add_training(parser).add_argument(
        "--samples",
        type=int,
        metavar="N",
        help="classes drawn per softmax; 0 for all (default: 768)",
    )

    def prepared(options: Namespace) -> "Callable[[], ModelSettings]":
        from wikirescore.api.making import default_factors

        architecture, training = PRESETS[options.preset]
        inputs = options.factors or default_factors(options.text, options.wiki)
        topic = None
        if options.topic:
            if len(options.topic) > 2:
                raise InputError("--topic takes one space, or two")
            topic = settings(Retrieval(rank=options.topic[0], vectors=options.topic[-1]), options)
        return partial(
            wikirescore.train_lm,
            options.text,
            options.out,
            wiki=options.wiki,
            architecture=settings(
                architecture,
                options,
                inputs=inputs,
                outputs=options.output_factors or inputs,
                topic=topic,
            ),
            factoring=settings(Factoring(), options),
            training=settings(training, options),
            device=options.device,
            overwrite=options.overwrite,
        )

    def run(options: Namespace) -> None:
        trained = prepared(options)()
        if os.environ.get("RANK", "0") == "0":
            rows = [
                (f"{factor} perplexity", f"{value:.2f}")
                for factor, value in trained.best.perplexity.items()
            ]
            write_json(trained) if options.json else write_lines(
                aligned_pairs([*rows, ("model", options.out)])
            )

    parser.set_defaults(prepared=prepared)
    return run


def train_ngram(parser: ArgumentParser) -> Run:
    """Train a modified Kneser-Ney n-gram model, in the ARPA format that KenLM reads.

    wikirescore train-ngram text.en --out text.arpa
    """
    group = _add_text(parser, "an ARPA file; or a folder, for a factor other than the word")
    group.add_argument(
        "--factor", choices=FACTORS, default="word", help="what the n-grams are of (default: word)"
    )
    parser.add_argument(
        "--order", type=int, default=5, metavar="N", help="from 2 to 6 (default: 5)"
    )

    def prepared(options: Namespace) -> Callable[[], list[int]]:
        return partial(
            wikirescore.train_ngram,
            options.text,
            options.out,
            order=options.order,
            factor=options.factor,
            wiki=options.wiki,
            factoring=settings(Factoring(), options),
            overwrite=options.overwrite,
        )

    def run(options: Namespace) -> None:
        counts = prepared(options)()
        rows = [(f"{n}-grams", f"{count:,}") for n, count in enumerate(counts, 1)]
        write_json({"ngrams": counts}) if options.json else write_lines(
            aligned_pairs([*rows, ("model", options.out)])
        )

    parser.set_defaults(prepared=prepared)
    return run
