"""From parallel text and graphs to a stored system."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from kgnmt.model import MODEL, Model, ModelSettings
from kgnmt.network.routes import TRANSLATION, Network
from kgnmt.settings import SIDES, Recipe, System
from kgnmt.text.side import Side
from kgnmt.training.constraint import RelationConstraint
from kgnmt.training.dataset import Dataset, Pairs
from kgnmt.training.prepare import Prepared, prepare
from kgnmt.training.task import Tasks
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.trainer import Trainer, multiply_adds
from rescoring.runtime.progress import log
from rescoring.storage.folders import DamagedFileError, StoredFolder, digest
from rescoring.storage.outputs import check_output_folder
from rescoring.storage.staging import publish, workspace


def train(
    material: Dataset,
    out: Path,
    system: System,
    recipe: Recipe,
    device: str,
    overwrite: bool = False,
) -> ModelSettings:
    """The same call resumes an interrupted run, and leaves a finished one as it is."""
    recipe = recipe.for_text(len(material.training.target.ids))
    job = digest([system, recipe, material.fingerprint(system)])
    old = StoredFolder.if_sound(out, MODEL)
    with suppress(DamagedFileError):
        if old and old.settings(ModelSettings).job == job and old.is_whole():
            log.info(f"{out}: already trained on the same data with the same settings")
            return old.settings(ModelSettings)
    check_output_folder(out, MODEL)
    with (
        ProcessGroup.joined(device) as team,
        workspace(out, job) if team.leads else TemporaryDirectory() as where,
    ):
        prepared = {name: prepare(name, material, system, recipe) for name in SIDES}
        source, target = (each.side for each in prepared.values())
        reasons = [name for name, each in prepared.items() if each.questions]
        torch.manual_seed(recipe.training.seed % (1 << 63))
        dropout = recipe.training.dropout or 0
        network = Network(system.network, recipe.size, source, target, reasons, dropout)
        words = len(material.training.target.ids)
        chosen = team.device(multiply_adds(network, words, recipe.training))
        tasks = _tasks(network.to(chosen), material, prepared, recipe)
        log.info(
            f"{system.name}: {len(material.training):,} pairs; {len(source):,} source and "
            f"{len(target):,} target units; {sum(w.numel() for w in network.parameters()):,} "
            f"weights; {recipe.training.epochs} epoch(s) on {chosen}"
        )
        checkpoint = Path(where, f"{team.size}.safetensors")
        position = Trainer(tasks, tasks, recipe.training, checkpoint, team).run()
        settings = ModelSettings(system, recipe, reasons, position.best, position.history, job)
        if team.leads:
            Path(where, "model").mkdir(exist_ok=True)
            Model(settings, source, target, network).save(Path(where, "model"))
            publish(Path(where, "model"), out, MODEL, overwrite)
    return settings


def _tasks(
    network: Network, material: Dataset, prepared: dict[str, Prepared], recipe: Recipe
) -> Tasks:
    def encoded(pairs: Pairs, source: Side, target: Side) -> Pairs:
        targets = target.encode(pairs.target)
        return Pairs(source.encode(pairs.source), targets.reversed() if recipe.reverse else targets)

    sides = [each.side for each in prepared.values()]
    pairs, constraints = {TRANSLATION: encoded(material.training, *sides)}, []
    for name, each in prepared.items():
        embedding = network.embedding(name)
        if each.first_vectors:
            first = torch.from_numpy(np.stack(list(each.first_vectors.values())))
            embedding.weight.data[list(each.first_vectors)] = first.to(embedding.weight.device)
        if each.entity_vectors is not None:
            embedding.entities[1:] = torch.from_numpy(each.entity_vectors)
        if each.questions:
            pairs[name] = encoded(each.questions, each.side, each.side)
        if each.constrained:
            log.info(
                f"the {name} text holds both ends of {len(each.constrained.triples):,} triples"
            )
            if len(each.constrained.triples):
                constraints.append(RelationConstraint(each.constrained, each.side, embedding))
    return Tasks(network, pairs, constraints, encoded(material.validation, *sides), recipe)
