"""What can be chosen about a translation system, its training and its search."""

from os import PathLike

import msgspec
from msgspec.structs import replace

from rescoring.errors import InputError, check_choice
from rescoring.neural.settings import Training

File = str | PathLike[str]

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
        fields = {part: field for field, parts in PARTS.items() for part in parts}
        chosen: dict[str, str] = {}
        for part in (part.strip() for part in name.lower().split("+")):
            check_choice("system part", part, fields)
            if chosen.setdefault(fields[part], part) != part:
                raise InputError(f"{name}: choose one of {chosen[fields[part]]} and {part}")
        if chosen.get("knowledge") == "el-kge" and chosen.setdefault("units", "word") != "word":
            raise InputError(f"{name}: el-kge links whole words; write word+el-kge")
        system = cls(**chosen)
        if (system.side and not system.knowledge) or (system.control and not system.needs_graph):
            raise InputError(f"{name}: name the knowledge too, as in multitask+source")
        return system

    @property
    def name(self) -> str:
        return "+".join(part for part in msgspec.structs.astuple(self) if part)

    @property
    def needs_graph(self) -> bool:
        return self.knowledge not in (None, "mono") or self.units == "entity"

    @property
    def baseline(self) -> "System":
        return System(network=self.network, units="bpe" if self.units == "entity" else self.units)


class Size(msgspec.Struct, frozen=True, kw_only=True):
    width: int = 256
    encoder_layers: int = 3  # an rnn always has 2 and 2
    decoder_layers: int = 2
    heads: int = 4
    feed_forward: int = 512
    pieces: int | None = None  # of BPE, per language; by default from the size of the text
    words: int = 50_000

    def __post_init__(self) -> None:
        for name, value in msgspec.structs.asdict(self).items():
            if value is not None and value < 1:
                raise InputError(f"{name} must be at least 1, not {value}")
        if self.width % (2 * self.heads):
            raise InputError(f"the width must be a multiple of {2 * self.heads}, twice the heads")


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """All but the system and its data."""

    size: Size = Size()
    training: Training = Training(learning_rate=0.003, warm_up=0.1)
    label_smoothing: float = 0.1
    graph_share: float = 1.0  # triples per sentence pair, in each step
    max_words: int = 80  # longer pairs are not trained on
    lowercase: bool = False
    reverse: bool = False  # write from right to left

    def __post_init__(self) -> None:
        if not (0 <= self.label_smoothing < 1 and 0 < self.graph_share <= 100):
            raise InputError("give a label smoothing from 0 to 1, and a graph share from 0 to 100")

    def for_text(self, words: int) -> "Recipe":
        """Small texts get more passes, fewer pieces and smaller steps."""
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


class Data(msgspec.Struct, frozen=True, kw_only=True):
    """The files that systems learn from."""

    source: File
    target: File
    valid_source: File | None = None  # by default, some training pairs are held out
    valid_target: File | None = None
    source_graph: tuple[File, ...] = ()
    target_graph: tuple[File, ...] = ()
    source_vectors: File | None = None  # for mono; by default they are learnt from the text
    target_vectors: File | None = None
    annotated: bool = False  # entities are marked word|Entity
    source_language: str | None = None  # by default, each is told from its text
    language: str | None = None  # the target's

    @property
    def files(self) -> list[File]:
        single = (self.source, self.target, self.valid_source, self.valid_target)
        vectors = (self.source_vectors, self.target_vectors)
        return [*filter(None, single + vectors), *self.source_graph, *self.target_graph]


class Search(msgspec.Struct, frozen=True, kw_only=True):
    beam: int = 5
    length_penalty: float = 1.0  # log-probabilities are divided by length to this power
    copy: bool = True  # a word model's <unk> becomes the source word it attends to most

    def __post_init__(self) -> None:
        if not (1 <= self.beam <= 1000 and 0 <= self.length_penalty <= 5):
            raise InputError("give a beam or n-best of 1 to 1,000, and a length penalty of 0 to 5")
