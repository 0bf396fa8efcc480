"""A trained LSTM language model as it is stored. Loading one needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
from safetensors.numpy import load_file, save

from lm.factors.lexicon import LEXICON_FILES, Lexicon
from lm.settings import Architecture
from rescoring.arrays import Floats
from rescoring.neural.settings import Training, Validation
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import FolderKind, StoredFolder, write_manifest

NETWORK_FILE = "network.safetensors"
FILES = (NETWORK_FILE, *LEXICON_FILES)
MODEL = FolderKind("wikirescore language model", 2, "wikirescore train-lm", FILES)


class IndexReference(msgspec.Struct, frozen=True):
    """The index whose article vectors a model's topic input needs.

    Attributes:
        path: The index's folder, relative to the model's.
        fingerprint: The retriever's fingerprint at training time, to detect a changed index.
        dimensions: The size of a topic vector.
    """

    path: str
    fingerprint: str
    dimensions: int


class ModelSettings(msgspec.Struct, frozen=True):
    """How a language model was built and trained, as its manifest records it.

    Attributes:
        architecture: The network's factors and sizes.
        training: The training settings that were used.
        best: The validation result of the checkpoint that was kept.
        history: Every validation result, in order.
        index: The index behind the topic input, or None if the model has no topic input.
    """

    architecture: Architecture
    training: Training
    best: Validation
    history: list[Validation]
    index: IndexReference | None = None


@dataclass(frozen=True)
class Model:
    """A trained factored LSTM language model.

    Attributes:
        settings: How it was built and trained.
        lexicon: Maps words to their classes under each factor.
        arrays: The parameters, named as in the torch network's `state_dict()`.
    """

    settings: ModelSettings
    lexicon: Lexicon
    arrays: Mapping[str, Floats]

    def save(self, folder: Path) -> None:
        """Write the parameters, the lexicon and the manifest into the existing `folder`."""
        (folder / NETWORK_FILE).write_bytes(save(dict(self.arrays)))
        self.lexicon.save(folder)
        write_manifest(folder, MODEL, self.settings)

    @classmethod
    def load(cls, path: AnyPath) -> "Model":
        """Return the model in the folder `path`, after checking its files against the manifest."""
        folder = StoredFolder(path, MODEL)
        arrays = load_file(folder.file(NETWORK_FILE))
        return cls(folder.settings(ModelSettings), Lexicon.load(folder), arrays)
