"""What can be chosen about training any network, and what a training records."""

import msgspec

from rescoring.errors import InputError, check_choice


class Training(msgspec.Struct, frozen=True, kw_only=True):
    """The optimisation. A setting left at None follows from the size of the text."""

    epochs: int | None = None
    dropout: float | None = None
    batch_words: int | None = None
    optimiser: str = "adam"
    learning_rate: float = 0.012
    warm_up: float = 0.02  # the share of the steps over which the rate rises
    weight_decay: float | None = None
    samples: int = 768  # classes drawn per softmax; 0 uses them all
    self_normalise: float = 0  # the weight of (log normaliser)² in the loss
    patience: int = 4  # validations without a gain before training stops
    mixed_precision: bool = True  # only where the device has bfloat16 arithmetic
    seed: int = 1

    def __post_init__(self) -> None:
        check_choice("optimiser", self.optimiser, ("adam", "sgd"))
        for name in ("epochs", "batch_words", "learning_rate", "warm_up", "patience"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}")
        for name in ("dropout", "weight_decay", "samples", "self_normalise", "seed"):
            if not (getattr(self, name) or 0) >= 0:
                raise InputError(f"{name} must be 0 or more, not {getattr(self, name)}")
        if (self.dropout or 0) >= 1:
            raise InputError(f"dropout must be below 1, not {self.dropout}")

    def for_text(self, words: int) -> "Training":
        """Small texts get more passes, and so more regularisation; every text gets one pass."""
        epochs = self.epochs or min(12, max(1, round(16e6 / words)))
        repeats = min(epochs, 12)
        return msgspec.structs.replace(
            self,
            epochs=epochs,
            dropout=min(0.3, 0.03 * (repeats - 1)) if self.dropout is None else self.dropout,
            weight_decay=0.015 * repeats if self.weight_decay is None else self.weight_decay,
            batch_words=self.batch_words or min(2048, max(64, words // 400)),
        )


class Validation(msgspec.Struct, frozen=True):
    """The perplexities on the validation text at one point of a training."""

    epoch: float
    perplexity: dict[str, float]  # by output factor, per word and sentence end
