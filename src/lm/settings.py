"""The settings for a language model and its factors."""

from typing import Annotated

from rescoring.errors import InputError
from rescoring.neural.settings import Training
from rescoring.options import NO_FLAG, Option, Settings, language_option
from wiki.settings import Retrieval

CLUSTER_COUNTS = {"cluster100": 100, "cluster1000": 1000}
FACTORS = ("word", "pos", *CLUSTER_COUNTS, "category")
DEFAULT_NGRAM_ORDER = 5
PRETRAINING_WORDS = 25_000_000
TOPIC_UNITS = ("list", "hypothesis")


class Factoring(Settings, frozen=True, kw_only=True):
    """How a text's words get their classes under each factor."""

    vocabulary: Annotated[
        int, Option("the number of words that have a class of their own", at_least=1)
    ] = 10_000
    categories_on: Annotated[
        str,
        Option(
            "the words that get a category; with nouns, the others get their tag",
            choices=("all", "nouns"),
            noun="kind of word",
        ),
    ] = "all"
    tag_in_context: Annotated[
        bool, Option("tag each sentence, which is slow; otherwise a word has its commonest tag")
    ] = False
    language: Annotated[
        str | None, language_option("the text's language", "the index's, or told from the text")
    ] = None
    lowercase: Annotated[
        bool, Option("lower-case the text, and so every list that the model scores")
    ] = False


class Architecture(Settings, frozen=True, kw_only=True):
    """The factored LSTM's network. The default sizes are the paper's."""

    inputs: Annotated[
        tuple[str, ...],
        Option("the factors that it reads", flag=NO_FLAG, choices=FACTORS, noun="factor"),
    ] = ("word",)
    outputs: Annotated[
        tuple[str, ...],
        Option("the factors that it predicts", flag=NO_FLAG, choices=FACTORS, noun="factor"),
    ] = ("word",)
    embedding: Annotated[int, Option("the size of a word's embedding", at_least=1)] = 100
    factor_embedding: Annotated[
        int,
        Option("the size of each other factor's, and the topic vector's", flag=NO_FLAG, at_least=1),
    ] = 50
    layers: Annotated[tuple[int, ...], Option("the LSTM layers' sizes", at_least=1)] = (100, 200)
    reverse: Annotated[bool, Option("read from right to left")] = False
    topic: Annotated[
        Retrieval | None, Option("where the topic input comes from, if it has one", flag=NO_FLAG)
    ] = None
    topic_connections: Annotated[
        int, Option("the topic vector enters this many layers, from the first")
    ] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        for factors in (self.inputs, self.outputs):
            if not factors or len(set(factors)) < len(factors):
                raise InputError(f"factors {','.join(factors)!r}: name at least one, and each once")
        if not self.layers:
            raise InputError("give the size of at least one layer")
        if not 1 <= self.topic_connections <= len(self.layers):
            raise InputError(f"the topic vector can enter 1 to {len(self.layers)} layers")

    @property
    def factors(self) -> tuple[str, ...]:
        """Each factor that is read or predicted, once."""
        return tuple(dict.fromkeys(self.inputs + self.outputs))

    def embedding_size(self, factor: str) -> int:
        """The size of this input factor's embedding."""
        return self.embedding if factor == "word" else self.factor_embedding

    def topic_size(self, layer: int) -> int:
        """The size of the topic input to this layer, which is 0 if it has none."""
        return self.factor_embedding if self.topic and layer < self.topic_connections else 0


PRESETS = {
    "default": (Architecture(), Training()),
    # For learning from an encyclopedia, in the time that PRETRAINING_WORDS allows on two cores.
    "articles": (Architecture(embedding=160, layers=(384, 256)), Training(learning_rate=0.008)),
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
