"""Sentence embeddings as scorers: similarity to the source, and as an MBR utility."""

import json
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from lm.hf.encoder import EncoderScorer
from lm.hf.texts import distinct, hypothesis_texts, source_texts
from rescoring.arrays import Floats, Ints, group_ids, group_sums
from rescoring.nbest.table import Table
from rescoring.scorers.expectation import PseudoReferences
from rescoring.storage.folders import digest

POOLING_MODES = {"mean": "pooling_mode_mean_tokens", "cls": "pooling_mode_cls_token"}
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"Tanh": torch.tanh, "Identity": torch.clone}


class EmbeddingScorer(EncoderScorer):
    """Scores by the cosine of sentence embeddings, as sentence-transformers makes them.

    Args:
        prompt: Text to put before every sentence, such as E5's "query: ".
        mbr_temperature: As for `Mbr`. The other arguments are those of `EncoderScorer`.
    """

    kind = "Embedding"
    prefix = "embed:"
    auto_class = "AutoModel"
    reads_sources = True

    def __init__(
        self,
        name: str,
        device: str = "auto",
        language: str | None = None,
        source_language: str | None = None,
        bfloat16: bool = False,
        prompt: str = "",
        mbr_temperature: float | None = None,
    ) -> None:
        super().__init__(name, device, language, source_language, bfloat16)
        self.prompt = prompt
        self.temperature = mbr_temperature
        self.fingerprint = digest([self.fingerprint, prompt, mbr_temperature])

    def cache_key(self, table: Table) -> str:
        """The scores depend on the pseudo-references and their weights too."""
        return PseudoReferences.of(table, self.temperature).digest()

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the expected cosine with the pseudo-references, `mbr`; and any `source`'s."""
        references, probs = PseudoReferences.of(table, self.temperature)
        vectors = reference_vectors = self._embed_rows(table)
        if references is not table:
            reference_vectors = self._embed_rows(references)
        sentences = group_ids(table.offsets)
        means = group_sums(reference_vectors * probs[:, None], references.offsets)
        scores = {"mbr": (vectors * means[sentences]).sum(1)}
        if self.reads_sources and table.sources is not None:
            texts = source_texts(table, self.source_language, self.title)
            sources = self._embed(texts, "--source", np.arange(len(texts)) + 1)
            scores["source"] = (vectors * sources[sentences]).sum(1)
        return scores

    def _embed_rows(self, table: Table) -> Floats:
        texts = hypothesis_texts(table, self.text_language)
        return self._embed(texts, table.path, table.hypotheses.line_numbers)

    def _embed(self, texts: list[str], path: str, line_numbers: Ints) -> Floats:
        """Return unit vectors."""
        texts, places = distinct([self.prompt + text for text in texts])
        inputs = self.encode(path, line_numbers[np.unique(places, return_index=True)[1]], texts)
        return self.run(inputs, self._embed_batch).astype(np.float64)[places]

    def _embed_batch(self, model: Any, inputs: dict[str, Tensor], rows: Ints) -> Tensor:
        pooling, layers = self._head
        states = model(**inputs)[0].float()
        mask = inputs["attention_mask"][:, :, None]
        vectors = (
            states[:, 0] if pooling == "cls" else (states * mask).sum(1) / mask.sum(1).clamp(1)
        )
        for layer in layers:
            vectors = layer(vectors)
        return torch.nn.functional.normalize(vectors, dim=1)

    @cached_property
    def _head(self) -> tuple[str, list[Callable[[Tensor], Tensor]]]:
        """The pooling, and the layers after it. They are read as data: no module is imported."""
        pooling = "mean"
        layers: list[Callable[[Tensor], Tensor]] = []
        for module in self._read_json("modules.json") or ():
            kind = str(module.get("type")).rpartition(".")[2]
            if kind in ("Transformer", "Normalize"):
                continue
            config = self._read_json(f"{module.get('path')}/config.json") or {}
            modes = [
                mode
                for mode, key in POOLING_MODES.items()
                if config.get(key) or config.get("pooling_mode") == mode
            ]
            activation = ACTIVATIONS.get(str(config.get("activation_function")).rpartition(".")[2])
            weights = kind == "Dense" and self.checkpoint.file(
                f"{module['path']}/model.safetensors"
            )
            if kind == "Pooling" and len(modes) == 1:
                pooling = modes[0]
            elif weights and activation:
                layers += [partial(_dense, load_file(weights)), activation]
            else:
                raise self.checkpoint.error(
                    f"has a {kind} module that is not supported; give a model with mean or CLS "
                    "pooling, or score with your own py: function"
                )
        return pooling, layers

    def _read_json(self, name: str) -> Any:
        path = self.checkpoint.file(name)
        try:
            return path and json.loads(path.read_bytes())
        except ValueError as error:
            raise self.checkpoint.error(f"its {name} is damaged; copy it again") from error


def _dense(weights: dict[str, Tensor], vectors: Tensor) -> Tensor:
    weights = {name: tensor.to(vectors) for name, tensor in weights.items()}
    return torch.nn.functional.linear(vectors, weights["linear.weight"], weights.get("linear.bias"))


class EmbeddingMbr(EmbeddingScorer):
    """MBR with the cosine as its utility, and nothing else."""

    kind = "MBR"
    prefix = "mbr:embed:"
    reads_sources = False
