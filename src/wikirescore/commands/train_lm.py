"""The `train-lm` command."""

from typing import Annotated

from wikirescore.options.command import Command, Json, OutputFolder, OverwriteModel, is_main_process
from wikirescore.options.flags import Group
from wikirescore.options.train_lm import LstmOptions
from wikirescore.printing import align_pairs, print_result


class TrainLmCommand(Command, frozen=True, kw_only=True):
    """Train the factored LSTM language model. The same command resumes an interrupted run.

    wikirescore train-lm text.en --wiki index --out lm
    wikirescore train-lm text.en --wiki index --out lm --factors word,pos,category --topic lsa
    """

    out: OutputFolder
    options: Annotated[LstmOptions, Group()]
    overwrite: OverwriteModel = False
    json: Json = False

    def run(self) -> None:
        """Print the trained model's validation perplexities."""
        model = self.options.make(self.out, self.overwrite)
        if is_main_process():
            rows = [
                (f"{factor} perplexity", f"{perplexity:.2f}")
                for factor, perplexity in model.best.perplexity.items()
            ]
            print_result(model, align_pairs([*rows, ("model", self.out)]), self.json)
