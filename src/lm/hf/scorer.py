"""Hugging Face causal and sequence-to-sequence models as scorers."""

from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lm.packed import pack_products
from lm.scoring.tree import PrefixTree, batches, sharing
from rescoring.arrays import Floats, Ints, group_of, offsets_of
from rescoring.conventions import is_tokenised
from rescoring.devices import check_device, torch_device
from rescoring.errors import InputError, import_extra
from rescoring.files import checksum
from rescoring.progress import progress
from rescoring.store import digest
from rescoring.subwords import whole_words
from rescoring.table import Table
from rescoring.text import detokenised
from rescoring.tokens import Tokens

CACHE_BYTES = {"cpu": 1 << 30, "cuda": 1 << 32}  # of keys and values, if no prefix were shared


class HuggingFaceScorer:
    """Loads only safetensors weights, and never a model's own code."""

    kind = "HF"

    def __init__(
        self,
        name: str,
        device: str = "auto",
        language: str = "en",
        source_language: str = "en",
        prompt: str = "",
        bfloat16: bool = False,
    ) -> None:
        self.transformers = import_extra("transformers")
        self.walk = import_module("lm.hf.walk")  # which needs transformers
        self.transformers.logging.set_verbosity_error()
        self.transformers.logging.disable_progress_bar()
        self.name, self.language, self.prompt = name, language, prompt
        self.source_language = source_language
        check_device(device)
        self.device = device
        self.bfloat16 = bfloat16
        self._model: Any = None
        self.config = self._load("AutoConfig")
        self.needs_sources = self.config.is_encoder_decoder
        files = sorted(path for path in Path(name).glob("*") if path.is_file())
        version = list(map(checksum, files)) if files else [name, self._commit()]
        self.fingerprint = digest([version, language, prompt, *["bfloat16"] * bfloat16])

    def _commit(self) -> str:
        return Path(self.transformers.utils.cached_file(self.name, "config.json")).parent.name

    def _load(self, loader: str, **options: Any) -> Any:
        try:
            return getattr(self.transformers, loader).from_pretrained(
                self.name, trust_remote_code=False, **options
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"hf:{self.name}: {str(error).splitlines()[0]}; check the name"
            ) from error

    @cached_property
    def tokenizer(self) -> Any:
        return self._load("AutoTokenizer")

    def _model_for(self, pieces: Tokens) -> Any:
        """The model, on the device that suits the first text that it scores."""
        if self._model is None:
            loader = "AutoModelForSeq2SeqLM" if self.needs_sources else "AutoModelForCausalLM"
            model = self._load(loader, use_safetensors=True, dtype=torch.float32).eval()
            steps = (len(pieces.ids) + len(pieces)) / sharing(pieces)
            model.to(torch_device(self.device, steps * model.num_parameters()))
            pack_products(model, model.get_output_embeddings(), self.bfloat16)
            if self.needs_sources:
                self.walk.share_sources(model)
            self._model = model
        return self._model

    def score(self, table: Table) -> dict[str, Floats]:
        sources = self._sources(table) if self.needs_sources else None
        tokens = table.tokens
        pieces = self.encode(
            detokenised(tokens, self.language) if table.is_tokenised else tokens.lines()
        )
        self._check_lengths(pieces.lengths + 1, table.path, table.hypotheses.line_numbers)
        scores = self.log_probabilities(pieces, group_of(table.offsets), sources)
        return {"text": scores, "tokens": pieces.lengths.astype(np.float64)}

    def _sources(self, table: Table) -> list[str]:
        if table.sources is None:
            raise InputError(
                f"hf:{self.name} translates, so it needs the source text; give --source"
            )
        tokens = whole_words(Tokens.from_lines(table.sources))
        texts = (
            detokenised(tokens, self.source_language) if is_tokenised(tokens) else tokens.lines()
        )
        sources = [self.prompt + text for text in texts]
        lengths = np.array(list(map(len, self.tokenizer(sources)["input_ids"])))
        self._check_lengths(lengths, "--source", np.arange(len(sources)) + 1)
        return sources

    def _check_lengths(self, lengths: Ints, path: str, lines: Ints) -> None:
        limit = getattr(self.config, "max_position_embeddings", None) or np.inf
        for line in lines[lengths > limit][:1]:
            problem = f"longer than the {limit} tokens that hf:{self.name} reads; split it"
            raise InputError.at(path, line, problem)

    def encode(self, texts: list[str]) -> Tokens:
        """The model's token numbers, without the first and last special ones."""
        if self.needs_sources:
            found = [ids[:-1] for ids in self.tokenizer(text_target=texts)["input_ids"]]
        else:
            found = self.tokenizer(
                [self.prompt + text for text in texts], add_special_tokens=False
            )["input_ids"]
        ids = np.fromiter((token for ids in found for token in ids), np.int32)
        return Tokens([], ids, offsets_of([len(ids) for ids in found]))

    @property
    def boundaries(self) -> tuple[int, int]:
        """The tokens that start and end a sentence."""
        end = self.tokenizer.eos_token_id
        start = (
            self.config.decoder_start_token_id
            if self.needs_sources
            else self.tokenizer.bos_token_id
        )
        if end is None:
            raise InputError(
                f"hf:{self.name}: has no end-of-text token; give a model that writes text"
            )
        return end if start is None else start, end

    @torch.inference_mode()
    def log_probabilities(
        self, pieces: Tokens, sentences: Ints, sources: list[str] | None
    ) -> Floats:
        model = self._model_for(pieces)
        token_bytes = 8 * self.config.num_hidden_layers * self.config.hidden_size
        scores = np.empty(len(pieces))
        with progress("scoring", len(pieces), " hypotheses") as bar:
            for rows in batches(pieces.offsets, CACHE_BYTES[model.device.type] // token_bytes):
                part = pieces.take(rows)
                roots = np.zeros(len(part), np.int64)
                encoded: tuple[Tensor, ...] = ()
                if sources:
                    distinct, roots = np.unique(sentences[rows], return_inverse=True)
                    encoded = self._encoded(model, [sources[sentence] for sentence in distinct])
                tree = PrefixTree.build(part.ids + 1, part.offsets, roots)
                edges = self.walk.edge_scores(
                    model, tree, self.boundaries, roots.max() + 1, encoded
                )
                scores[rows] = tree.path_sums(edges[:, None])[:, 0]
                bar.update(len(part))
        return scores

    def _encoded(self, model: Any, sources: list[str]) -> tuple[Tensor, ...]:
        batch = self.tokenizer(sources, padding=True, return_tensors="pt").to(model.device)
        output = model.get_encoder()(input_ids=batch.input_ids, attention_mask=batch.attention_mask)
        return output[0], batch.attention_mask
