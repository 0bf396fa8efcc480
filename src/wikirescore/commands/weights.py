"""tune and export."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from statistics import mean, stdev
from typing import TYPE_CHECKING

import wikirescore
from rescoring.runtime.progress import log
from rescoring.settings import METRICS, Matching
from rescoring.storage.files import is_standard_output, is_stream, write_atomically
from rescoring.storage.folders import to_json
from rescoring.storage.outputs import check_not_an_input
from rescoring.text.result_tables import better_or_worse
from tuning.settings import METHODS, Tuning
from wikirescore.commands.options import (
    EXTRA_MODELS_HELP,
    MANY,
    NBEST_HELP,
    Run,
    add_json,
    add_output,
    add_reading,
    add_references,
    add_report,
    add_scheduler,
    add_scoring,
    check_report,
    input_files,
    read_list,
    settings,
)
from wikirescore.commands.output import aligned_pairs, encoded_lines
from wikirescore.inputs.settings import Scoring

if TYPE_CHECKING:
    from wikirescore.api.tune import TuningFigures


def _bound(text: str) -> tuple[str, tuple[float, float]]:
    name, equals, limits = text.rpartition("=")
    low, colon, high = limits.partition(":")
    try:
        if equals:
            return name, (float(low or "-inf"), float((high or "inf") if colon else low))
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not like NAME=0.5, NAME=0: or NAME=-1:1")


def tuning_of(options: Namespace) -> Tuning:
    return settings(
        Tuning(), options, features=tuple(options.features), bounds=dict(options.limits)
    )


def tune(parser: ArgumentParser) -> Run:
    """Find the weights that merge the decoder's scores with the models', and write them.

    wikirescore tune dev.nbest --ref dev.ref --model lm
    """
    parser.add_argument(
        "nbest", nargs="+", help=NBEST_HELP + "; several lists of the same sentences are merged"
    )
    add_output(parser, "weights.json")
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
    add_report(parser)
    add_scheduler(parser)

    def run(options: Namespace) -> None:
        from rescoring.weights.weights import check_weights_file, previous_path

        tuning = tuning_of(options)
        check_report(options, [options.start] if options.start else [])
        check_weights_file(options.out, input_files(options), options.overwrite)
        if options.start and not is_stream(options.out):
            # Starting from the file itself loses nothing, since that becomes the earlier one.
            check_not_an_input(previous_path(Path(options.out)), [options.start])
        tuned = wikirescore.tune(
            read_list(options),
            options.ref,
            options.model,
            tuning=tuning,
            start=options.start,
            scoring=settings(Scoring(), options),
            matching=settings(Matching(), options),
        )
        tuned.weights.save(options.out, overwrite=options.overwrite)
        if tuned.figures.tuned == tuned.figures.decoder:
            log.info("no clear gain was found; a stronger --model or more sentences may give one")
        if options.report:
            wikirescore.write_html(
                tuned, options.report, wiki=options.wiki, overwrite=options.overwrite
            )
        lines = figure_lines(tuned.figures, options.out)
        figures = to_json(tuned.figures) if options.json else encoded_lines(lines)
        if is_standard_output(options.out):  # which must hold the weights alone
            sys.stderr.write(figures.decode())
        else:
            write_atomically("-", [figures])

    return run


def figure_lines(figures: "TuningFigures", path: str) -> list[str]:
    def beside_decoder(score: float) -> str:
        change = score - figures.decoder
        verdict = f", {better_or_worse(change, True)}" if figures.metric in ("WER", "TER") else ""
        return f"{score:.2f} ({change:+.2f}{verdict})"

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


def export(parser: ArgumentParser) -> Run:
    """Print tuned weights in a decoder's own format.

    wikirescore export dev.nbest --to moses > weights.ini
    """
    add = parser.add_argument
    add("nbest", help="a list from that decoder, such as the tuning list")
    add("--weights", default="weights.json", metavar="FILE", help="(default: weights.json)")
    add("--to", choices=("moses", "cdec"), default="moses", help="(default: moses)")
    add_output(parser)
    add_scoring(parser, EXTRA_MODELS_HELP)
    add_reading(parser)

    def run(options: Namespace) -> None:
        weights, scoring = wikirescore.Weights.load(options.weights), settings(Scoring(), options)
        exported = wikirescore.export(
            read_list(options, weights.reading),
            weights,
            format=options.to,
            models=options.model,
            scoring=scoring,
        )
        exported.save(options.out, overwrite=options.overwrite)
        print(
            f"these weights pick the same hypothesis for {exported.agreement:.1%} of the sentences",
            file=sys.stderr,
        )

    return run
