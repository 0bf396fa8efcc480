"""The `train-ngram` command."""

from typing import Annotated

from rescoring.options import Option
from wikirescore.options.command import Command, Json, OverwriteModel
from wikirescore.options.flags import Group
from wikirescore.options.train_ngram import NgramOptions
from wikirescore.printing import align_pairs, print_result


class TrainNgramCommand(Command, frozen=True, kw_only=True):
    """Train a modified Kneser-Ney n-gram model, in the ARPA format that KenLM reads.

    wikirescore train-ngram text.en --out text.arpa
    """

    out: Annotated[
        str,
        Option(
            "the ARPA file to write; or a folder, for a factor other than the word", metavar="PATH"
        ),
    ]
    options: Annotated[NgramOptions, Group()]
    overwrite: OverwriteModel = False
    json: Json = False

    def run(self) -> None:
        """Print the model's number of n-grams of each order."""
        counts = self.options.make(self.out, self.overwrite)
        rows = [(f"{order}-grams", f"{count:,}") for order, count in enumerate(counts, 1)]
        print_result({"ngrams": counts}, align_pairs([*rows, ("model", self.out)]), self.json)
