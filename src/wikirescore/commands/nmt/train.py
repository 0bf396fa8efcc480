"""The `nmt train` command."""

from typing import Annotated

from wikirescore.options.command import Command, Json, OutputFolder, OverwriteModel, is_main_process
from wikirescore.options.flags import Group
from wikirescore.options.nmt import NmtOptions
from wikirescore.printing import align_pairs, print_result


class NmtTrainCommand(Command, frozen=True, kw_only=True):
    """Train a translation system. The same command resumes an interrupted run.

    wikirescore nmt train --source train.fr --target train.en --out fr-en
    wikirescore nmt train --source fr --target en --source-graph fr.nt --system multitask --out kg
    """

    out: OutputFolder
    options: Annotated[NmtOptions, Group()]
    overwrite: OverwriteModel = False
    json: Json = False

    def run(self) -> None:
        """Print the trained system's validation perplexity."""
        model = self.options.make(self.out, self.overwrite)
        if is_main_process():
            rows = [("perplexity", f"{model.best.perplexity['unit']:.2f}"), ("model", self.out)]
            print_result(model, align_pairs(rows), self.json)
