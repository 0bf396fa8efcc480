"""The `run` command."""

from typing import Annotated

from rescoring.options import Option
from rescoring.runtime.cluster import cluster
from wikirescore.options.command import Command, Json, Scheduler
from wikirescore.printing import print_result


class RunCommand(Command, frozen=True, kw_only=True):
    """Build, tune and compare all the systems of an experiment's file, and write a report.

    wikirescore run experiment.toml
    """

    experiment: Annotated[
        str,
        Option(
            "a TOML file; running it again does only what is new", positional=True, is_file=True
        ),
    ]
    json: Json = False
    scheduler: Scheduler = None

    def run(self) -> None:
        """Print the table of the systems' scores."""
        from wikirescore.experiment.run import run

        with cluster(self.scheduler):
            results = run(self.experiment)
        summary = results.summary()
        print_result(results, [summary.render()] if summary else [], self.json)
