"""The options that `train-lm` shares with an experiment's [train-lm] tables."""

from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace

from lm.settings import FACTORS, PRESETS, PRETRAINING_WORDS, Architecture, Factoring
from rescoring.errors import InputError
from rescoring.neural.settings import Training
from rescoring.options import Option, Settings
from wiki.settings import SPACES, Retrieval
from wikirescore.inputs.settings import Device
from wikirescore.inputs.training_text import default_factors, default_pretraining
from wikirescore.options.flags import Group, Overrides

if TYPE_CHECKING:
    from lm.model import ModelSettings

TrainingText = Annotated[
    str,
    Option(
        "one sentence per line, plain or as word|TAG; or an index, for its articles",
        positional=True,
        is_file=True,
    ),
]
CategoryIndex = Annotated[
    str | None, Option("a folder from build-wikicat", metavar="INDEX", is_file=True)
]


class LstmOptions(Settings, frozen=True, kw_only=True):
    """What the factored LSTM is trained on, and how."""

    text: TrainingText
    wiki: CategoryIndex = None
    init: Annotated[
        str | None, Option("a model to adapt to the text", metavar="MODEL", is_file=True)
    ] = None
    pretrain: Annotated[
        int | None,
        Option(
            "first learn from about N words of the index's articles",
            at_least=0,
            excludes="init",
            default_help=f"{PRETRAINING_WORDS}, unless factors, a topic or a preset are named",
        ),
    ] = None
    factors: Annotated[
        tuple[str, ...],
        Option(
            "the factors to read",
            choices=FACTORS,
            noun="factor",
            default_help="word, and category if there is an index that is not learnt from",
            section="factors",
        ),
    ] = ()
    output_factors: Annotated[
        tuple[str, ...],
        Option("the factors to predict", default_help="the same", section="factors"),
    ] = ()
    factoring: Annotated[Factoring, Group("factors")]
    topic: Annotated[
        tuple[str, ...],
        Option(
            "the space that ranks the articles, and the one that gives their vectors",
            metavar="RANK[,VECTORS]",
            choices=SPACES,
            noun="topic space",
            section="topic input",
        ),
    ] = ()
    retrieval: Annotated[Retrieval, Group("topic input", without=("rank",))]
    preset: Annotated[
        str | None,
        Option(
            "other defaults for the network and its training; paper is SGD with the full softmax",
            choices=PRESETS,
            default_help="articles if it pretrains, else default",
            section="network",
        ),
    ] = None
    architecture: Annotated[Overrides[Architecture], Group("network")]
    training: Annotated[Overrides[Training], Group("training")]
    device: Device = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.topic) > 2:
            raise InputError("--topic takes one space, or two")
        if self.init and (self._names_factors or self.architecture.given):
            raise InputError(f"{self.init}: its factors and sizes stay, so give none with --init")
        self._network_settings(self.pretrain or 0)  # refuses bad values before any work

    def make(self, out: str, overwrite: bool) -> "ModelSettings":
        """Train the model into the folder `out`, and return its settings and perplexities."""
        from wikirescore.api.train_lm import train_lm

        pretrain = self.pretrain
        if pretrain is None:
            is_chosen = self._names_factors or self.init or self.preset not in (None, "articles")
            pretrain = 0 if is_chosen else default_pretraining(self.text, self.wiki)
        architecture, training = self._network_settings(pretrain)
        return train_lm(
            self.text,
            out,
            wiki=self.wiki,
            init=self.init,
            pretrain=pretrain,
            architecture=None if self.init else architecture,
            factoring=self.factoring,
            training=training,
            device=self.device,
            overwrite=overwrite,
        )

    @property
    def _names_factors(self) -> bool:
        """Whether the options ask for one of the paper's ways to use an index."""
        labels_tags = self.factoring.tag_in_context or self.factoring.categories_on != "all"
        return bool(self.factors or self.output_factors or self.topic or labels_tags)

    def _network_settings(self, pretrain: int) -> tuple[Architecture, Training]:
        architecture, training = PRESETS[self.preset or ("articles" if pretrain else "default")]
        inputs = self.factors or (("word",) if pretrain else default_factors(self.text, self.wiki))
        architecture = replace(architecture, inputs=inputs, outputs=self.output_factors or inputs)
        if self.topic:
            topic = replace(self.retrieval, rank=self.topic[0], vectors=self.topic[-1])
            architecture = replace(architecture, topic=topic)
        return self.architecture.applied_to(architecture), self.training.applied_to(training)
