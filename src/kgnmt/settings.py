"""The settings for a translation system, its training and its beam search."""

from os import PathLike
from typing import Annotated

import msgspec
from msgspec.structs import replace

from rescoring.errors import InputError, check_choice
from rescoring.neural.settings import Training
from rescoring.options import NO_FLAG, Option, Settings, language_option

File = str | PathLike[str]

MAX_BEAM = 1000
DEFAULT_QUESTIONS = 500
SIDES = ("source", "target")
PARTS = {
    "network": ("transformer", "rnn"),
    "units": ("bpe", "word", "character", "hybrid", "entity"),
    "knowledge": ("multitask", "rc", "el-kge", "semkge", "mono"),
    "side": SIDES,
    "control": ("scrambled",),
}


class System(msgspec.Struct, frozen=True, kw_only=True):
    """A row of either paper's tables. Its name is its parts, as in rnn+word+semkge."""

    network: str = "transformer"
    units: str = "bpe"
    knowledge: str | None = None
    side: str | None = None  # by default, each that has a graph
    control: str | None = None

    @classmethod
    def named(cls, name: str) -> "System":
        """The system with this name. Its parts may come in any order and letter case."""
        field_of_part = {part: field for field, parts in PARTS.items() for part in parts}
        chosen: dict[str, str] = {}
        for written in name.lower().split("+"):
            part = written.strip()
            check_choice("system part", part, field_of_part)
            earlier = chosen.setdefault(field_of_part[part], part)
            if earlier != part:
                raise InputError(f"{name}: choose one of {earlier} and {part}")
        if chosen.get("knowledge") == "el-kge" and chosen.setdefault("units", "word") != "word":
            raise InputError(f"{name}: el-kge links whole words; write word+el-kge")
        system = cls(**chosen)
        if (system.side and not system.knowledge) or (system.control and not system.needs_graph):
            raise InputError(f"{name}: name the knowledge too, as in multitask+source")
        return system

    @property
    def name(self) -> str:
        """Its parts, joined by +."""
        return "+".join(part for part in msgspec.structs.astuple(self) if part)

    @property
    def needs_graph(self) -> bool:
        """Whether it learns from a knowledge graph."""
        return self.knowledge not in (None, "mono") or self.units == "entity"

    @property
    def baseline(self) -> "System":
        """The same network and units, with no knowledge."""
        return System(network=self.network, units="bpe" if self.units == "entity" else self.units)


class Size(Settings, frozen=True, kw_only=True):
    """The size of a translation network and of its vocabularies."""

    width: Annotated[int, Option("the size of embeddings and hidden states", at_least=1)] = 256
    encoder_layers: Annotated[int, Option("encoder layers; an rnn always has 2", at_least=1)] = 3
    decoder_layers: Annotated[int, Option("decoder layers; an rnn always has 2", at_least=1)] = 2
    heads: Annotated[int, Option("attention heads", at_least=1)] = 4
    feed_forward: Annotated[int, Option("the feed-forward layers' size", at_least=1)] = 512
    pieces: Annotated[
        int | None, Option("BPE pieces per language", at_least=1, default_help="by the text's size")
    ] = None
    words: Annotated[int, Option("a word model's vocabulary size", at_least=1)] = 50_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % (2 * self.heads):
            raise InputError(f"the width must be a multiple of {2 * self.heads}, twice the heads")


class Recipe(Settings, frozen=True, kw_only=True):
    """How a translation system is trained: all but the system and its data."""

    size: Annotated[Size, Option("the network's size", flag=NO_FLAG)] = Size()
    training: Annotated[Training, Option("the optimisation", flag=NO_FLAG)] = Training(
        learning_rate=0.003, warm_up=0.1
    )
    label_smoothing: Annotated[
        float,
        Option("the probability that is spread over all units", metavar="P", at_least=0, below=1),
    ] = 0.1
    graph_share: Annotated[
        float, Option("triples per sentence pair, in each step", above=0, at_most=100)
    ] = 1.0
    max_words: Annotated[int, Option("leave longer pairs out of training")] = 80
    lowercase: Annotated[bool, Option("lower-case both languages")] = False
    reverse: Annotated[bool, Option("write from right to left")] = False

    def for_text(self, words: int) -> "Recipe":
        """This recipe, with each None filled in for a text of so many words.

        Small texts get more passes, fewer pieces and smaller batches.
        """
        given = self.training
        training = replace(
            given,
            epochs=given.epochs or min(30, max(5, round(3e6 / words))),
            dropout=0.1 if given.dropout is None else given.dropout,
            weight_decay=0.1 if given.weight_decay is None else given.weight_decay,
            batch_words=given.batch_words or min(4096, max(256, words // 300)),
        )
        pieces = self.size.pieces or min(32_000, max(1000, round(words / 100, -3)))
        return replace(self, training=training, size=replace(self.size, pieces=int(pieces)))


PRESETS = {
    "small": Recipe(),
    "tiny": Recipe(
        size=Size(width=128, encoder_layers=2, feed_forward=256),
        training=Training(learning_rate=0.005, warm_up=0.1),
    ),
    # Both papers' Transformer. The rate is the peak of Vaswani et al.'s schedule.
    "base": Recipe(
        size=Size(
            width=512, encoder_layers=6, decoder_layers=6, heads=8, feed_forward=2048, pieces=32_000
        ),
        training=Training(learning_rate=0.0007, warm_up=0.04, batch_words=4096, weight_decay=0),
    ),
    # Moussallem et al.'s LSTM, whose batches hold 32 sentences.
    "rnn-500": Recipe(
        size=Size(width=500, heads=1, pieces=32_000),
        training=Training(learning_rate=0.001, dropout=0.3, batch_words=700, weight_decay=0),
    ),
}


ValidationFile = Annotated[
    File | None,
    Option("validation sentences", is_file=True, default_help="2% of the pairs, up to 1,000"),
]
GraphFiles = Annotated[
    tuple[File, ...], Option("triples, as TSV or N-Triples", is_file=True, many=True)
]
VectorsFile = Annotated[
    File | None, Option("word vectors, for mono", is_file=True, default_help="learnt from the text")
]


class Data(Settings, frozen=True, kw_only=True):
    """The files that translation systems learn from."""

    source: Annotated[File, Option("source sentences, one per line", is_file=True)]
    target: Annotated[File, Option("their translations", is_file=True)]
    valid_source: ValidationFile = None
    valid_target: ValidationFile = None
    source_graph: GraphFiles = ()
    target_graph: GraphFiles = ()
    source_vectors: VectorsFile = None
    target_vectors: VectorsFile = None
    annotated: Annotated[bool, Option("the text marks entities as word|Entity")] = False
    source_language: Annotated[
        str | None,
        language_option("the source text's language", "told from the text", "source-lang"),
    ] = None
    language: Annotated[
        str | None, language_option("the target text's language", "told from the text")
    ] = None


class Search(Settings, frozen=True, kw_only=True):
    """How beam search finds translations."""

    beam: Annotated[int, Option("the beam's size", at_least=1, at_most=MAX_BEAM)] = 5
    length_penalty: Annotated[
        float,
        Option("log-probabilities are divided by length to this power", at_least=0, at_most=5),
    ] = 1.0
    copy: Annotated[
        bool, Option("copying, by which a word model's <unk> becomes the source word it attends to")
    ] = True
