"""A trained system as it is stored. It keeps its own copy of any graph that it links text to."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from safetensors.torch import load_file, save

from kgnmt.graph.triples import Graph
from kgnmt.network.routes import Network
from kgnmt.settings import SIDES, Recipe, System
from kgnmt.text.side import Side, Spelling
from rescoring.neural.settings import Validation
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import FolderKind, StoredFolder, write_manifest

SIDE_FILES = (
    f"{side}.{end}" for side in SIDES for end in ("json", "bpe", "graph.json", "graph.npy")
)
FILES = ("network.safetensors", *SIDE_FILES)
MODEL = FolderKind("wikirescore translation model", 1, "wikirescore nmt train", FILES)


class ModelSettings(msgspec.Struct, frozen=True):
    system: System
    recipe: Recipe
    reasons: list[str]  # the sides whose graphs it was trained to reason on
    best: Validation
    history: list[Validation]
    job: str  # a digest of the data and the settings


@dataclass(frozen=True)
class Model:
    settings: ModelSettings
    source: Side
    target: Side
    network: Network

    def save(self, folder: Path) -> None:
        arrays = {name: value.cpu() for name, value in self.network.state_dict().items()}
        (folder / "network.safetensors").write_bytes(save(arrays))
        for name, side in zip(SIDES, (self.source, self.target), strict=True):
            (folder / f"{name}.json").write_bytes(msgspec.json.encode(side.spelling))
            if side.bpe:
                (folder / f"{name}.bpe").write_bytes(side.bpe)
            if graph := side.graph:
                names = [graph.names, graph.labels, graph.relations]
                (folder / f"{name}.graph.json").write_bytes(msgspec.json.encode(names))
                np.save(folder / f"{name}.graph.npy", graph.triples)
        write_manifest(folder, MODEL, self.settings)

    @classmethod
    def load(cls, path: AnyPath) -> "Model":
        folder = StoredFolder(path, MODEL)
        settings = folder.settings(ModelSettings)
        source, target = (_load_side(folder, name) for name in SIDES)
        with torch.random.fork_rng([]):  # loading must not disturb a program's random numbers
            network = Network(
                settings.system.network, settings.recipe.size, source, target, settings.reasons, 0
            )
        network.load_state_dict(load_file(folder.file("network.safetensors")))
        return cls(settings, source, target, network.eval().requires_grad_(False))


def _load_side(folder: StoredFolder, name: str) -> Side:
    def read(suffix: str) -> bytes:
        stored = f"{name}.{suffix}" in folder.manifest.files
        return folder.file(f"{name}.{suffix}").read_bytes() if stored else b""

    graph = None
    if text := read("graph.json"):
        names, labels, relations = msgspec.json.decode(text)
        graph = Graph(names, labels, relations, np.load(folder.file(f"{name}.graph.npy")))
    return Side(msgspec.json.decode(read("json"), type=Spelling), read("bpe"), graph)
