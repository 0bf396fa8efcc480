"""What can be chosen about a model and its training."""

import msgspec

from rescoring.errors import InputError, check_choice
from rescoring.neural.settings import Training
from wiki.settings import Retrieval

CLUSTER_COUNTS = {"cluster100": 100, "cluster1000": 1000}
FACTORS = ("word", "pos", *CLUSTER_COUNTS, "category")
SELF_NORMALISE = 0.1  # Devlin et al. 2014
TOPIC_UNITS = ("list", "hypothesis")


class Factoring(msgspec.Struct, frozen=True, kw_only=True):
    """How a text's words get their classes."""

    vocabulary: int = 10_000
    categories_on: str = "all"  # or "nouns", with the tag for other words
    tag_in_context: bool = False  # otherwise a word always has its most frequent tag
    language: str | None = None  # by default the index's
    lowercase: bool = False  # a text that has no capitals needs no telling

    def __post_init__(self) -> None:
        check_choice("kind of word", self.categories_on, ("all", "nouns"))
        if self.vocabulary < 1:
            raise InputError("the vocabulary must hold at least one word")


class Architecture(msgspec.Struct, frozen=True, kw_only=True):
    """The network. The default sizes are the paper's."""

    inputs: tuple[str, ...] = ("word",)
    outputs: tuple[str, ...] = ("word",)
    embedding: int = 100
    factor_embedding: int = 50  # for each other factor, and for the topic vector
    layers: tuple[int, ...] = (100, 200)
    reverse: bool = False
    topic: Retrieval | None = None
    topic_connections: int = 1  # the topic vector enters this many layers, from the first

    def __post_init__(self) -> None:
        for factors in (self.inputs, self.outputs):
            if not factors or len(set(factors)) < len(factors):
                raise InputError(f"factors {','.join(factors)!r}: name at least one, and each once")
            for factor in factors:
                check_choice("factor", factor, FACTORS)
        if not self.layers or min(self.embedding, self.factor_embedding, *self.layers) < 1:
            raise InputError("the embedding and layer sizes must be at least 1")
        if not 1 <= self.topic_connections <= len(self.layers):
            raise InputError(f"the topic vector can enter 1 to {len(self.layers)} layers")

    @property
    def factors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.inputs + self.outputs))

    def embedding_size(self, factor: str) -> int:
        return self.embedding if factor == "word" else self.factor_embedding

    def topic_size(self, layer: int) -> int:
        return self.factor_embedding if self.topic and layer < self.topic_connections else 0


PRESETS = {
    "default": (Architecture(), Training()),
    "large": (
        Architecture(embedding=256, layers=(512, 512)),
        Training(learning_rate=0.005, samples=2048),
    ),
    # The paper gives the sizes, the loss and plain SGD; the rate and the batch are this project's.
    "paper": (
        Architecture(),
        Training(
            optimiser="sgd",
            learning_rate=5.0,
            samples=0,
            dropout=0,
            weight_decay=0,
            batch_words=512,
            mixed_precision=False,
        ),
    ),
}
