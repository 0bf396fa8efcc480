"""rescore."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import wikirescore
from rescoring.settings import Reading
from rescoring.storage.folders import to_json
from rescoring.storage.outputs import NBEST, TRANSLATIONS, write_file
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
    check_out,
    check_report,
    read_list,
    settings,
)
from wikirescore.commands.output import aligned_pairs, encoded_lines
from wikirescore.inputs.settings import Scoring

if TYPE_CHECKING:
    from wikirescore.api.rescore import Change, Rescored


def rescore(parser: ArgumentParser) -> Run:
    """Print the best translation of each sentence.

    rescore test.nbest > best.txt
    rescore test.nbest --weights moses.ini
    rescore test.nbest --model lm --by LSTM0
    """
    add = parser.add_argument
    add("nbest", help=NBEST_HELP)
    add_output(parser)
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
    add_report(parser)
    add_scheduler(parser)

    def run(options: Namespace) -> None:
        from rescoring.formats.shortlist import read_shortlist

        weights = (
            wikirescore.Weights({}) if options.by else wikirescore.Weights.load(options.weights)
        )
        kind = TRANSLATIONS if options.top is None else NBEST
        check_out(options, kind, weights.input_paths)
        check_report(options, weights.input_paths)
        table = None
        needs_all = weights.scorers or options.by or options.columns or options.report
        if not needs_all and options.top is None:
            how = settings(Reading(), options)
            table = read_shortlist(options.nbest, weights.values, how, weights.reading)
        if table and options.ref and table.totals is None:
            table = None  # the baseline rests on the order of its lines, which must be checked
        rescored = wikirescore.rescore(
            read_list(options, weights.reading, table),
            weights,
            models=options.model,
            by=options.by,
            refs=options.ref,
            scoring=settings(Scoring(), options),
            matching=settings(weights.matching, options),
        )
        write_file(options.out, kind, _output(rescored, options))
        if options.report:
            wikirescore.write_html(
                rescored, options.report, wiki=options.wiki, overwrite=options.overwrite
            )
        if references := rescored.references:
            table = rescored.table
            metric, firsts = references.metric(weights.metric), table.first_choices()
            before, after = (
                references.score(metric, table.tokens_of(rows))
                for rows in (firsts, rescored.winners)
            )
            summary = f"{metric.name} {after:.2f}, against the decoder's {before:.2f}"
            print(f"{summary} ({references.signature(metric)})", file=sys.stderr)

    return run


def _output(rescored: "Rescored", options: Namespace) -> Iterable[bytes]:
    if options.top is not None:
        return rescored.top(options.top)
    if options.json:
        return [to_json(rescored.changes() if options.explain else rescored.translations)]
    lines = change_lines(rescored.changes()) if options.explain else rescored.translations
    return [encoded_lines(lines)]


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
