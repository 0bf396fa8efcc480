"""From parallel text and graphs to a stored system."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from kgnmt.model import MODEL, NmtModel, NmtModelSettings
from kgnmt.network.parts import Embedding
from kgnmt.network.routes import TRANSLATION, NmtNetwork
from kgnmt.settings import SIDES, Recipe, System
from kgnmt.text.side import Side
from kgnmt.training.constraint import RelationConstraint
from kgnmt.training.dataset import Dataset, Pairs
from kgnmt.training.prepare import Prepared, prepare
from kgnmt.training.task import TranslationTasks
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.trainer import SEED_LIMIT, Trainer, estimate_multiply_adds
from rescoring.runtime.progress import log
from rescoring.storage.folders import DamagedFileError, StoredFolder, digest
from rescoring.storage.outputs import check_output_folder
from rescoring.storage.staging import publish


def train(
    dataset: Dataset,
    out: Path,
    system: System,
    recipe: Recipe,
    device: str,
    overwrite: bool = False,
) -> NmtModelSettings:
    """Train a translation system and store it.

    The same call resumes an interrupted run, and leaves a finished one as it is.

    Args:
        dataset: The parallel text, and any graphs and word vectors.
        out: The model's folder.
        system: The kind of network, its units and its knowledge.
        recipe: The sizes and the optimisation.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        overwrite: Whether a different model in `out` is deleted, and not just moved aside.

    Returns:
        The stored settings, with the validation perplexities.
    """
    word_count = len(dataset.training.target.ids)
    recipe = recipe.for_text(word_count)
    job = digest([system, recipe, dataset.fingerprint(system)])
    finished_settings = _read_finished_settings(out, job)
    if finished_settings:
        log.info(f"{out}: already trained on the same data with the same settings")
        return finished_settings
    check_output_folder(out, MODEL)
    with ProcessGroup.join(device) as process_group, process_group.work_folder(out, job) as folder:
        prepared_sides = {name: prepare(name, dataset, system, recipe) for name in SIDES}
        source = prepared_sides["source"].side
        target = prepared_sides["target"].side
        reasoning_sides = [name for name, prepared in prepared_sides.items() if prepared.questions]

        torch.manual_seed(recipe.training.seed % SEED_LIMIT)
        dropout = recipe.training.dropout or 0
        network = NmtNetwork(system.network, recipe.size, source, target, reasoning_sides, dropout)
        multiply_adds = estimate_multiply_adds(network, word_count, recipe.training)
        chosen_device = process_group.choose_device(multiply_adds)
        network.to(chosen_device)
        for name, prepared in prepared_sides.items():
            _load_pretrained_vectors(network.embedding(name), prepared)
        tasks = _make_tasks(network, dataset, prepared_sides, recipe)
        weight_count = sum(weight.numel() for weight in network.parameters())
        log.info(
            f"{system.name}: {len(dataset.training):,} pairs; {len(source):,} source and "
            f"{len(target):,} target units; {weight_count:,} weights; "
            f"{recipe.training.epochs} epoch(s) on {chosen_device}"
        )
        state = Trainer(
            module=tasks,
            task=tasks,
            settings=recipe.training,
            checkpoint_path=folder / f"{process_group.world_size}.safetensors",
            process_group=process_group,
        ).run()

        settings = NmtModelSettings(
            system=system,
            recipe=recipe,
            reasons=reasoning_sides,
            best=state.best,
            history=state.history,
            job=job,
        )
        if process_group.is_main:
            model_folder = folder / "model"
            model_folder.mkdir(exist_ok=True)
            NmtModel(settings, source, target, network).save(model_folder)
            publish(model_folder, out, MODEL, overwrite)
    return settings


def _read_finished_settings(out: Path, job: str) -> NmtModelSettings | None:
    """Return the settings in `out`, if it holds an undamaged model that `job` made."""
    stored = StoredFolder.if_sound(out, MODEL)
    if not stored:
        return None
    with suppress(DamagedFileError):
        settings = stored.settings(NmtModelSettings)
        if settings.job == job and stored.is_whole():
            return settings
    return None


def _load_pretrained_vectors(embedding: Embedding, prepared: Prepared) -> None:
    if prepared.first_vectors:
        unit_ids = list(prepared.first_vectors)
        vectors = torch.from_numpy(np.stack(list(prepared.first_vectors.values())))
        embedding.weight.data[unit_ids] = vectors.to(embedding.weight.device)
    if prepared.entity_vectors is not None:
        embedding.entities[1:] = torch.from_numpy(prepared.entity_vectors)


def _make_tasks(
    network: NmtNetwork, dataset: Dataset, prepared_sides: dict[str, Prepared], recipe: Recipe
) -> TranslationTasks:
    source = prepared_sides["source"].side
    target = prepared_sides["target"].side
    pairs = {TRANSLATION: _encode_pairs(dataset.training, source, target, recipe.reverse)}
    constraints = []
    for name, prepared in prepared_sides.items():
        side = prepared.side
        if prepared.questions:
            pairs[name] = _encode_pairs(prepared.questions, side, side, recipe.reverse)
        if prepared.constrained:
            triple_count = len(prepared.constrained.triples)
            log.info(f"the {name} text holds both ends of {triple_count:,} triples")
            if triple_count:
                embedding = network.embedding(name)
                constraints.append(RelationConstraint(prepared.constrained, side, embedding))
    validation = _encode_pairs(dataset.validation, source, target, recipe.reverse)
    return TranslationTasks(network, pairs, constraints, validation, recipe)


def _encode_pairs(pairs: Pairs, source: Side, target: Side, reverse_targets: bool) -> Pairs:
    targets = target.encode(pairs.target)
    if reverse_targets:
        targets = targets.reversed()
    return Pairs(source.encode(pairs.source), targets)
