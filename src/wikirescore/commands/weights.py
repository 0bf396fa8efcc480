"""tune, rescore and export."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev
from typing import TYPE_CHECKING

import wikirescore
from rescoring.files import check_output_file
from rescoring.settings import METRICS, Matching, Reading
from tuning.settings import METHODS, Tuning
from wikirescore.api.settings import Scoring
from wikirescore.commands.lists import NBEST_HELP
from wikirescore.commands.options import (
    MANY,
    Run,
    add_json,
    add_reading,
    add_references,
    add_scoring,
    check_out,
    input_files,
    read_list,
    settings,
)
from wikirescore.commands.output import aligned_pairs, write_bytes, write_json, write_lines

if TYPE_CHECKING:
    from wikirescore.api.choosing import Change
    from wikirescore.api.weighing import TuningFigures

EXTRA_MODELS_HELP = (
    "only for your own py: code, or a model that has moved; the weights name the rest"
)


def _bound(text: str) -> tuple[str, tuple[float, float]]:
    name, equals, limits = text.rpartition("=")
    low, colon, high = limits.partition(":")
    try:
        if equals:
            return name, (float(low or "-inf"), float((high or "inf") if colon else low))
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not like NAME=0.5, NAME=0: or NAME=-1:1")


def tune(parser: ArgumentParser) -> Run:
    """Find the weights that merge the decoder's scores with the models', and write them.

    wikirescore tune dev.nbest --ref dev.ref --model lm
    """
    parser.add_argument(
        "nbest", nargs="+", help=NBEST_HELP + "; several lists of the same sentences are merged"
    )
    parser.add_argument(
        "--out", default="weights.json", metavar="FILE", help="(default: weights.json)"
    )
    add_json(parser)
    add_references(parser, required=True)
    add = parser.add_argument_group("tuning").add_argument
    add(
        "--method",
        choices=METHODS,
        type=str.lower,
        help="auto picks one by cross-validation (default: listnet)",
    )
    add("--metric", choices=METRICS, type=str.lower, help="(default: bleu)")
    add(
        "--folds",
        type=int,
        metavar="N",
        help="for the cross-validated estimate; 0 skips it (default: 4)",
    )
    add("--restarts", type=int, metavar="N", help="MERT's random starts (default: 20)")
    add("--directions", type=int, metavar="N", help="MERT's random directions (default: 0)")
    add("--seed", type=int, metavar="N", help="(default: 1)")
    add(
        "--runs",
        type=int,
        metavar="N",
        help="tune with N seeds, show their spread and average them",
    )
    add("--start", metavar="FILE", help="weights to start from, in place of the decoder's ranking")
    add("--features", metavar="NAME", **MANY, help="use only these features; LM* is a pattern")
    add(
        "--fix",
        "--bound",
        dest="limits",
        type=_bound,
        metavar="NAME=X",
        **MANY,
        help="fix a weight, or bound it with NAME=LOW:HIGH",
    )
    add_scoring(parser)
    add_reading(parser)

    def run(options: Namespace) -> None:
        from rescoring.weights import previous_path

        tuning = settings(
            Tuning(), options, features=tuple(options.features), bounds=dict(options.limits)
        )
        for output in (options.out, previous_path(Path(options.out))):
            check_output_file(output, input_files(options))
        tuned = wikirescore.tune(
            read_list(options),
            options.ref,
            options.model,
            tuning=tuning,
            start=options.start,
            scoring=settings(Scoring(), options),
            matching=settings(Matching(), options),
        )
        tuned.weights.save(options.out)
        write_json(tuned.figures) if options.json else write_lines(
            figure_lines(tuned.figures, options.out)
        )

    return run


def figure_lines(figures: "TuningFigures", path: str) -> list[str]:
    def beside_decoder(score: float) -> str:
        return f"{score:.2f} ({score - figures.decoder:+.2f})"

    metric = figures.metric
    rows = [
        (f"decoder {metric}", f"{figures.decoder:.2f}"),
        (f"tuned {metric}", beside_decoder(figures.tuned)),
    ]
    if len(figures.runs) > 1:
        rows.append(
            (
                f"{len(figures.runs)} runs alone",
                f"{mean(figures.runs):.2f}, deviation {stdev(figures.runs):.2f}",
            )
        )
    if figures.cross_validated is not None:
        rows.append(("cross-validated", beside_decoder(figures.cross_validated)))
    rows += [
        ("oracle", beside_decoder(figures.oracle)),
        ("length ratio", f"{figures.length_ratio:.3f}"),
    ]
    return aligned_pairs([*rows, ("signature", figures.signature), ("weights", path)])


def rescore(parser: ArgumentParser) -> Run:
    """Print the best translation of each sentence.

    rescore test.nbest > best.txt
    rescore test.nbest --weights moses.ini
    rescore test.nbest --model lm --by LSTM0
    """
    add = parser.add_argument
    add("nbest", help=NBEST_HELP)
    add("--out", metavar="FILE", help="(default: standard output)")
    choice = parser.add_mutually_exclusive_group().add_argument
    choice(
        "--weights",
        default="weights.json",
        metavar="FILE",
        help="from tune, or a moses.ini or cdec file (default: weights.json)",
    )
    choice("--by", metavar="NAME", **MANY, help="choose by the plain sum of these features")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--top", type=int, metavar="K", help="print a reranked K-best list")
    instead(
        "--explain",
        action="store_true",
        help="print each changed sentence, and the features that decided it",
    )
    add_json(parser)
    add_references(parser, required=False)
    add_scoring(parser, EXTRA_MODELS_HELP)
    add_reading(parser)

    def run(options: Namespace) -> None:
        from rescoring.formats.shortlist import read_shortlist
        from wikirescore.api.lists import with_references

        weights = (
            wikirescore.Weights({}) if options.by else wikirescore.Weights.load(options.weights)
        )
        check_out(options, weights.model_paths)
        table = references = None
        if not (weights.scorers or options.by or options.columns or options.top is not None):
            how = settings(Reading(), options)
            table = read_shortlist(options.nbest, weights.values, how, weights.reading)
        table = read_list(options, weights.reading, table)
        if options.ref:
            table, references = with_references(
                table, options.ref, settings(weights.matching, options)
            )
        rescored = wikirescore.rescore(
            table,
            weights,
            models=options.model,
            by=options.by,
            scoring=settings(Scoring(), options),
        )
        if options.top is not None:
            write_bytes(rescored.top(options.top), options.out)
        elif options.json:
            write_json(
                rescored.changes() if options.explain else rescored.translations, options.out
            )
        else:
            write_lines(
                change_lines(rescored.changes()) if options.explain else rescored.translations,
                options.out,
            )
        if references:
            metric, firsts = references.metric("bleu"), table.first_choices()
            before, after = (
                references.score(metric, table.tokens_of(rows))
                for rows in (firsts, rescored.winners)
            )
            summary = f"BLEU {after:.2f}, against the decoder's {before:.2f}"
            print(f"{summary} ({references.signature(metric)})", file=sys.stderr)

    return run


def change_lines(changes: "list[Change]") -> Iterator[str]:
    for change in changes:
        parts = list(change.contributions.items())
        sides = {
            "for": [p for p in parts if p[1] > 0],
            "against": [p for p in parts[::-1] if p[1] < 0],
        }
        rows = [("was", change.before), ("now", change.after)]
        rows += [
            (side, ", ".join(f"{n} {v:+.3g}" for n, v in found[:4]))
            for side, found in sides.items()
            if found
        ]
        yield f"sentence {change.id}: the decoder's choice {change.rank} wins"
        yield from (f"  {line}" for line in aligned_pairs(rows))


def export(parser: ArgumentParser) -> Run:
    """Print tuned weights in a decoder's own format.

    wikirescore export dev.nbest --to moses > weights.ini
    """
    add = parser.add_argument
    add("nbest", help="a list from that decoder, such as the tuning list")
    add("--weights", default="weights.json", metavar="FILE", help="(default: weights.json)")
    add("--to", choices=("moses", "cdec"), default="moses", help="(default: moses)")
    add("--out", metavar="FILE", help="(default: standard output)")
    add_scoring(parser, EXTRA_MODELS_HELP)
    add_reading(parser)

    def run(options: Namespace) -> None:
        weights, scoring = wikirescore.Weights.load(options.weights), settings(Scoring(), options)
        check_out(options, weights.model_paths)
        exported = wikirescore.export(
            read_list(options, weights.reading),
            weights,
            format=options.to,
            models=options.model,
            scoring=scoring,
        )
        write_bytes([exported.text.encode()], options.out)
        print(
            f"these weights pick the same hypothesis for {exported.agreement:.1%} of the sentences",
            file=sys.stderr,
        )

    return run
