"""The `export` command."""

import sys
from typing import Annotated

from rescoring.options import Option
from wikirescore.options.command import Command, OutputFile, OverwriteFile
from wikirescore.options.lists import ExtraModelNames, ListGroup, ScoringGroup


class ExportCommand(Command, frozen=True, kw_only=True):
    """Print tuned weights in a decoder's own format.

    wikirescore export dev.nbest --to moses > weights.ini
    """

    nbest: Annotated[
        str,
        Option("a list from that decoder, such as the tuning list", positional=True, is_file=True),
    ]
    weights: Annotated[str, Option("weights from tune", is_file=True)] = "weights.json"
    to: Annotated[str, Option("the decoder", choices=("moses", "cdec"), noun="decoder")] = "moses"
    out: OutputFile = "-"
    overwrite: OverwriteFile = False
    model: ExtraModelNames = ()
    scoring: ScoringGroup
    inputs: ListGroup

    def run(self) -> None:
        """Write the decoder's weights, and print how often they choose as the tuned ones do."""
        from rescoring.weights.weights import Weights
        from wikirescore.api.export import export

        weights = Weights.load(self.weights)
        table = self.inputs.read(self.nbest, weights.reading)
        exported = export(table, weights, format=self.to, models=self.model, scoring=self.scoring)
        exported.save(self.out, overwrite=self.overwrite)
        print(
            f"these weights pick the same hypothesis for {exported.agreement:.1%} of the sentences",
            file=sys.stderr,
        )
