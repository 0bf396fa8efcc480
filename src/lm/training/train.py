"""From a text to a stored model."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace

from lm.articles import articles_like
from lm.corpus import Corpus
from lm.factors.learn import learn_lexicon, settle
from lm.factors.lexicon import Lexicon
from lm.factors.tags import word_of
from lm.model import MODEL, IndexReference, Model, ModelSettings
from lm.network import Network
from lm.settings import Architecture, Factoring
from lm.training.adaptation import extend_model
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
    init: AnyPath | None = None,
    pretraining_words: int = 0,
) -> ModelSettings:
    """Train an LSTM language model and store it. The same call resumes an interrupted run.

    Args:
        source: A text file, or an index whose articles are the text.
        out: The model's folder.
        architecture: The factors and the sizes. With `init`, that model's are used instead.
        factoring: How words get their classes.
        training: The optimisation.
        index: The Wikipedia index, which categories, topic inputs and pretraining need.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        overwrite: Whether a different model in `out` is deleted, and not just moved aside.
        init: The folder of a model to adapt to the text.
        pretraining_words: How many words of the articles to learn from first.

    Returns:
        The stored settings, with the validation perplexities.
    """
    base = None if init is None else Model.load(init)
    if base:
        architecture = base.settings.architecture
        factoring = _factoring_of(base, factoring)
    else:
        factoring = settle(factoring, architecture.factors, index)
    if pretraining_words and index is None:
        raise InputError("--pretrain needs --wiki INDEX; make one with build-wikicat")
    if pretraining_words and (base or factoring.tag_in_context):
        raise InputError("--pretrain cannot be given with --init or --tag-in-context")
    base_reference = base.settings.index if base else None
    if init and base_reference and index is None:
        index = Index(Path(Path(init).resolve(), base_reference.path).resolve())
    retriever, index_reference = _open_topic_index(index, architecture, out, device)
    if retriever and base_reference and retriever.fingerprint != base_reference.fingerprint:
        raise InputError(f"{init}: took its topics from another index; give that one as --wiki")
    input_paths = [path for path in (source, index and index.path, init) if path]
    check_output_folder(out, MODEL, input_paths)

    job = [architecture, factoring, training, pretraining_words]
    with ProcessGroup.join(device) as process_group, process_group.work_folder(out, job) as folder:
        run = _Run(architecture, retriever, index_reference, process_group, folder)
        corpus = Corpus.read(source, factoring, folder / "ids")
        if base or pretraining_words:
            corpus = corpus.lowered_if_in_capitals()
        if index and pretraining_words:
            articles = articles_like(corpus, index, pretraining_words, folder / "article-ids")
            lexicon, articles = learn_lexicon(
                articles, architecture.factors, factoring, index, True
            )
            by_size = replace(training, epochs=None, dropout=None, weight_decay=None)
            base = run.fit(articles, lexicon, by_size)
        if base:
            lexicon, arrays = extend_model(base, corpus, factoring.vocabulary)
            corpus = corpus.relabelled(lexicon.link)
            model = run.fit(corpus, lexicon, training.for_adapting(corpus.word_count), arrays)
        else:
            is_index = Path(source).is_dir()
            lexicon, corpus = learn_lexicon(
                corpus, architecture.factors, factoring, index, is_index
            )
            model = run.fit(corpus, lexicon, training)
        if process_group.is_main:
            model_folder = folder / "model"
            model_folder.mkdir(exist_ok=True)
            model.save(model_folder)
            publish(model_folder, out, MODEL, overwrite)
    return model.settings


def _factoring_of(base: Model, given: Factoring) -> Factoring:
    """A text that adapts a model is read as the model's own was."""
    rules = base.lexicon.rules
    if given.language not in (None, rules.text.language):
        raise InputError(f"the model to adapt is in {rules.text.language!r}; leave out --lang")
    return replace(
        given,
        language=rules.text.language,
        lowercase=given.lowercase or rules.text.lowercase,
        tag_in_context=rules.tag_in_context,
    )


@dataclass(frozen=True)
class _Run:
    """What pretraining and adapting have in common."""

    architecture: Architecture
    retriever: Retriever | None
    index_reference: IndexReference | None
    process_group: ProcessGroup
    folder: Path

    def fit(
        self,
        corpus: Corpus,
        lexicon: Lexicon,
        training: Training,
        start: Mapping[str, Floats] | None = None,
    ) -> Model:
        """Train a network on the corpus, from the parameters in `start` or from random ones."""
        training = training.for_text(corpus.word_count)
        # Files of an interrupted run are used only if all of these are the same.
        start_sums = [float(array.sum()) for array in (start or {}).values()]
        run_parts = [corpus.fingerprint, lexicon.rules, self.index_reference, start_sums]
        run_id = digest([*run_parts, self.process_group.world_size])[:16]
        topics = None
        if self.retriever:
            topics = _retrieve_topics(corpus, self.retriever, self.folder / f"{run_id}.npy")

        torch.manual_seed(training.seed % SEED_LIMIT)
        topic_dimensions = self.retriever.dimensions if self.retriever else 0
        network = Network(self.architecture, lexicon, topic_dimensions, training.dropout or 0)
        if start:
            network.load_state_dict({name: torch.tensor(array) for name, array in start.items()})
        multiply_adds = estimate_multiply_adds(network, corpus.word_count, training)
        device = self.process_group.choose_device(multiply_adds)
        classes = [f"{lexicon.size(factor):,} {factor}" for factor in self.architecture.factors]
        log.info(
            f"{'adapting to ' if start else ''}{corpus.word_count:,} words; "
            f"classes: {', '.join(classes)}; {training.epochs} epoch(s) on {device}"
        )
        network.to(device)
        task = Prediction(network, corpus, lexicon, training, topics, is_trained=bool(start))
        checkpoint_path = self.folder / f"{run_id}.safetensors"
        state = Trainer(network, task, training, checkpoint_path, self.process_group).run()
        if training.self_normalise:
            task.centre_normalisers()

        settings = ModelSettings(
            architecture=self.architecture,
            training=training,
            best=state.best,
            history=state.history,
            index=self.index_reference,
        )
        arrays = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        return Model(settings, lexicon, arrays)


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
