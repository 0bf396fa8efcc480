"""Running a Hugging Face encoder over many texts, in batches of like length."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lm.hf.batch import pad_tokens, padded_batches, tokens_from_ids
from lm.hf.loading import Checkpoint
from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.neural.packed_linear import pack_products
from rescoring.runtime.devices import check_device
from rescoring.runtime.progress import progress
from rescoring.storage.folders import digest
from rescoring.text.tokens import Tokens

BATCH_TOKENS = {"cpu": 384, "cuda": 32768}
INPUT_NAMES = ("input_ids", "token_type_ids")

# Each input of a model, by its name.
Encoded = Mapping[str, Tokens]


class EncoderScorer:
    """The base of the scorers whose model reads a whole text at once.

    Args:
        name: A folder, or a model's name on the hub. The weights are loaded on first use.
        device: Where to score. With "auto", a GPU is used if the job is large enough to repay it.
        language: The hypotheses' language, for detokenising.
        source_language: The same for the sources.
        bfloat16: Whether to multiply in bfloat16 where the hardware has it.
    """

    prefix: str  # with which --model names it
    auto_class: str

    def __init__(
        self,
        name: str,
        device: str = "auto",
        language: str | None = None,
        source_language: str | None = None,
        bfloat16: bool = False,
    ) -> None:
        check_device(device)
        self.checkpoint = Checkpoint(name, self.auto_class, self.prefix)
        self.tokenizer = self.checkpoint.load_tokenizer()
        self.title = self.prefix + name
        self.device = device
        self.text_language = language
        self.source_language = source_language
        self.bfloat16 = bfloat16
        version = self.checkpoint.version()
        self.fingerprint = digest([self.prefix, version, language, source_language, bfloat16])
        self._model: Any = None
        self.expected_tokens = 0

    def expect(self, table: Table) -> None:
        """Size the job before `table` comes in shards."""
        self.expected_tokens = len(table.tokens.ids)

    def model(self, tokens: int) -> Any:
        """Return the model, loaded on a device that suits a job of at least this many tokens."""
        if self._model is None:
            model = self.checkpoint.load_model(self.device, max(tokens, self.expected_tokens))
            # Without AVX-512, torch's own product is the faster on batches as large as these.
            if self.bfloat16 or torch.backends.cpu.get_cpu_capability() == "AVX512":
                pack_products(model, bfloat16=self.bfloat16)
            self._model = model
        return self._model

    def encode(self, path: str, line_numbers: Ints, *texts: list[str]) -> Encoded:
        """Tokenise texts or pairs of them. One that is too long is refused, by its line."""
        encoded = self.tokenizer(*texts, return_attention_mask=False)
        inputs = {name: tokens_from_ids(encoded[name]) for name in INPUT_NAMES if name in encoded}
        limit = self.checkpoint.max_length("encoder") or np.inf
        # RoBERTa's positions start after its padding index.
        if re.search("roberta|camembert|mpnet", self.checkpoint.config.model_type):
            limit -= 2
        is_too_long = inputs["input_ids"].lengths > limit
        if is_too_long.any():
            problem = f"longer than the {limit} tokens that {self.title} reads; split it"
            raise InputError.at(path, line_numbers[is_too_long.argmax()], problem)
        return inputs

    @torch.inference_mode()
    def run(
        self, inputs: Encoded, compute: Callable[[Any, dict[str, Tensor], Ints], Tensor]
    ) -> Floats:
        """Return compute(model, padded inputs, rows) for all the rows, in their own order."""
        model = self.model(len(inputs["input_ids"].ids))
        lengths = inputs["input_ids"].lengths
        batches = list(padded_batches(lengths, BATCH_TOKENS[model.device.type]))
        parts = []
        with progress(self.title, len(lengths), " texts") as bar:
            for rows in batches:
                padded = {}
                for name, tokens in inputs.items():
                    batch = tokens.take(rows)
                    pad_id = self.tokenizer.pad_token_id if name == "input_ids" else 0
                    padded[name], padded["attention_mask"] = pad_tokens(
                        batch, pad_id or 0, max(1, batch.lengths.max()), model.device
                    )
                parts.append(compute(model, padded, rows).float().cpu().numpy())
                bar.update(len(rows))
        return np.concatenate(parts)[np.argsort(np.concatenate(batches))]
