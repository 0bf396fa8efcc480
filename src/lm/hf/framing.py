"""The special tokens that a model expects around a sentence: its start, its end and any tags."""

import copy
import re
from typing import Any, Protocol

import numpy as np

from lm.hf.languages import examples, find_tag
from lm.hf.loading import CHOOSE_ANOTHER, Checkpoint
from rescoring.arrays import offsets_from_lengths
from rescoring.text.tokens import Tokens

# What separates documents in pretraining. A chat model's end token only closes a turn.
SEPARATORS = ("<|endoftext|>", "<|end_of_text|>", "<eos>", "</s>", "<EOS_TOKEN>")
TURN_TOKEN = re.compile(r"im_start|im_end|eo[tm]_id|turn|<\|(start|end|eot)\|>", re.IGNORECASE)
# Tags that a tokeniser adds to both sides: NLLB's and mBART's, then SeamlessM4T's.
SIDE_TAG = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2}|__[a-z]{3}(_[A-Z][a-z]{3})?__")
# Tags that open the source and name the target's language: Marian's, then MADLAD's.
TARGET_TAG = re.compile(r">>\w+<<|<2[a-z]{2,3}([_-]\w+)*>")


class Framing(Protocol):
    """A model reads `start`, and then predicts a hypothesis's tokens and `end`."""

    start: int
    end: int
    # How this differs from the tokeniser's and the config's defaults, for the fingerprint.
    adjustments: dict[str, Any]

    def encode(self, texts: list[str]) -> Tokens:
        """The tokens between `start` and `end`."""


class CausalFraming:
    """A hypothesis, after any prompt, is a document of its own."""

    def __init__(self, checkpoint: Checkpoint, prompt: str) -> None:
        self._tokenizer = tokenizer = checkpoint.load_tokenizer()
        self._prompt = prompt
        before, after = _added_tokens(tokenizer, "text")
        end = _separator(tokenizer)
        if end is None and not after:
            raise checkpoint.error(f"has no end-of-text token; {CHOOSE_ANOTHER}")
        self.end: int = after[-1] if end is None else end
        if not before:
            has_start = tokenizer.bos_token and not TURN_TOKEN.search(tokenizer.bos_token)
            before = [tokenizer.bos_token_id if has_start else self.end]
        self.start: int = before[0]
        self._prefix = before[1:]

        default_start = tokenizer.bos_token_id if tokenizer.bos_token else tokenizer.eos_token_id
        self.adjustments: dict[str, Any] = {}
        if (before, self.end) != ([default_start], tokenizer.eos_token_id):
            self.adjustments["boundaries"] = [*before, self.end]

    def encode(self, texts: list[str]) -> Tokens:
        """The tokens between `start` and `end`."""
        texts = [self._prompt + text for text in texts]
        rows = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        return as_tokens([self._prefix + row for row in rows])


class TranslationFraming:
    """A hypothesis is the labels that transformers would train a sequence-to-sequence model on.

    `language` and `source_language` are the user's, or else the model's own, or None.
    """

    def __init__(
        self, checkpoint: Checkpoint, prompt: str, language: str | None, source_language: str | None
    ) -> None:
        self._checkpoint = checkpoint
        self._prompt = prompt
        self._tokenizer = checkpoint.load_tokenizer()
        self._target_tokenizer = self._tokenizer
        self.language = language
        self.source_language = source_language
        self.adjustments: dict[str, Any] = {}
        self._target_tags: list[str] = []
        self._target_tag: str | None = None

        if checkpoint.config.model_type == "fsmt":
            self._use_target_vocabulary()
        if side_tags := _side_tags(self._tokenizer):
            self._set_side_tags(side_tags)
        else:
            self._refuse_fixed_tags()
            self._choose_target_tag()
            self._use_stored_languages()
        self._set_boundaries()

    def encode(self, texts: list[str]) -> Tokens:
        """The tokens between `start` and `end`."""
        rows = self._target_tokenizer(text_target=texts, add_special_tokens=False)["input_ids"]
        return as_tokens([self._prefix + row + self._suffix for row in rows])

    def encode_sources(self, texts: list[str]) -> Tokens:
        """All that the encoder reads. None is empty, since attention needs a token."""
        texts = [self._tagged(self._prompt + text) for text in texts]
        return as_tokens([row or [self.end] for row in self._tokenizer(texts)["input_ids"]])

    def _set_boundaries(self) -> None:
        config = self._checkpoint.config
        self._prefix, after = _added_tokens(self._target_tokenizer, "text_target")
        if not after:  # a causal model's tokeniser, as T5Gemma has
            end = _separator(self._tokenizer)
            if end is None:
                raise self._checkpoint.error(f"has no end-of-text token; {CHOOSE_ANOTHER}")
            self._prefix = []
            after = [end]
            self.adjustments["appended"] = end
        self._suffix = after[:-1]
        self.end: int = after[-1]

        default_start = getattr(config, "decoder_start_token_id", None)
        start = default_start
        if config.model_type in ("mbart", "plbart"):  # they move the last label to the front
            start = self.end
        if start is None:
            start = getattr(self._checkpoint.text_config("decoder"), "bos_token_id", None)
        self.start: int = self.end if start is None else start

        default_end = self._tokenizer.eos_token_id
        if default_start is None:
            default_start = default_end
        if (self.start, self.end) != (default_start, default_end):
            self.adjustments["boundaries"] = [self.start, self.end]

    def _use_target_vocabulary(self) -> None:
        """FSMT's tokeniser treats every text as a source."""
        tokenizer = self._target_tokenizer = copy.copy(self._tokenizer)
        tokenizer.encoder = {token: number for number, token in tokenizer.decoder.items()}
        tokenizer.src_lang = tokenizer.tgt_lang
        self.adjustments["vocabulary"] = "target"

    def _use_stored_languages(self) -> None:
        """Marian and FSMT store the pair that they translate."""
        stored = self._tokenizer.init_kwargs
        pair = stored.get("langs") or [stored.get("source_lang"), stored.get("target_lang")]
        self.source_language = self.source_language or pair[0]
        self.language = self.language or self._target_tag or pair[1]

    def _set_side_tags(self, tags: list[str]) -> None:
        tokenizer = self._tokenizer
        name = self._checkpoint.name
        source = self.source_language and find_tag(
            self.source_language, tags, "--source-lang", name
        )
        target = self.language and find_tag(self.language, tags, "--lang", name)
        defaults = (tokenizer.src_lang, tokenizer.tgt_lang or tokenizer.src_lang)
        # A model that was fine-tuned on one pair stores it. SeamlessM4T always stores one.
        is_seamless = self._checkpoint.config.model_type.startswith("seamless")
        stores_pair = defaults[0] != defaults[1] and not is_seamless
        if stores_pair and source in (None, defaults[0]) and target in (None, defaults[1]):
            source, target = defaults
        if not (source and target):
            flags = [
                flag for flag, tag in (("--source-lang", source), ("--lang", target)) if not tag
            ]
            raise self._checkpoint.error(
                f"translates between many languages; give {' and '.join(flags)}, "
                f"as a code like de or as one of its own tags, {examples(tags)}"
            )
        tokenizer.src_lang = self.source_language = source
        tokenizer.tgt_lang = self.language = target
        if (source, target) != defaults:
            self.adjustments["tags"] = [source, target]

    def _refuse_fixed_tags(self) -> None:
        """A generic tokeniser that was saved from NLLB's gives both sides one language's tag."""
        before, after = _added_tokens(self._tokenizer, "text")
        for token in self._tokenizer.convert_ids_to_tokens(before + after):
            if SIDE_TAG.fullmatch(token):
                raise self._checkpoint.error(
                    f"its tokeniser tags every text as {token}; in its tokenizer_config.json, "
                    "set tokenizer_class to its family's own, such as NllbTokenizer"
                )

    def _choose_target_tag(self) -> None:
        if self._checkpoint.config.model_type not in ("marian", "t5"):
            return
        tags = self._target_tags = sorted(filter(TARGET_TAG.fullmatch, self._tokenizer.get_vocab()))
        if not tags or TARGET_TAG.match(self._prompt):
            return
        if self.language:
            self._target_tag = find_tag(self.language, tags, "--lang", self._checkpoint.name)
        elif len(tags) == 1:
            self._target_tag = tags[0]
        if self._target_tag:
            self.adjustments["tags"] = [self._target_tag]

    def _tagged(self, source: str) -> str:
        if not self._target_tags or TARGET_TAG.match(source):
            return source
        if not self._target_tag:
            raise self._checkpoint.error(
                "translates into several languages; give --lang, "
                f"as a code like de or as one of its own tags, {examples(self._target_tags)}"
            )
        return f"{self._target_tag} {source}"


def as_tokens(rows: list[list[int]]) -> Tokens:
    """Rows of a model's token numbers."""
    ids = np.fromiter((token for row in rows for token in row), np.int32)
    return Tokens([], ids, offsets_from_lengths([len(row) for row in rows]))


def _added_tokens(tokenizer: Any, side: str) -> tuple[list[int], list[int]]:
    """What a tokeniser puts before and after a "text" or a "text_target"."""
    bare = tokenizer(**{side: "a"}, add_special_tokens=False)["input_ids"]
    framed = tokenizer(**{side: "a"})["input_ids"]
    start = next(n for n in range(len(framed) + 1) if framed[n : n + len(bare)] == bare)
    return framed[:start], framed[start + len(bare) :]


def _separator(tokenizer: Any) -> int | None:
    """The token that ends a document."""
    end = tokenizer.eos_token
    if end and end not in SEPARATORS and (tokenizer.chat_template or TURN_TOKEN.search(end)):
        # Not the whole vocabulary: to Qwen, </s> is a piece of HTML.
        special = tokenizer.get_added_vocab()
        for token in SEPARATORS:
            if token in special:
                return special[token]
    return tokenizer.eos_token_id


def _side_tags(tokenizer: Any) -> list[str]:
    """The values that the tokeniser's src_lang and tgt_lang can take."""
    if not hasattr(tokenizer, "set_tgt_lang_special_tokens"):
        return []
    codes = getattr(tokenizer, "lang_code_to_id", None)
    return sorted(codes or filter(SIDE_TAG.fullmatch, tokenizer.get_added_vocab()))
