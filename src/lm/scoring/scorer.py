"""The LSTM as a scorer: a log-probability for each output factor, and an OOV count."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lm.factors.tags import word_of
from lm.model import MODEL, Model, ModelSettings
from lm.scoring.cpu import CpuBackend
from lm.scoring.walk import SentenceTopics, TreeWalker
from lm.settings import TOPIC_UNITS
from rescoring.arrays import Bools, Floats, group_ids, group_sums
from rescoring.errors import InputError, check_choice
from rescoring.nbest.table import Table
from rescoring.runtime.devices import torch_device, wants_gpu
from rescoring.scorers.prefix_tree import estimate_sharing
from rescoring.scorers.protocol import OOV_COLUMN, TokenScores
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import StoredFolder, digest
from rescoring.text.tokens import Tokens
from wiki.index import Index

if TYPE_CHECKING:
    from wiki.topics.retriever import Retriever


class LstmScorer:
    """Scores hypotheses with a factored LSTM language model.

    Args:
        path: The folder that train-lm wrote.
        device: Where to score. With "auto", a GPU is used if the job is large enough to repay it.
        skip_normaliser: Whether to take logits as log-probabilities, which only a self-normalised
            model allows.
        topic_per: For a model with a topic input, whether each sentence's n-best "list" or each
            "hypothesis" gets its own topic vector.
    """

    kind = "LSTM"

    def __init__(
        self,
        path: AnyPath,
        device: str = "auto",
        skip_normaliser: bool = False,
        topic_per: str = "list",
    ) -> None:
        check_choice("topic unit", topic_per, TOPIC_UNITS)
        folder = StoredFolder(path, MODEL)
        self.path = Path(path)
        self.device = device
        self.topic_per = topic_per
        self.settings = folder.settings(ModelSettings)
        if skip_normaliser and not self.settings.training.self_normalise:
            raise InputError(
                f"{path}: needs its normaliser; to skip that, train with --self-normalise"
            )
        self.normalise = not skip_normaliser
        self.model = Model.load(path)
        self.language = self.model.lexicon.rules.text.language
        self.retriever = self._load_retriever()
        topic_unit = None if self.retriever is None else topic_per
        self.fingerprint = digest([folder.fingerprint, self.normalise, topic_unit])

    @property
    def precision(self) -> str:
        """The cache key that keeps a GPU's half-precision scores apart from exact ones."""
        return "float32" if self.device == "cpu" else "float16 on a GPU"

    def multiply_adds(self, tokens: Tokens) -> float:
        """Return about how many multiply-adds it takes to score the sentences of `tokens`."""
        prefixes = ("layers.", "outputs.") if self.normalise else ("layers.",)
        parameter_count = 0
        for name, array in self.model.arrays.items():
            if name.startswith(prefixes):
                parameter_count += array.size
        words_and_ends = len(tokens.ids) + len(tokens)
        return parameter_count * words_and_ends / estimate_sharing(tokens)

    def score(self, table: Table) -> dict[str, Floats]:
        """Return a column of log-probabilities for each output factor, and one of OOV counts.

        With an open vocabulary, `word` has the probability of each rare word's class, and `rare`
        that of the word within it. Only words that training never saw then count as OOV.
        """
        lexicon = self.model.lexicon
        tokens = lexicon.tokens_of(table)
        classes = lexicon.encode(tokens.words)
        is_oov = lexicon.is_oov(tokens.words)

        on_gpu = wants_gpu(self.device, self.multiply_adds(tokens))
        walker = self._gpu_walker if on_gpu else self._cpu_walker
        log_probs = walker.log_probabilities(tokens, classes, self._retrieve_topics(table))
        columns = dict(zip(self.settings.architecture.outputs, log_probs.T, strict=True))
        if lexicon.is_open:
            rare_log_probs = lexicon.rare_log_probs(tokens.words, classes["word"])
            columns["rare"] = group_sums(rare_log_probs[tokens.ids], tokens.offsets)
        columns[OOV_COLUMN] = group_sums(is_oov[tokens.ids], tokens.offsets)
        return columns

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        """Return the hypotheses as the model reads them, and which distinct words are OOV."""
        lexicon = self.model.lexicon
        tokens = lexicon.prepare_words(table)
        return tokens, lexicon.is_oov(tokens.words)

    def token_scores(self, table: Table) -> TokenScores:
        """Return each word's log-probability under the word factor, computed on the CPU."""
        lexicon = self.model.lexicon
        outputs = self.settings.architecture.outputs
        if "word" not in outputs:
            raise InputError(f"{self.path}: does not predict words, so it has no perplexity")
        tokens = lexicon.tokens_of(table)
        classes = lexicon.encode(tokens.words)
        topics = self._retrieve_topics(table)
        log_probs = self._cpu_walker.token_log_probabilities(tokens, classes, topics)
        log_probs = log_probs[:, outputs.index("word")]
        if lexicon.is_open:
            rare_log_probs = lexicon.rare_log_probs(tokens.words, classes["word"])
            log_probs += np.insert(rare_log_probs[tokens.ids], tokens.offsets[1:], 0)
        words = replace(tokens, words=[word_of(token) for token in tokens.words])
        return TokenScores(words, log_probs, lexicon.is_oov(tokens.words))

    @cached_property
    def _cpu_walker(self) -> TreeWalker:
        return TreeWalker(self.model, CpuBackend(), self.normalise)

    @cached_property
    def _gpu_walker(self) -> TreeWalker:
        from lm.scoring.gpu.choose import gpu_walker

        return gpu_walker(self.model, torch_device(self.device), self.normalise)

    def _load_retriever(self) -> "Retriever | None":
        """Open the index that the topic input was trained with, if the model has that input."""
        reference = self.settings.index
        retrieval = self.settings.architecture.topic
        if not (reference and retrieval):
            return None
        path = (self.path.resolve() / reference.path).resolve()
        if not path.exists():
            raise InputError(f"{self.path}: its topic input needs the index {path}; put that back")
        retriever = Index(path).retriever(retrieval, self.device)
        if retriever.fingerprint != reference.fingerprint:
            raise InputError(
                f"{path}: has changed since {self.path} was trained on it; train again"
            )
        return retriever

    def _retrieve_topics(self, table: Table) -> SentenceTopics | None:
        """Find each hypothesis's topic: the mean vector of the nearest articles."""
        retriever = self.retriever
        if retriever is None:
            return None
        tokens = self.model.lexicon.prepare_words(table)
        if self.topic_per == "list":
            articles = retriever.nearest(tokens, table.offsets).articles
            topic_ids = group_ids(table.offsets)
        else:
            # Hypotheses with the same articles get the same topic, and so can share prefixes.
            nearest = np.sort(retriever.nearest(tokens).articles, axis=1)
            articles, topic_ids = np.unique(nearest, axis=0, return_inverse=True)
        return SentenceTopics(topic_ids, lambda ids: retriever.mean_vectors(articles[ids]))
