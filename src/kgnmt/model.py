"""A trained system as it is stored. It keeps its own copy of any graph that it links text to."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from safetensors.torch import load_file, save

from kgnmt.graph.triples import Graph
from kgnmt.network.routes import NmtNetwork
from kgnmt.settings import Recipe, System
from kgnmt.text.side import Side, TokeniserSettings
from rescoring.neural.settings import Validation
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import FolderKind, StoredFolder, write_manifest

FILES = (
    "network.safetensors",
    "source.json",
    "source.bpe",
    "source.graph.json",
    "source.graph.npy",
    "target.json",
    "target.bpe",
    "target.graph.json",
    "target.graph.npy",
)
MODEL = FolderKind("wikirescore translation model", 1, "wikirescore nmt train", FILES)


class NmtModelSettings(msgspec.Struct, frozen=True):
    """How a translation system was trained, as its manifest records it.

    Attributes:
        system: The architecture, the units and the kind of knowledge.
        recipe: The size and the training settings, with the defaults filled in.
        reasons: The sides, "source" or "target", whose graphs it was trained to reason on.
        best: The best validation result.
        history: Every validation result, in order.
        job: A digest of the data and the settings.
    """

    system: System
    recipe: Recipe
    reasons: list[str]
    best: Validation
    history: list[Validation]
    job: str


@dataclass(frozen=True)
class NmtModel:
    """A trained translation system.

    Attributes:
        settings: How it was trained.
        source: The source language's tokeniser.
        target: The target language's tokeniser.
        network: The weights.
    """

    settings: NmtModelSettings
    source: Side
    target: Side
    network: NmtNetwork

    def save(self, folder: Path) -> None:
        """Write the system's files and their manifest into `folder`, which must exist."""
        weights = {name: tensor.cpu() for name, tensor in self.network.state_dict().items()}
        (folder / "network.safetensors").write_bytes(save(weights))
        _save_tokeniser(self.source, folder, "source")
        _save_tokeniser(self.target, folder, "target")
        write_manifest(folder, MODEL, self.settings)

    @classmethod
    def load(cls, path: AnyPath) -> "NmtModel":
        """Return the system in the folder `path`, on the CPU and in evaluation mode."""
        folder = StoredFolder(path, MODEL)
        settings = folder.settings(NmtModelSettings)
        source = _load_tokeniser(folder, "source")
        target = _load_tokeniser(folder, "target")
        with torch.random.fork_rng([]):  # loading must not disturb a program's random numbers
            network = NmtNetwork(
                kind=settings.system.network,
                size=settings.recipe.size,
                source=source,
                target=target,
                reasons=settings.reasons,
                dropout=0,
            )
        network.load_state_dict(load_file(folder.file("network.safetensors")))
        network.eval()
        network.requires_grad_(False)
        return cls(settings, source, target, network)


def _save_tokeniser(tokeniser: Side, folder: Path, side: str) -> None:
    (folder / f"{side}.json").write_bytes(msgspec.json.encode(tokeniser.spelling))
    if tokeniser.bpe:
        (folder / f"{side}.bpe").write_bytes(tokeniser.bpe)
    graph = tokeniser.graph
    if graph:
        graph_json = msgspec.json.encode([graph.names, graph.labels, graph.relations])
        (folder / f"{side}.graph.json").write_bytes(graph_json)
        np.save(folder / f"{side}.graph.npy", graph.triples)


def _load_tokeniser(folder: StoredFolder, side: str) -> Side:
    graph = None
    graph_json = _read_if_stored(folder, f"{side}.graph.json")
    if graph_json:
        names, labels, relations = msgspec.json.decode(graph_json)
        triples = np.load(folder.file(f"{side}.graph.npy"))
        graph = Graph(names, labels, relations, triples)
    settings = msgspec.json.decode(_read_if_stored(folder, f"{side}.json"), type=TokeniserSettings)
    return Side(settings, bpe=_read_if_stored(folder, f"{side}.bpe"), graph=graph)


def _read_if_stored(folder: StoredFolder, name: str) -> bytes:
    if name not in folder.manifest.files:
        return b""
    return folder.file(name).read_bytes()
