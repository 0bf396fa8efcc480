"""The LSTM as a scorer: a column per output factor, and an unknown-word count."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lm.factors.lexicon import OTHER
from lm.model import MODEL, Model, ModelSettings
from lm.scoring.cpu import CpuBackend
from lm.scoring.walk import Topics, TreeWalker
from lm.settings import TOPIC_UNITS
from rescoring.arrays import Bools, Floats, group_ids, group_sums
from rescoring.errors import InputError, check_choice
from rescoring.nbest.table import Table
from rescoring.runtime.devices import torch_device, wants_gpu
from rescoring.scorers.prefix_tree import estimate_sharing
from rescoring.scorers.protocol import OOV_COLUMN
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import StoredFolder, digest
from rescoring.text.tokens import Tokens
from wiki.index import Index

if TYPE_CHECKING:
    from wiki.topics.retriever import Retriever


class LstmScorer:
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
        self.path, self.device, self.topic_per = Path(path), device, topic_per
        self.settings = folder.settings(ModelSettings)
        if skip_normaliser and not self.settings.training.self_normalise:
            raise InputError(
                f"{path}: needs its normaliser; to skip that, train with --self-normalise"
            )
        self.normalise = not skip_normaliser
        self.model = Model.load(path)
        self.language = self.model.lexicon.rules.text.language
        self.retriever = self._retriever()
        self.fingerprint = digest(
            [folder.fingerprint, self.normalise, self.retriever and topic_per]
        )

    @property
    def precision(self) -> str:
        """Keeps a GPU's half-precision scores apart from exact ones in the cache."""
        return "float32" if self.device == "cpu" else "float16 on a GPU"

    @cached_property
    def _cpu_walker(self) -> TreeWalker:
        return TreeWalker(self.model, CpuBackend(), self.normalise)

    @cached_property
    def _gpu_walker(self) -> TreeWalker:
        from lm.scoring.gpu.choose import gpu_walker

        return gpu_walker(self.model, torch_device(self.device), self.normalise)

    def multiply_adds(self, tokens: Tokens) -> float:
        """About how much arithmetic these sentences take."""
        used = ("layers.", "outputs.") if self.normalise else ("layers.",)
        weights = sum(a.size for name, a in self.model.arrays.items() if name.startswith(used))
        return weights * (len(tokens.ids) + len(tokens)) / estimate_sharing(tokens)

    def score(self, table: Table) -> dict[str, Floats]:
        tokens = self.model.lexicon.tokens_of(table)
        classes = self.model.lexicon.encode(tokens.words)
        unknown = group_sums((classes["word"] == OTHER)[tokens.ids], tokens.offsets)
        on_gpu = wants_gpu(self.device, self.multiply_adds(tokens))
        walker = self._gpu_walker if on_gpu else self._cpu_walker
        scores = walker.log_probabilities(tokens, classes, self._topics(table))
        return {
            **dict(zip(self.settings.architecture.outputs, scores.T, strict=True)),
            OOV_COLUMN: unknown,
        }

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        lexicon = self.model.lexicon
        tokens = lexicon.words_of(table)
        known = set(lexicon.rules.classes["word"])
        return tokens, np.array([word not in known for word in tokens.words], bool)

    def _retriever(self) -> "Retriever | None":
        reference, retrieval = self.settings.index, self.settings.architecture.topic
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

    def _topics(self, table: Table) -> Topics | None:
        if (retriever := self.retriever) is None:
            return None
        tokens = self.model.lexicon.words_of(table)
        if self.topic_per == "list":
            articles, numbers = (
                retriever.nearest(tokens, table.offsets).articles,
                group_ids(table.offsets),
            )
        else:
            found = np.sort(retriever.nearest(tokens).articles, axis=1)
            articles, numbers = np.unique(found, axis=0, return_inverse=True)
        return Topics(numbers, lambda topics: retriever.mean_vectors(articles[topics]))
