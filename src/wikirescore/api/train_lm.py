"""Training the factored LSTM language model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lm.settings import Architecture, Factoring
from rescoring.neural.settings import Training
from rescoring.storage.files import AnyPath
from wikirescore.inputs.training_text import default_factors, index_for_text

if TYPE_CHECKING:
    from lm.model import ModelSettings


def train_lm(
    text: AnyPath,
    out: AnyPath,
    *,
    wiki: AnyPath | None = None,
    factors: Sequence[str] | None = None,
    architecture: Architecture | None = None,
    factoring: Factoring | None = None,
    training: Training | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> "ModelSettings":
    """Train the factored LSTM language model. The same call resumes an interrupted run.

    Args:
        text: A file of one sentence per line, or an index, for its articles.
        out: The folder to write.
        wiki: The index that gives words their categories, and sentences their topics.
        factors: The factors to read and predict, in place of the architecture's. With neither
            given, they are the word and, if there is an index, its category.
        architecture: The network's factors and sizes.
        factoring: How words get their classes.
        training: How the network is optimised.
        device: cpu, cuda, cuda:N or auto.
        overwrite: Replace an earlier model in `out`, which is otherwise kept beside the new one.

    Returns:
        The model's settings, with its best validation perplexities and their history.
    """
    index = index_for_text(text, wiki)
    if factors is None and architecture is None:
        factors = default_factors(text, wiki)
    architecture = architecture or Architecture()
    if factors is not None:
        architecture = replace(architecture, inputs=tuple(factors), outputs=tuple(factors))
    from lm.training.train import train

    factoring = factoring or Factoring()
    training = training or Training()
    return train(text, Path(out), architecture, factoring, training, index, device, overwrite)
