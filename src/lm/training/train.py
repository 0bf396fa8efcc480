"""From a text to a stored model."""

import os
from collections.abc import Callable
from pathlib import Path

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
from rescoring.neural.trainer import SEED_LIMIT, Trainer, estimate_multiply_adds
from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath, atomic_replace
from rescoring.storage.folders import digest
from rescoring.storage.npy import append_rows, load_mapped
from rescoring.storage.outputs import check_output_folder
from rescoring.storage.staging import publish
from wiki.index import Index
from wiki.topics.retriever import Retriever

RETRIEVAL_SENTENCES = 1 << 19  # at a time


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
    """Train an LSTM language model and store it. The same call resumes an interrupted run.

    Args:
        source: A text file, or an index whose articles are the text.
        out: The model's folder.
        architecture: The factors and the sizes.
        factoring: How words get their classes.
        training: The optimisation.
        index: The Wikipedia index, which categories and topic inputs need.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        overwrite: Whether a different model in `out` is deleted, and not just moved aside.

    Returns:
        The stored settings, with the validation perplexities.
    """
    factoring = settle(factoring, architecture.factors, index)
    retriever, index_reference = _open_topic_index(index, architecture, out, device)
    input_paths = [source, index.path] if index else [source]
    check_output_folder(out, MODEL, input_paths)
    job = [architecture, factoring, training]
    with ProcessGroup.join(device) as process_group, process_group.work_folder(out, job) as folder:
        corpus = Corpus.read(source, factoring, folder / "ids")
        word_count = len(corpus.tokens.ids)
        training = training.for_text(word_count)
        lexicon = learn_lexicon(corpus, architecture.factors, factoring, index)
        # Files of an interrupted run are used only if all of these are the same.
        run_parts = [corpus.fingerprint, lexicon.rules, index_reference, process_group.world_size]
        run_id = digest(run_parts)[:16]
        topics = None
        if retriever:
            topics = _retrieve_topics(corpus, retriever, folder / f"{run_id}.npy")

        torch.manual_seed(training.seed % SEED_LIMIT)
        topic_dimensions = retriever.dimensions if retriever else 0
        network = Network(architecture, lexicon, topic_dimensions, dropout=training.dropout or 0)
        multiply_adds = estimate_multiply_adds(network, word_count, training)
        chosen_device = process_group.choose_device(multiply_adds)
        class_counts = [f"{lexicon.size(factor):,} {factor}" for factor in architecture.factors]
        log.info(
            f"{word_count:,} words in {len(corpus.tokens):,} sentences; "
            f"classes: {', '.join(class_counts)}; {training.epochs} epoch(s) on {chosen_device}"
        )
        network.to(chosen_device)
        task = Prediction(network, corpus, lexicon, training, topics)
        checkpoint_path = folder / f"{run_id}.safetensors"
        state = Trainer(network, task, training, checkpoint_path, process_group).run()
        if training.self_normalise:
            task.centre_normalisers()

        settings = ModelSettings(
            architecture=architecture,
            training=training,
            best=state.best,
            history=state.history,
            index=index_reference,
        )
        if process_group.is_main:
            arrays = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
            model_folder = folder / "model"
            model_folder.mkdir(exist_ok=True)
            Model(settings, lexicon, arrays).save(model_folder)
            publish(model_folder, out, MODEL, overwrite)
    return settings


def _open_topic_index(
    index: Index | None, architecture: Architecture, out: Path, device: str
) -> tuple[Retriever | None, IndexReference | None]:
    """Return the retriever of the topic input, if there is one, and how the model refers to it."""
    if not architecture.topic:
        return None, None
    if index is None:
        raise InputError("a topic input needs --wiki INDEX; make one with build-wikicat")
    retriever = index.retriever(architecture.topic, device)
    reference = IndexReference(
        path=os.path.relpath(index.path.resolve(), out.resolve()),
        fingerprint=retriever.fingerprint,
        dimensions=retriever.dimensions,
    )
    return retriever, reference


def _retrieve_topics(corpus: Corpus, retriever: Retriever, file: Path) -> Callable[[Ints], Floats]:
    """Return a function from rows of the corpus to their topic vectors.

    Only the numbers of each sentence's nearest articles are stored in `file`, being far smaller.
    """
    if not file.exists():
        with (
            atomic_replace(file) as temporary,
            append_rows(temporary, np.int32, retriever.settings.articles) as append,
        ):
            for block in blocks(len(corpus.tokens), RETRIEVAL_SENTENCES):
                sentences = corpus.tokens.take(np.arange(block.start, block.stop))
                sentences = sentences.rewritten(lambda token: [word_of(token)])  # without tags
                append(retriever.nearest(sentences).articles)
    articles = load_mapped(file)
    return lambda rows: retriever.mean_vectors(articles[rows])
