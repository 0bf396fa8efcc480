"""The settings for training any network, and what a training records."""

from typing import Annotated

import msgspec

from rescoring.options import NO_FLAG, Option, Settings

BY_TEXT_SIZE = "by the text's size"
SELF_NORMALISE = 0.1  # Devlin et al. 2014
ADAPTING_EPOCHS = 2
ADAPTING_DROPOUT = 0.1
ADAPTING_RATE = 0.25  # of the learning rate


class Training(Settings, frozen=True, kw_only=True):
    """How a network is optimised. A setting left at None follows from the size of the text."""

    epochs: Annotated[
        int | None, Option("passes over the text", above=0, default_help=BY_TEXT_SIZE)
    ] = None
    dropout: Annotated[
        float | None,
        Option(
            "the dropout probability", metavar="P", at_least=0, below=1, default_help=BY_TEXT_SIZE
        ),
    ] = None
    batch_words: Annotated[
        int | None, Option("words per step and process", above=0, default_help=BY_TEXT_SIZE)
    ] = None
    optimiser: Annotated[str, Option("the optimiser", flag=NO_FLAG, choices=("adam", "sgd"))] = (
        "adam"
    )
    learning_rate: Annotated[
        float,
        Option(
            "the peak learning rate; adapting a model takes a quarter of it",
            above=0,
            default_help="the preset's",
        ),
    ] = 0.012
    warm_up: Annotated[
        float,
        Option("the fraction of the steps over which the rate rises", flag=NO_FLAG, above=0),
    ] = 0.02
    weight_decay: Annotated[
        float | None, Option("AdamW's weight decay", at_least=0, default_help=BY_TEXT_SIZE)
    ] = None
    samples: Annotated[
        int, Option("classes drawn for the sampled softmax; 0 uses them all", at_least=0)
    ] = 768
    self_normalise: Annotated[
        float,
        Option(
            "allow scoring with --skip-normaliser, by adding the squared log normaliser to the "
            f"loss with this weight; the flag alone gives {SELF_NORMALISE}",
            metavar="WEIGHT",
            bare=SELF_NORMALISE,
            at_least=0,
        ),
    ] = 0
    patience: Annotated[int, Option("stop after N validations without a gain", above=0)] = 4
    mixed_precision: Annotated[
        bool, Option("mixed precision, where the device has bfloat16 arithmetic", flag="float32")
    ] = True
    seed: Annotated[int, Option("the random seed", at_least=0)] = 1

    def for_text(self, words: int) -> "Training":
        """These settings, with each None filled in for a language model of so many words.

        Small texts get more passes, and so more regularisation. Every text gets one pass.
        """
        epochs = self.epochs or min(12, max(1, round(16e6 / words)))
        repeats = min(epochs, 12)
        return msgspec.structs.replace(
            self,
            epochs=epochs,
            dropout=min(0.3, 0.03 * (repeats - 1)) if self.dropout is None else self.dropout,
            weight_decay=0.015 * repeats if self.weight_decay is None else self.weight_decay,
            batch_words=self.batch_words or min(2048, max(64, words // 400)),
        )

    def for_adapting(self, words: int) -> "Training":
        """These settings, for adapting a trained language model to a text of so many words.

        A low rate and few passes keep it from forgetting what it knows.
        """
        return msgspec.structs.replace(
            self,
            epochs=self.epochs or min(ADAPTING_EPOCHS, max(1, round(4e6 / words))),
            dropout=ADAPTING_DROPOUT if self.dropout is None else self.dropout,
            learning_rate=self.learning_rate * ADAPTING_RATE,
        )


class Validation(msgspec.Struct, frozen=True):
    """The perplexities on the validation text at one point of a training."""

    epoch: float
    perplexity: dict[str, float]  # by output factor, per word and sentence end
