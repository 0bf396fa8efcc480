"""The `score` command."""

from typing import Annotated

from rescoring.errors import InputError
from rescoring.options import Option, files_of
from rescoring.runtime.cluster import cluster
from rescoring.storage.outputs import NBEST, check_output_file, write_file
from wikirescore.inputs.scorer_registry import model_paths
from wikirescore.options.command import Command, OutputFile, OverwriteFile, Scheduler
from wikirescore.options.lists import ListGroup, ModelNames, NbestFile, ScoringGroup


class ScoreCommand(Command, frozen=True, kw_only=True):
    """Write a list again with models' scores as more features.

    wikirescore score dev.nbest --model lm consensus > dev.scored.nbest
    """

    nbest: NbestFile = None
    out: OutputFile = "-"
    overwrite: OverwriteFile = False
    out_format: Annotated[
        str,
        Option(
            "Moses's lines, or JSON Lines that keep ids, sources and references",
            choices=("moses", "jsonl"),
        ),
    ] = "moses"
    model: ModelNames = ()
    scoring: ScoringGroup
    inputs: ListGroup
    scheduler: Scheduler = None

    def run(self) -> None:
        """Write the scored list."""
        from rescoring.formats.writing import json_lines, list_lines
        from wikirescore.api.score import score

        if not (self.model or self.inputs.columns):
            raise InputError("nothing to add; give --model or --columns")
        input_paths = [*files_of(self), *model_paths(self.model)]
        check_output_file(self.out, NBEST, input_paths, self.overwrite)
        with cluster(self.scheduler):
            scored = score(self.inputs.read(self.nbest), self.model, scoring=self.scoring)
        lines = json_lines(scored) if self.out_format == "jsonl" else list_lines(scored)
        write_file(self.out, NBEST, lines)
