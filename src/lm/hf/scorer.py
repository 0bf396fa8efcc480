"""Hugging Face causal and sequence-to-sequence models as scorers."""

from typing import Any

import numpy as np

from lm.hf.batch import Batch
from lm.hf.framing import CausalFraming
from lm.hf.languages import short_code
from lm.hf.loading import Checkpoint
from lm.hf.model import ScoringModel
from lm.hf.seq2seq import Seq2SeqTokenizer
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
MAX_SPECIAL_TOKENS = 8  # more than a tokeniser adds to a text


class HuggingFaceScorer:
    """Gives each hypothesis's log-probability, and its length in the model's tokens.

    Args:
        name: A folder, or a model's name on the hub. The weights are loaded on first use.
        device: Where to score. With "auto", a GPU is used if the job is large enough to repay it.
        language: The hypotheses' language, by default the model's own. It chooses a multilingual
            model's tag, and the rules for detokenising.
        source_language: The same for the sources.
        prompt: Text to put before each hypothesis, or before each source if the model translates.
        bfloat16: Whether to multiply in bfloat16 where the hardware has it.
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
        self._checkpoint = Checkpoint(name)
        self.tokenizer: CausalFraming | Seq2SeqTokenizer
        if self._checkpoint.config.is_encoder_decoder:
            self.tokenizer = Seq2SeqTokenizer(self._checkpoint, prompt, language, source_language)
            self.language = short_code(self.tokenizer.language or "en")
        else:
            self.tokenizer = CausalFraming(self._checkpoint, prompt)
            self.language = short_code(language or "en")
        self.fingerprint = self._compute_fingerprint(language, source_language)
        self._model: ScoringModel | None = None
        self._total_steps: float | None = None  # how many tokens the model will compute in all

    def expect(self, table: Table) -> None:
        """Before `table` comes in shards, refuse text that is too long, and size the job."""
        if not len(table):
            return
        self._check_all_lengths(table)
        sample = self._encode_hypotheses(table, np.arange(min(len(table), SAMPLE_ROWS)))
        self._total_steps = _estimate_steps(sample) * len(table) / len(sample)

    def score(self, table: Table) -> dict[str, Floats]:
        """Return two columns for `table`: the log-probability `text`, and the length `tokens`."""
        if not len(table):
            return {"text": np.empty(0), "tokens": np.empty(0)}
        batch = self._make_batch(table)
        if self._model is None:
            self._model = ScoringModel(
                self._checkpoint,
                self.tokenizer,
                device=self._device,
                steps=self._total_steps or _estimate_steps(batch.hypotheses),
                bfloat16=self._bfloat16,
            )
        with progress("scoring", len(table), " hypotheses") as bar:
            log_probs = self._model.log_probabilities(batch, bar.update)
        return {"text": log_probs, "tokens": batch.hypotheses.lengths.astype(np.float64)}

    def _compute_fingerprint(self, language: str | None, source_language: str | None) -> str:
        """Weights store it, so an ordinary model's must stay the same from version to version."""
        parts: list[Any] = [self._checkpoint.version(), language or "en", self._prompt]
        adjustments = dict(self.tokenizer.adjustments)
        if self._bfloat16:
            parts.append("bfloat16")
            if self._checkpoint.caps_logits:
                adjustments["logits"] = "unshifted"
        if source_language and isinstance(self.tokenizer, Seq2SeqTokenizer):
            adjustments["source language"] = source_language
        if adjustments:
            parts.append(adjustments)
        return digest(parts)

    def _make_batch(self, table: Table) -> Batch:
        hypotheses = self._encode_hypotheses(table, np.arange(len(table)))
        sources = self._encode_sources(table)
        if sources is None:
            source_rows: Ints = np.zeros(len(table), np.int64)
        else:
            source_rows = group_ids(table.offsets)
        return Batch(hypotheses, self.tokenizer.start, self.tokenizer.end, source_rows, sources)

    def _check_all_lengths(self, table: Table) -> None:
        """Encode whatever could be too long for the model, which raises an error if it is."""
        self._encode_sources(table)
        self._encode_hypotheses(table, self._possibly_too_long_rows(table))

    def _possibly_too_long_rows(self, table: Table) -> Ints:
        """Return the rows that could exceed the limit, given that a token takes at least a byte."""
        limit = self._checkpoint.max_length("decoder") or np.inf
        tokens = table.tokens
        word_bytes = np.array([len(word.encode()) + 1 for word in tokens.words], np.int32)
        prompt_bytes = len(self._prompt.encode())
        row_bytes = group_sums(word_bytes[tokens.ids], tokens.offsets) + prompt_bytes
        return np.flatnonzero(row_bytes + MAX_SPECIAL_TOKENS > limit)

    def _encode_hypotheses(self, table: Table, rows: Ints) -> Tokens:
        words = table.tokens.take(rows)
        if not len(rows):
            return words
        texts = detokenised(words, self.language) if table.is_tokenised else words.lines()
        encoded = self.tokenizer.encode(texts)
        line_numbers = table.hypotheses.line_numbers[rows]
        self._check_lengths("decoder", encoded.lengths + 1, table.path, line_numbers)
        return encoded

    def _encode_sources(self, table: Table) -> Tokens | None:
        """Return the token ids of the table's sources, or None if the model reads no sources."""
        if not isinstance(self.tokenizer, Seq2SeqTokenizer):
            return None
        if table.sources is None:
            raise InputError(
                f"hf:{self._checkpoint.name} translates, so it needs the source text; give --source"
            )
        words = merge_subwords(Tokens.from_lines(table.sources))
        if table.source_conventions.is_tokenised():
            language = self.tokenizer.source_language or table.source_conventions.language
            texts = detokenised(words, short_code(language))
        else:
            texts = words.lines()
        encoded = self.tokenizer.encode_sources(texts)
        line_numbers = np.arange(len(encoded)) + 1
        self._check_lengths("encoder", encoded.lengths, "--source", line_numbers)
        return encoded

    def _check_lengths(self, side: str, lengths: Ints, path: str, line_numbers: Ints) -> None:
        limit = self._checkpoint.max_length(side)
        if limit and lengths.max() > limit:
            first_too_long = np.argmax(lengths > limit)
            problem = f"longer than the {limit} tokens that hf:{self._checkpoint.name} reads"
            raise InputError.at(path, line_numbers[first_too_long], f"{problem}; split it")


def _estimate_steps(hypotheses: Tokens) -> float:
    """Return about how many edges the hypotheses' prefix tree has."""
    tokens_and_ends = len(hypotheses.ids) + len(hypotheses)
    return tokens_and_ends / estimate_sharing(hypotheses)
