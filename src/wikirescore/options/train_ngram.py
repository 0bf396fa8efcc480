"""The options that `train-ngram` shares with an experiment's [train-ngram] tables."""

from typing import Annotated

from lm.settings import DEFAULT_NGRAM_ORDER, FACTORS, Factoring
from rescoring.options import Option, Settings
from wikirescore.options.flags import Group
from wikirescore.options.train_lm import CategoryIndex, TrainingText


class NgramOptions(Settings, frozen=True, kw_only=True):
    """What an n-gram model is estimated from, and its order."""

    text: TrainingText
    wiki: CategoryIndex = None
    order: Annotated[int, Option("the longest n-grams, from 2 to 6")] = DEFAULT_NGRAM_ORDER
    factor: Annotated[
        str, Option("what the n-grams are of", choices=FACTORS, section="factors")
    ] = "word"
    factoring: Annotated[Factoring, Group("factors", without=("vocabulary",))]

    def make(self, out: str, overwrite: bool) -> list[int]:
        """Write the model to `out`, and return its number of n-grams of each order."""
        from wikirescore.api.train_ngram import train_ngram

        return train_ngram(
            self.text,
            out,
            order=self.order,
            factor=self.factor,
            wiki=self.wiki,
            factoring=self.factoring,
            overwrite=overwrite,
        )
