"""Training the factored LSTM language model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lm.settings import PRESETS, Architecture, Factoring
from rescoring.errors import InputError
from rescoring.neural.settings import Training
from rescoring.storage.files import AnyPath
from wikirescore.inputs.training_text import default_factors, default_pretraining, index_for_text

if TYPE_CHECKING:
    from lm.model import ModelSettings


def train_lm(
    text: AnyPath,
    out: AnyPath,
    *,
    wiki: AnyPath | None = None,
    init: AnyPath | None = None,
    pretrain: int | None = None,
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
        wiki: The index whose articles are learnt from first, or which gives categories and topics.
        init: A model to adapt to the text. Its network and factors stay.
        pretrain: How many words of the articles to learn from first. By default that is done if
            the index is large enough, and neither `factors` nor `architecture` is given.
        factors: The factors to read and predict, in place of the architecture's. With neither
            given, they are the word and, with an index that is not learnt from, its category.
        architecture: The network's factors and sizes.
        factoring: How words get their classes.
        training: How the network is optimised.
        device: cpu, cuda, cuda:N or auto.
        overwrite: Replace an earlier model in `out`, which is otherwise kept beside the new one.

    Returns:
        The model's settings, with its best validation perplexities and their history.
    """
    index = index_for_text(text, wiki)
    has_default_network = factors is None and architecture is None
    if init is not None and not has_default_network:
        raise InputError(f"{init}: its factors and sizes stay, so give none with --init")
    if pretrain is None:
        is_tagged = bool(factoring and factoring.tag_in_context)
        may_pretrain = has_default_network and init is None and not is_tagged
        pretrain = default_pretraining(text, wiki) if may_pretrain else 0
    if pretrain < 0:
        raise InputError(f"pretrain must be at least 0, not {pretrain}")
    if has_default_network and not pretrain:
        factors = default_factors(text, wiki)
    preset_architecture, preset_training = PRESETS["articles" if pretrain else "default"]
    architecture = architecture or preset_architecture
    if factors is not None:
        architecture = replace(architecture, inputs=tuple(factors), outputs=tuple(factors))
    from lm.training.train import train

    return train(
        text,
        Path(out),
        architecture,
        factoring or Factoring(),
        training or preset_training,
        index,
        device,
        overwrite,
        init,
        pretrain,
    )
