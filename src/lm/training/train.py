"""From a text to a stored model."""

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from lm.corpus import Corpus
from lm.factors.learn import learn_lexicon, settle
from lm.factors.tags import word_of
from lm.model import MODEL, IndexReference, Model, ModelSettings
from lm.network import Network
from lm.settings import Architecture, Factoring
from lm.training.task import Prediction
from rescoring.arrays import Floats, Ints, blocks
from rescoring.errors import InputError
from rescoring.neural.distributed import ProcessGroup
from rescoring.neural.settings import Training
from rescoring.neural.trainer import Trainer, multiply_adds
from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath, atomic_replace
from rescoring.storage.folders import digest
from rescoring.storage.npy import append_rows, load_mapped
from rescoring.storage.outputs import check_output_folder
from rescoring.storage.staging import publish, workspace
from wiki.index import Index
from wiki.topics.retriever import Retriever


def train(
    source: AnyPath,
    out: Path,
    architecture: Architecture,
    factoring: Factoring,
    training: Training,
    index: Index | None,
    device: str,
    overwrite: bool,
) -> ModelSettings:
    """Train on a text file or an index's articles. The same call resumes an interrupted run."""
    factoring = settle(factoring, architecture.factors, index)
    if architecture.topic and index is None:
        raise InputError("a topic input needs --wiki INDEX; make one with build-wikicat")
    retriever = (
        index.retriever(architecture.topic, device) if index and architecture.topic else None
    )
    check_output_folder(out, MODEL, [source, *([index.path] if index else [])])
    job = [architecture, factoring, training]
    with (
        ProcessGroup.joined(device) as team,
        workspace(out, job) if team.leads else TemporaryDirectory() as where,
    ):
        folder = Path(where)
        corpus = Corpus.read(source, factoring, folder / "ids")
        training = training.for_text(len(corpus.tokens.ids))
        lexicon = learn_lexicon(corpus, architecture.factors, factoring, index)
        reference = topics = None
        if index and retriever:
            relative = os.path.relpath(index.path.resolve(), out.resolve())
            reference = IndexReference(relative, retriever.fingerprint, retriever.dimensions)
        stem = digest([corpus.fingerprint, lexicon.rules, reference, team.size])[:16]
        if retriever:
            topics = _topics(corpus, retriever, folder / f"{stem}.npy")

        torch.manual_seed(training.seed % (1 << 63))
        dimensions = retriever.dimensions if retriever else 0
        network = Network(architecture, lexicon, dimensions, training.dropout or 0)
        chosen = team.device(multiply_adds(network, len(corpus.tokens.ids), training))
        log.info(
            f"{len(corpus.tokens.ids):,} words in {len(corpus.tokens):,} sentences; classes: "
            + ", ".join(f"{lexicon.size(factor):,} {factor}" for factor in architecture.factors)
            + f"; {training.epochs} epoch(s) on {chosen}"
        )
        network.to(chosen)
        task = Prediction(network, corpus, lexicon, training, topics)
        position = Trainer(network, task, training, folder / f"{stem}.safetensors", team).run()
        if training.self_normalise:
            task.centre_normalisers()

        settings = ModelSettings(architecture, training, position.best, position.history, reference)
        if team.leads:
            arrays = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
            (folder / "model").mkdir(exist_ok=True)
            Model(settings, lexicon, arrays).save(folder / "model")
            publish(folder / "model", out, MODEL, overwrite)
    return settings


def _topics(corpus: Corpus, retriever: Retriever, file: Path) -> Callable[[Ints], Floats]:
    """Sentences' topic vectors. Only their articles' numbers are stored, being far smaller."""
    if not file.exists():
        with (
            atomic_replace(file) as temporary,
            append_rows(temporary, np.int32, retriever.settings.articles) as add,
        ):
            for part in blocks(len(corpus.tokens), 1 << 19):
                sentences = corpus.tokens.take(np.arange(part.start, part.stop))
                add(retriever.nearest(sentences.rewritten(lambda token: [word_of(token)])).articles)
    articles = load_mapped(file)
    return lambda rows: retriever.mean_vectors(articles[rows])
