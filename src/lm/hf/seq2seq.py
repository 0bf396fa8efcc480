"""Tokenising sources and hypotheses for a sequence-to-sequence model, with its language tags."""

import copy
import re
from typing import Any

from lm.hf.batch import tokens_from_ids
from lm.hf.framing import SOURCE_FIELD, document_separator, special_tokens_around
from lm.hf.languages import find_tag, format_examples
from lm.hf.loading import CHOOSE_ANOTHER, Checkpoint
from rescoring.text.tokens import Tokens

# Tags that a tokeniser adds to both sides: NLLB's and mBART's, then SeamlessM4T's.
SIDE_TAG = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2}|__[a-z]{3}(_[A-Z][a-z]{3})?__")
# Tags that open the source and name the target's language: Marian's, then MADLAD's.
TARGET_TAG = re.compile(r">>\w+<<|<2[a-z]{2,3}([_-]\w+)*>")


class Seq2SeqTokenizer:
    """The `HypothesisTokenizer` of a sequence-to-sequence model, which also encodes sources.

    A hypothesis becomes the labels that transformers would train the model on.

    Args:
        checkpoint: The model.
        prompt: Text to put before each source.
        language: The hypotheses' language, as a code or as one of the model's tags.
        source_language: The same for the sources.

    The attributes `language` and `source_language` are the given ones, or else the model's own,
    or None.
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
        side_tags = _side_tags(self._tokenizer)
        if side_tags:
            self._set_side_tags(side_tags)
        else:
            self._refuse_fixed_tags()
            self._choose_target_tag()
            self._use_stored_languages()
        self._set_boundaries()

    def encode(self, texts: list[str]) -> Tokens:
        """Return the token ids of each hypothesis, without `start` and `end`."""
        rows = self._target_tokenizer(text_target=texts, add_special_tokens=False)["input_ids"]
        return tokens_from_ids([self._prefix + row + self._suffix for row in rows])

    def encode_sources(self, texts: list[str]) -> Tokens:
        """Return all the token ids that the encoder reads for each source text."""
        prompt = self._prompt if SOURCE_FIELD in self._prompt else self._prompt + SOURCE_FIELD
        texts = [self._add_target_tag(prompt.replace(SOURCE_FIELD, text)) for text in texts]
        rows = self._tokenizer(texts)["input_ids"]
        return tokens_from_ids([row or [self.end] for row in rows])  # attention needs a token

    def _set_boundaries(self) -> None:
        """Find the decoder's first input, and the special tokens around the labels."""
        config = self._checkpoint.config
        self._prefix, suffix = special_tokens_around(self._target_tokenizer, "text_target")
        if not suffix:  # a causal model's tokeniser, as T5Gemma has
            separator = document_separator(self._tokenizer)
            if separator is None:
                raise self._checkpoint.error(f"has no end-of-text token; {CHOOSE_ANOTHER}")
            self._prefix = []
            suffix = [separator]
            self.adjustments["appended"] = separator
        self._suffix = suffix[:-1]
        self.end: int = suffix[-1]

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
        if self.start != default_start or self.end != default_end:
            self.adjustments["boundaries"] = [self.start, self.end]

    def _use_target_vocabulary(self) -> None:
        """Make a second tokeniser for hypotheses, since FSMT's treats every text as a source."""
        tokenizer = copy.copy(self._tokenizer)
        tokenizer.encoder = {token: token_id for token_id, token in tokenizer.decoder.items()}
        tokenizer.src_lang = tokenizer.tgt_lang
        self._target_tokenizer = tokenizer
        self.adjustments["vocabulary"] = "target"

    def _use_stored_languages(self) -> None:
        """Default to the language pair that Marian and FSMT store."""
        stored = self._tokenizer.init_kwargs
        pair = stored.get("langs") or [stored.get("source_lang"), stored.get("target_lang")]
        self.source_language = self.source_language or pair[0]
        self.language = self.language or self._target_tag or pair[1]

    def _set_side_tags(self, tags: list[str]) -> None:
        """Set the tokeniser's source and target language to two of `tags`."""
        tokenizer = self._tokenizer
        source = None
        if self.source_language is not None:
            source = self._find_tag(self.source_language, tags, "--source-lang")
        target = None
        if self.language is not None:
            target = self._find_tag(self.language, tags, "--lang")

        # A model that was fine-tuned on one pair stores it. SeamlessM4T always stores one.
        default_source = tokenizer.src_lang
        default_target = tokenizer.tgt_lang or tokenizer.src_lang
        is_seamless = self._checkpoint.config.model_type.startswith("seamless")
        stores_pair = default_source != default_target and not is_seamless
        if stores_pair and source in (None, default_source) and target in (None, default_target):
            source = default_source
            target = default_target

        missing_flags = []
        if not source:
            missing_flags.append("--source-lang")
        if not target:
            missing_flags.append("--lang")
        if missing_flags:
            raise self._checkpoint.error(
                f"translates between many languages; give {' and '.join(missing_flags)}, "
                f"as a code like de or as one of its own tags, {format_examples(tags)}"
            )

        tokenizer.src_lang = source
        tokenizer.tgt_lang = target
        self.source_language = source
        self.language = target
        if source != default_source or target != default_target:
            self.adjustments["tags"] = [source, target]

    def _find_tag(self, code: str, tags: list[str], flag: str) -> str:
        """Return the tag that `code` means. An empty code means none, and stays empty."""
        if not code:
            return code
        return find_tag(code, tags, flag, self._checkpoint.name)

    def _refuse_fixed_tags(self) -> None:
        """Refuse a generic tokeniser saved from NLLB's, which gives both sides the same tag."""
        prefix, suffix = special_tokens_around(self._tokenizer, "text")
        for token in self._tokenizer.convert_ids_to_tokens(prefix + suffix):
            if SIDE_TAG.fullmatch(token):
                raise self._checkpoint.error(
                    f"its tokeniser tags every text as {token}; in its tokenizer_config.json, "
                    "set tokenizer_class to its family's own, such as NllbTokenizer"
                )

    def _choose_target_tag(self) -> None:
        """Choose the tag that opens each source, unless the prompt already has one."""
        if self._checkpoint.config.model_type not in ("marian", "t5"):
            return
        tags = sorted(filter(TARGET_TAG.fullmatch, self._tokenizer.get_vocab()))
        self._target_tags = tags
        if not tags or TARGET_TAG.match(self._prompt):
            return
        if self.language:
            self._target_tag = self._find_tag(self.language, tags, "--lang")
        elif len(tags) == 1:
            self._target_tag = tags[0]
        if self._target_tag:
            self.adjustments["tags"] = [self._target_tag]

    def _add_target_tag(self, source: str) -> str:
        if not self._target_tags or TARGET_TAG.match(source):
            return source
        if not self._target_tag:
            examples = format_examples(self._target_tags)
            raise self._checkpoint.error(
                "translates into several languages; give --lang, "
                f"as a code like de or as one of its own tags, {examples}"
            )
        return f"{self._target_tag} {source}"


def _side_tags(tokenizer: Any) -> list[str]:
    """Return the values that the tokeniser's src_lang and tgt_lang can take."""
    if not hasattr(tokenizer, "set_tgt_lang_special_tokens"):
        return []
    codes = getattr(tokenizer, "lang_code_to_id", None)
    if codes:
        return sorted(codes)
    return sorted(filter(SIDE_TAG.fullmatch, tokenizer.get_added_vocab()))
