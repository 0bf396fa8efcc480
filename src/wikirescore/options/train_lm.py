"""The options that `train-lm` shares with an experiment's [train-lm] tables."""

from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace

from lm.settings import FACTORS, PRESETS, Architecture, Factoring
from rescoring.errors import InputError
from rescoring.neural.settings import Training
from rescoring.options import Option, Settings
from wiki.settings import SPACES, Retrieval
from wikirescore.inputs.settings import Device
from wikirescore.inputs.training_text import default_factors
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
    factors: Annotated[
        tuple[str, ...],
        Option(
            "the factors to read",
            choices=FACTORS,
            noun="factor",
            default_help="word, and category if there is an index",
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
        str,
        Option(
            "other defaults for the network and its training; paper is SGD with the full softmax",
            choices=PRESETS,
            section="network",
        ),
    ] = "default"
    architecture: Annotated[Overrides[Architecture], Group("network")]
    training: Annotated[Overrides[Training], Group("training")]
    device: Device = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.topic) > 2:
            raise InputError("--topic takes one space, or two")
        self._network_settings()  # refuses bad values before any work

    def make(self, out: str, overwrite: bool) -> "ModelSettings":
        """Train the model into the folder `out`, and return its settings and perplexities."""
        from wikirescore.api.train_lm import train_lm

        architecture, training = self._network_settings()
        return train_lm(
            self.text,
            out,
            wiki=self.wiki,
            architecture=architecture,
            factoring=self.factoring,
            training=training,
            device=self.device,
            overwrite=overwrite,
        )

    def _network_settings(self) -> tuple[Architecture, Training]:
        architecture, training = PRESETS[self.preset]
        inputs = self.factors or default_factors(self.text, self.wiki)
        architecture = replace(architecture, inputs=inputs, outputs=self.output_factors or inputs)
        if self.topic:
            topic = replace(self.retrieval, rank=self.topic[0], vectors=self.topic[-1])
            architecture = replace(architecture, topic=topic)
        return self.architecture.applied_to(architecture), self.training.applied_to(training)
