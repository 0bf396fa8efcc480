"""A trained model as it is stored. Loading one needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
from safetensors.numpy import load_file, save

from lm.factors.lexicon import Lexicon
from lm.settings import Architecture
from rescoring.arrays import Floats
from rescoring.neural.settings import Training, Validation
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import FolderKind, StoredFolder, write_manifest

FILES = ("network.safetensors", "lexicon.json", "lexicon.parquet", "categories.parquet")
MODEL = FolderKind("wikirescore language model", 1, "wikirescore train-lm", FILES)


class IndexReference(msgspec.Struct, frozen=True):
    """The index whose article vectors a model's topic input needs."""

    path: str  # relative to the model
    fingerprint: str
    dimensions: int


class ModelSettings(msgspec.Struct, frozen=True):
    architecture: Architecture
    training: Training
    best: Validation
    history: list[Validation]
    index: IndexReference | None = None


@dataclass(frozen=True)
class Model:
    settings: ModelSettings
    lexicon: Lexicon
    arrays: Mapping[str, Floats]  # named as in Network.state_dict()

    def save(self, folder: Path) -> None:
        (folder / "network.safetensors").write_bytes(save(dict(self.arrays)))
        self.lexicon.save(folder)
        write_manifest(folder, MODEL, self.settings)

    @classmethod
    def load(cls, path: AnyPath) -> "Model":
        folder = StoredFolder(path, MODEL)
        arrays = load_file(folder.file("network.safetensors"))
        return cls(folder.settings(ModelSettings), Lexicon.load(folder), arrays)
