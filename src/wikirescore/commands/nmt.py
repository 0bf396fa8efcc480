"""nmt train, translate, compare and reason."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from kgnmt.settings import PARTS, PRESETS, SIDES, Data, Recipe, Search
from rescoring.errors import InputError
from rescoring.storage.outputs import NBEST, TRANSLATIONS, check_output_file, write_file
from rescoring.text.result_tables import TABLE_STYLES, ResultTable, render_tables
from wikirescore.commands.options import (
    MANY,
    SWITCH,
    Run,
    add_device,
    add_json,
    add_language,
    add_overwrite,
    add_source_language,
    add_training,
    names,
    settings,
)
from wikirescore.commands.output import aligned_pairs, encoded_lines, write_json, write_lines

if TYPE_CHECKING:
    from kgnmt.model import ModelSettings

SYSTEM_HELP = "parts joined by +, at most one of each kind: " + "; ".join(
    "|".join(parts) for parts in PARTS.values()
)


def nmt(parser: ArgumentParser) -> dict[str, Callable[[ArgumentParser], Run]]:
    """Neural translation systems, with and without knowledge graphs.

    wikirescore nmt train --source train.fr --target train.en --out fr-en
    wikirescore nmt translate fr-en test.fr --nbest 20 > test.nbest
    """
    return {"train": train, "translate": translate, "compare": compare, "reason": reason}


def _add_learning(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    for side in SIDES:
        add(f"--{side}", required=True, metavar="FILE", help="one sentence per line")
        add(f"--valid-{side}", metavar="FILE", help="(default: 2%% of the pairs, up to 1,000)")
        add(f"--{side}-graph", metavar="FILE", **MANY, help="triples, as TSV or N-Triples")
        add(f"--{side}-vectors", metavar="FILE", help="for mono (default: learnt from the text)")
    add("--annotated", **SWITCH, help="the text marks entities as word|Entity")
    add("--lowercase", **SWITCH, help="lower-case both languages")
    add("--max-words", type=int, metavar="N", help="leave longer pairs out (default: 80)")
    add_source_language(parser, "told from the text")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write")
    add_json(parser)

    add = parser.add_argument_group("network").add_argument
    add("--preset", choices=PRESETS, default="small", help="base and rnn-500 are the papers'")
    for name in ("width", "encoder-layers", "decoder-layers", "heads", "feed-forward"):
        add(f"--{name}", type=int, metavar="N", help="(default: the preset's)")
    add("--pieces", type=int, metavar="N", help="BPE pieces per language (default: by its size)")
    add("--words", type=int, metavar="N", help="a word model's vocabulary (default: 50000)")
    add("--reverse", **SWITCH, help="write from right to left")

    add = add_training(parser).add_argument
    add("--label-smoothing", type=float, metavar="P", help="(default: 0.1)")
    add("--graph-share", type=float, metavar="X", help="triples per sentence pair (default: 1)")


def _data(options: Namespace) -> Data:
    graphs = {f"{side}_graph": tuple(getattr(options, f"{side}_graph")) for side in SIDES}
    return settings(Data(source="", target=""), options, **graphs)


def _recipe(options: Namespace) -> Recipe:
    preset = PRESETS[options.preset]
    size, training = settings(preset.size, options), settings(preset.training, options)
    return settings(preset, options, size=size, training=training)


def _add_search(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("search").add_argument
    add("--beam", type=int, metavar="N", help="(default: 5)")
    add("--length-penalty", type=float, metavar="X", help="0 for none (default: 1)")


def _add_style(parser: ArgumentParser) -> None:
    parser.add_argument("--tables", choices=TABLE_STYLES, default="text", help="(default: text)")


def _write(result: object, sheets: list[ResultTable], options: Namespace) -> None:
    write_json(result) if options.json else write_lines([render_tables(sheets, options.tables)])


def train(parser: ArgumentParser) -> Run:
    """Train a translation system. The same command resumes an interrupted run.

    wikirescore nmt train --source train.fr --target train.en --out fr-en
    wikirescore nmt train --source fr --target en --source-graph fr.nt --system multitask --out kg
    """
    parser.add_argument("--system", default="transformer", metavar="NAME", help=SYSTEM_HELP)
    add_overwrite(parser, "replace an earlier system, which is otherwise kept beside the new one")
    add_language(parser, "told from the target text")
    _add_learning(parser)

    def prepared(options: Namespace) -> "Callable[[], ModelSettings]":
        from wikirescore import nmt

        nmt.System.named(options.system)
        return partial(
            nmt.train,
            _data(options),
            options.out,
            options.system,
            _recipe(options),
            options.device,
            overwrite=options.overwrite,
        )

    def run(options: Namespace) -> None:
        done = prepared(options)()
        rows = [("perplexity", f"{done.best.perplexity['unit']:.2f}"), ("model", options.out)]
        if os.environ.get("RANK", "0") == "0":
            write_json(done) if options.json else write_lines(aligned_pairs(rows))

    parser.set_defaults(prepared=prepared)
    return run


def translate(parser: ArgumentParser) -> Run:
    """Translate, or write an n-best list for tune and rescore.

    wikirescore nmt translate fr-en test.fr --nbest 20 > test.nbest
    """
    add = parser.add_argument
    add("model", help="a folder from nmt train")
    add("text", nargs="?", default="-", help="one sentence per line (default: standard input)")
    add("--nbest", type=int, metavar="N", help="write up to N translations each, as Moses does")
    add("--out", default="-", metavar="FILE", help="(default: standard output)")
    add("--no-copy", dest="copy", action="store_false", help="leave a word model's <unk> as it is")
    add("--dictionary", metavar="FILE", help="word and translation per line, tried before copying")
    _add_search(parser)
    add_overwrite(parser)
    add_device(parser)

    def run(options: Namespace) -> None:
        from wikirescore import nmt

        kind = TRANSLATIONS if options.nbest is None else NBEST
        inputs = filter(None, [options.model, options.text, options.dictionary])
        check_output_file(options.out, kind, inputs, options.overwrite)
        given = (options.model, options.text)
        search, words, device = settings(Search(), options), options.dictionary, options.device
        if options.nbest is None:
            lines = nmt.translate(*given, search=search, dictionary=words, device=device)
        else:
            lines = nmt.translate_nbest(
                *given, options.nbest, search=search, dictionary=words, device=device
            )
        write_file(options.out, kind, [encoded_lines(lines)])

    return run


def compare(parser: ArgumentParser) -> Run:
    """Train several systems, and print the papers' tables for them.

    wikirescore nmt compare --systems transformer,multitask,semkge --source a.fr --target a.en \\
    --source-graph fr.tsv --test-source test.fr --test-target test.en --out systems
    """
    add = parser.add_argument
    add("--systems", type=names, required=True, metavar="LIST", help=f"each is {SYSTEM_HELP}")
    for side in SIDES:
        add(f"--test-{side}", required=True, metavar="FILE", **MANY, help="one for each test set")
    add("--entities", metavar="FILE", help="names to look for, besides the graphs' labels")
    add_language(parser, "en; it is the target's, for BLEU's tokeniser and METEOR's stems")
    add_overwrite(parser, "keep no earlier system or translations of the same name")
    _add_style(parser)
    _add_learning(parser)
    _add_search(parser)

    def run(options: Namespace) -> None:
        from wikirescore import nmt

        if len(options.test_source) != len(options.test_target):
            raise InputError("give as many --test-target files as --test-source files")
        result = nmt.compare(
            _data(options),
            list(zip(options.test_source, options.test_target, strict=True)),
            options.out,
            options.systems,
            _recipe(options),
            search=settings(Search(), options),
            entities=options.entities,
            language=options.language or "en",
            device=options.device,
            overwrite=options.overwrite,
        )
        _write(result, result.result_tables(), options)

    return run


def reason(parser: ArgumentParser) -> Run:
    """Predict held-out triples' tails, with a multi-task system and three baselines.

    wikirescore nmt reason --source a.fr --target a.en --source-graph fr.tsv --out reasoning
    """
    add = parser.add_argument
    add("--methods", type=names, metavar="LIST", help="of transe,transh,transformer,multitask")
    add("--questions", type=int, default=500, metavar="N", help="of each kind (default: 500)")
    _add_style(parser)
    _add_learning(parser)

    def run(options: Namespace) -> None:
        from wikirescore import nmt

        result = nmt.reason(
            _data(options),
            options.out,
            _recipe(options),
            methods=options.methods,
            questions=options.questions,
            device=options.device,
        )
        from kgnmt.measures.reasoning import hits_table

        _write(result, [hits_table(result)], options)

    return run
