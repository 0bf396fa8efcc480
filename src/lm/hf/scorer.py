"""Hugging Face causal and sequence-to-sequence models as scorers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lm.hf.batch import Batch
from lm.hf.framing import SOURCE_FIELD, CausalFraming
from lm.hf.languages import short_code
from lm.hf.loading import Checkpoint
from lm.hf.model import ScoringModel
from lm.hf.seq2seq import Seq2SeqTokenizer
from lm.hf.texts import distinct, distinct_rows, hypothesis_texts, source_texts
from rescoring.arrays import Floats, Ints, concatenated_ranges, group_ids, group_sums
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.runtime.devices import check_device
from rescoring.runtime.progress import progress
from rescoring.scorers.prefix_tree import estimate_sharing
from rescoring.scorers.protocol import TokenScores
from rescoring.storage.folders import digest
from rescoring.text.tokens import Tokens

SAMPLE_ROWS = 500  # to estimate the size of a job
MAX_SPECIAL_TOKENS = 8  # more than a tokeniser adds to a text


class Side(NamedTuple):
    """For some rows of a list: distinct `texts`, each row's place among them, and its line."""

    texts: list[str]
    places: Ints
    path: str
    line_numbers: Ints


class HuggingFaceScorer:
    """Gives each hypothesis's log-probability, and its length in the model's tokens.

    Args:
        name: A folder, or a model's name on the hub. The weights are loaded on first use.
        device: Where to score. With "auto", a GPU is used if the job is large enough to repay it.
        language: The hypotheses' language, by default the model's own. It chooses a multilingual
            model's tag, and the rules for detokenising.
        source_language: The same for the sources.
        prompt: Text to put before each hypothesis, or before each source if the model translates.
            With {source} in it, the source goes there instead.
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
            self._output_language = self.tokenizer.language
            self._input_language = self.tokenizer.source_language
        else:
            self.tokenizer = CausalFraming(self._checkpoint, prompt)
            self._output_language = language
            self._input_language = source_language
        self.language = short_code(self._output_language or "en")
        self._is_conditional = self._checkpoint.config.is_encoder_decoder or SOURCE_FIELD in prompt
        self.fingerprint = self._compute_fingerprint(language, source_language)
        self._model: ScoringModel | None = None
        self._total_steps: float | None = None  # how many tokens the model will compute in all

    def expect(self, table: Table) -> None:
        """Before `table` comes in shards, refuse text that is too long, and size the job."""
        if self._model is not None and len(table) <= SAMPLE_ROWS:
            return  # scoring it finds the same faults as soon
        too_long = self._possibly_too_long_rows(table)
        if len(too_long):
            self._make_batch(table, too_long)
        if len(table):
            sample = self._make_batch(table, np.arange(min(len(table), SAMPLE_ROWS))).hypotheses
            self._total_steps = _estimate_steps(sample) * len(table) / len(sample)

    def score(self, table: Table) -> dict[str, Floats]:
        """Return two columns for `table`: the log-probability `text`, and the length `tokens`."""
        if not len(table):
            return {"text": np.empty(0), "tokens": np.empty(0)}
        rows, places = distinct_rows(table)
        batch = self._make_batch(table, rows)
        log_probs = self._log_probs(batch)
        offsets = batch.label_offsets
        lengths = batch.hypotheses.lengths
        if batch.prompt_lengths is not None:
            log_probs[concatenated_ranges(offsets[:-1], batch.prompt_lengths)] = 0
            lengths = lengths - batch.prompt_lengths
        return {"text": group_sums(log_probs, offsets)[places], "tokens": lengths[places] * 1.0}

    def token_scores(self, table: Table) -> TokenScores:
        """Return the log-probability of each of the model's own tokens, and of each end."""
        if self._is_conditional or not isinstance(self.tokenizer, CausalFraming):
            raise self._checkpoint.error("needs a source, so it has no perplexity of a text alone")
        batch = self._make_batch(table, np.arange(len(table)))
        used, ids = np.unique(batch.hypotheses.ids, return_inverse=True)
        tokens = replace(batch.hypotheses, words=self.tokenizer.names(used.tolist()), ids=ids)
        return TokenScores(tokens, self._log_probs(batch), np.zeros(len(used), bool))

    def _log_probs(self, batch: Batch) -> Floats:
        if self._model is None:
            self._model = ScoringModel(
                self._checkpoint,
                self.tokenizer,
                device=self._device,
                steps=self._total_steps or _estimate_steps(batch.hypotheses),
                bfloat16=self._bfloat16,
            )
        with progress("scoring", len(batch), " hypotheses") as bar:
            return self._model.log_probabilities(batch, bar.update)

    def _compute_fingerprint(self, language: str | None, source_language: str | None) -> str:
        """Weights store it, so an ordinary model's must stay the same from version to version."""
        parts: list[Any] = [self._checkpoint.version(), language or "en", self._prompt]
        adjustments = dict(self.tokenizer.adjustments)
        if self._bfloat16:
            parts.append("bfloat16")
            if self._checkpoint.caps_logits:
                adjustments["logits"] = "unshifted"
        if source_language and self._is_conditional:
            adjustments["source language"] = source_language
        if adjustments:
            parts.append(adjustments)
        return digest(parts)

    def _outputs(self, table: Table, rows: Ints) -> Side:
        """What the model predicts."""
        return self._hypotheses(table, rows, self._output_language)

    def _inputs(self, table: Table, rows: Ints) -> Side:
        """What it is given."""
        return self._sources(table, rows, self._input_language)

    def _hypotheses(self, table: Table, rows: Ints, language: str | None) -> Side:
        texts, places = distinct(hypothesis_texts(table, language, rows))
        return Side(texts, places, table.path, table.hypotheses.line_numbers[rows])

    def _sources(self, table: Table, rows: Ints, language: str | None) -> Side:
        texts = source_texts(table, language, f"hf:{self._checkpoint.name} translates, so it")
        sentences = group_ids(table.offsets)[rows]
        used, places = np.unique(sentences, return_inverse=True)
        return Side([texts[sentence] for sentence in used], places, "--source", sentences + 1)

    def _make_batch(self, table: Table, rows: Ints) -> Batch:
        tokenizer = self.tokenizer
        inputs = self._inputs(table, rows) if self._is_conditional else None
        outputs = self._outputs(table, rows)
        source_rows: Ints = np.zeros(len(rows), np.int64)
        sources = prompt_lengths = None
        if inputs and isinstance(tokenizer, CausalFraming):
            texts = [outputs.texts[place] for place in outputs.places]
            encoded, prompt_lengths = tokenizer.encode_after(texts, inputs.texts, inputs.places)
        else:
            encoded = tokenizer.encode(outputs.texts).take(outputs.places)
        if inputs and isinstance(tokenizer, Seq2SeqTokenizer):
            sources = tokenizer.encode_sources(inputs.texts)
            source_rows = inputs.places
            self._check_lengths("encoder", sources.lengths[source_rows], inputs)
        self._check_lengths("decoder", encoded.lengths + 1, outputs)
        return Batch(encoded, tokenizer.start, tokenizer.end, source_rows, sources, prompt_lengths)

    def _possibly_too_long_rows(self, table: Table) -> Ints:
        """Return the rows that could exceed a limit, given that a token takes at least a byte."""
        limits = (self._checkpoint.max_length(side) for side in ("encoder", "decoder"))
        limit = min(limit or np.inf for limit in limits)
        tokens = table.tokens
        word_bytes = np.array([len(word.encode()) + 1 for word in tokens.words], np.int32)
        row_bytes = group_sums(word_bytes[tokens.ids], tokens.offsets) + len(self._prompt.encode())
        if self._is_conditional and table.sources:
            source_bytes = np.array([len(source.encode()) for source in table.sources])
            row_bytes += source_bytes[group_ids(table.offsets)]
        return np.flatnonzero(row_bytes + MAX_SPECIAL_TOKENS > limit)

    def _check_lengths(self, part: str, lengths: Ints, side: Side) -> None:
        limit = self._checkpoint.max_length(part)
        if limit and lengths.max() > limit:
            line_number = side.line_numbers[np.argmax(lengths > limit)]
            problem = f"longer than the {limit} tokens that hf:{self._checkpoint.name} reads"
            raise InputError.at(side.path, line_number, f"{problem}; split it")


class InverseHuggingFaceScorer(HuggingFaceScorer):
    """The noisy channel: the source's log-probability, given the hypothesis.

    The arguments are those of `HuggingFaceScorer`. The languages are still the list's own, and in
    the prompt, {source} stands for the hypothesis.
    """

    kind = "InverseHF"

    def __init__(
        self,
        name: str,
        device: str = "auto",
        language: str | None = None,
        source_language: str | None = None,
        prompt: str = "",
        bfloat16: bool = False,
    ) -> None:
        super().__init__(name, device, source_language, language, prompt, bfloat16)
        self.language = short_code(self._input_language or "en")
        if not self._is_conditional:
            raise self._checkpoint.error(
                f"does not translate; give a prompt with {SOURCE_FIELD} where the hypothesis goes"
            )

    def score(self, table: Table) -> dict[str, Floats]:
        """Return the log-probability `source`."""
        return {"source": super().score(table)["text"]}

    def _outputs(self, table: Table, rows: Ints) -> Side:
        return self._sources(table, rows, self._output_language)

    def _inputs(self, table: Table, rows: Ints) -> Side:
        return self._hypotheses(table, rows, self._input_language)


def _estimate_steps(hypotheses: Tokens) -> float:
    """Return about how many edges the hypotheses' prefix tree has."""
    tokens_and_ends = len(hypotheses.ids) + len(hypotheses)
    return tokens_and_ends / estimate_sharing(hypotheses)
