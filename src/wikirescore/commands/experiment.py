"""run."""

from argparse import ArgumentParser, Namespace

import wikirescore
from wikirescore.commands.options import Run, add_json, add_scheduler
from wikirescore.commands.output import write_json, write_lines


def run(parser: ArgumentParser) -> Run:
    """Build, tune and compare all the systems of an experiment's file, and write a report.

    wikirescore run experiment.toml
    """
    parser.add_argument("experiment", help="a TOML file; running it again does only what is new")
    add_json(parser)
    add_scheduler(parser)

    def run_it(options: Namespace) -> None:
        results = wikirescore.run(options.experiment)
        if options.json:
            write_json(results)
        elif summary := results.summary():
            write_lines([summary.render()])

    return run_it
