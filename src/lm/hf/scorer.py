"""Hugging Face causal and sequence-to-sequence models as scorers."""

from typing import Any

import numpy as np

from lm.hf.batch import Batch
from lm.hf.framing import CausalFraming, TranslationFraming
from lm.hf.languages import short_code
from lm.hf.loading import Checkpoint
from lm.hf.model import ScoringModel
from rescoring.arrays import Floats, Ints, group_ids, group_sums
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.runtime.devices import check_device
from rescoring.runtime.progress import progress
from rescoring.scorers.prefix_tree import estimate_sharing
from rescoring.storage.folders import digest
from rescoring.text.normalisation import detokenised
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens

SAMPLE_ROWS = 500  # to estimate the size of a job
SPARE_TOKENS = 8  # more than a tokeniser adds to a text


class HuggingFaceScorer:
    """Gives each hypothesis's log-probability, and its length in the model's tokens.

    `name` is a folder or a name on the hub. `language` and `source_language` choose a multilingual
    model's tags, and how tokenised text is joined; they default to the model's own.
    """

    kind = "HF"

    def __init__(
        self,
        name: str,
        device: str = "auto",
        language: str | None = None,
        source_language: str | None = None,
        prompt: str = "",
        bfloat16: bool = False,
    ) -> None:
        check_device(device)
        self._device = device
        self._prompt = prompt
        self._bfloat16 = bfloat16
        self._checkpoint = checkpoint = Checkpoint(name)
        self.framing: CausalFraming | TranslationFraming
        if checkpoint.config.is_encoder_decoder:
            self.framing = TranslationFraming(checkpoint, prompt, language, source_language)
            self.language = short_code(self.framing.language or "en")
        else:
            self.framing = CausalFraming(checkpoint, prompt)
            self.language = short_code(language or "en")
        self.fingerprint = self._fingerprint(language, source_language)
        self._model: ScoringModel | None = None
        self._steps: float | None = None  # how many tokens the model will compute in all

    def expect(self, table: Table) -> None:
        """Before this table comes in shards, refuse text that is too long, and size the job."""
        if not len(table):
            return
        self._encode_sources(table)
        self._encode(table, self._long_rows(table))
        sample = self._encode(table, np.arange(min(len(table), SAMPLE_ROWS)))
        self._steps = _steps(sample) * len(table) / len(sample)

    def score(self, table: Table) -> dict[str, Floats]:
        """The columns `text` and `tokens`."""
        if not len(table):
            return {"text": np.empty(0), "tokens": np.empty(0)}
        batch = self._batch(table)
        if self._model is None:
            steps = self._steps or _steps(batch.hypotheses)
            self._model = ScoringModel(
                self._checkpoint, self.framing, self._device, steps, self._bfloat16
            )
        with progress("scoring", len(table), " hypotheses") as bar:
            scores = self._model.log_probabilities(batch, bar.update)
        return {"text": scores, "tokens": batch.hypotheses.lengths.astype(np.float64)}

    def _fingerprint(self, language: str | None, source_language: str | None) -> str:
        """Weights store it, so an ordinary model's must stay the same from version to version."""
        parts: list[Any] = [self._checkpoint.version(), language or "en", self._prompt]
        adjustments = dict(self.framing.adjustments)
        if self._bfloat16:
            parts.append("bfloat16")
        if self._bfloat16 and self._checkpoint.caps_logits:
            adjustments["logits"] = "unshifted"
        if source_language and isinstance(self.framing, TranslationFraming):
            adjustments["source language"] = source_language
        if adjustments:
            parts.append(adjustments)
        return digest(parts)

    def _batch(self, table: Table) -> Batch:
        hypotheses = self._encode(table, np.arange(len(table)))
        sources = self._encode_sources(table)
        roots = np.zeros(len(table), np.int64) if sources is None else group_ids(table.offsets)
        return Batch(hypotheses, self.framing.start, self.framing.end, roots, sources)

    def _long_rows(self, table: Table) -> Ints:
        """The rows that could be too long. A token takes at least a byte."""
        limit = self._checkpoint.max_length("decoder") or np.inf
        tokens = table.tokens
        word_bytes = np.array([len(word.encode()) + 1 for word in tokens.words], np.int32)
        sizes = group_sums(word_bytes[tokens.ids], tokens.offsets) + len(self._prompt.encode())
        return np.flatnonzero(sizes + SPARE_TOKENS > limit)

    def _encode(self, table: Table, rows: Ints) -> Tokens:
        words = table.tokens.take(rows)
        if not len(rows):
            return words
        texts = detokenised(words, self.language) if table.is_tokenised else words.lines()
        encoded = self.framing.encode(texts)
        lines = table.hypotheses.line_numbers[rows]
        self._check_lengths("decoder", encoded.lengths + 1, table.path, lines)
        return encoded

    def _encode_sources(self, table: Table) -> Tokens | None:
        if not isinstance(self.framing, TranslationFraming):
            return None
        if table.sources is None:
            raise InputError(
                f"hf:{self._checkpoint.name} translates, so it needs the source text; give --source"
            )
        words = merge_subwords(Tokens.from_lines(table.sources))
        if table.source_conventions.is_tokenised():
            language = self.framing.source_language or table.source_conventions.language
            texts = detokenised(words, short_code(language))
        else:
            texts = words.lines()
        encoded = self.framing.encode_sources(texts)
        self._check_lengths("encoder", encoded.lengths, "--source", np.arange(len(encoded)) + 1)
        return encoded

    def _check_lengths(self, side: str, lengths: Ints, path: str, lines: Ints) -> None:
        limit = self._checkpoint.max_length(side)
        if limit and lengths.max() > limit:
            problem = f"longer than the {limit} tokens that hf:{self._checkpoint.name} reads"
            raise InputError.at(path, lines[np.argmax(lengths > limit)], f"{problem}; split it")


def _steps(hypotheses: Tokens) -> float:
    """About how many edges their prefix tree has."""
    return (len(hypotheses.ids) + len(hypotheses)) / estimate_sharing(hypotheses)
