"""check and score."""

from argparse import ArgumentParser, Namespace

import wikirescore
from rescoring.errors import InputError
from rescoring.settings import Matching
from rescoring.storage.outputs import NBEST, write_file
from wikirescore.commands.options import (
    NBEST_HELP,
    Run,
    add_json,
    add_output,
    add_reading,
    add_references,
    add_scheduler,
    add_scoring,
    check_out,
    read_list,
    settings,
)
from wikirescore.commands.output import write_json, write_lines
from wikirescore.inputs.settings import Scoring


def check(parser: ArgumentParser) -> Run:
    """Report what is wrong or suspicious about a list. The status is 1 if anything is.

    wikirescore check dev.nbest --ref dev.ref --model lm
    """
    parser.add_argument("nbest", help=NBEST_HELP)
    add_json(parser)
    add_references(parser, required=False)
    add_scoring(parser)
    add_reading(parser)

    def run(options: Namespace) -> int:
        scoring, matching = settings(Scoring(), options), settings(Matching(), options)
        found = wikirescore.check(
            read_list(options), options.ref, options.model, scoring=scoring, matching=matching
        )
        problems = [f"problem: {problem}" for problem in found.problems] or ["no problems found"]
        write_json(found) if options.json else write_lines([*found.facts, *problems])
        return 1 if found.problems else 0

    return run


def score(parser: ArgumentParser) -> Run:
    """Write a list again with models' scores as more features, in Moses's format.

    wikirescore score dev.nbest --model lm consensus > dev.scored.nbest
    """
    parser.add_argument("nbest", help=NBEST_HELP)
    add_output(parser)
    add_scoring(parser)
    add_reading(parser)
    add_scheduler(parser)

    def run(options: Namespace) -> None:
        from rescoring.formats.writing import list_lines

        if not (options.model or options.columns):
            raise InputError("nothing to add; give --model or --columns")
        check_out(options, NBEST)
        scored = wikirescore.score(
            read_list(options), options.model, scoring=settings(Scoring(), options)
        )
        write_file(options.out, NBEST, list_lines(scored))

    return run
