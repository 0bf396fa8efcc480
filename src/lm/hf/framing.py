"""Tokenising text with the special tokens that a model expects around it."""

import re
from os.path import commonprefix
from typing import Any, Protocol

import numpy as np

from lm.hf.batch import tokens_from_ids
from lm.hf.loading import CHOOSE_ANOTHER, Checkpoint
from rescoring.arrays import Ints
from rescoring.text.tokens import Tokens

SOURCE_FIELD = "{source}"
# What separates documents in pretraining. A chat model's EOS token only closes a turn.
SEPARATORS = ("<|endoftext|>", "<|end_of_text|>", "<eos>", "</s>", "<EOS_TOKEN>")
TURN_TOKEN = re.compile(r"im_start|im_end|eo[tm]_id|turn|<\|(start|end|eot)\|>", re.IGNORECASE)


class HypothesisTokenizer(Protocol):
    """Turns hypotheses into the token ids that a model predicts.

    Attributes:
        start: The BOS id, which the model reads first.
        end: The EOS id, which it predicts after a hypothesis's tokens.
        adjustments: How this differs from the tokeniser's and the config's defaults. It is part
            of the scorer's fingerprint.
    """

    start: int
    end: int
    adjustments: dict[str, Any]

    def encode(self, texts: list[str]) -> Tokens:
        """Return the token ids of each text, without `start` and `end`."""


class CausalFraming:
    """The `HypothesisTokenizer` of a causal model, to which a hypothesis is a whole document.

    Args:
        checkpoint: The model.
        prompt: Text to put before each hypothesis.
    """

    def __init__(self, checkpoint: Checkpoint, prompt: str) -> None:
        tokenizer = checkpoint.load_tokenizer()
        self._tokenizer = tokenizer
        self._prompt = prompt
        prefix, suffix = special_tokens_around(tokenizer, "text")

        separator = document_separator(tokenizer)
        if separator is None and not suffix:
            raise checkpoint.error(f"has no end-of-text token; {CHOOSE_ANOTHER}")
        self.end: int = suffix[-1] if separator is None else separator
        if not prefix:
            has_bos = tokenizer.bos_token and not TURN_TOKEN.search(tokenizer.bos_token)
            prefix = [tokenizer.bos_token_id if has_bos else self.end]
        self.start: int = prefix[0]
        self._prefix = prefix[1:]

        default_start = tokenizer.bos_token_id if tokenizer.bos_token else tokenizer.eos_token_id
        self.adjustments: dict[str, Any] = {}
        if prefix != [default_start] or self.end != tokenizer.eos_token_id:
            self.adjustments["boundaries"] = [*prefix, self.end]

    def encode(self, texts: list[str]) -> Tokens:
        """Return the token ids of the prompt and each text, without `start` and `end`."""
        texts = [self._prompt + text for text in texts]
        rows = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        return tokens_from_ids([self._prefix + row for row in rows])

    def encode_after(
        self, texts: list[str], sources: list[str], places: Ints
    ) -> tuple[Tokens, Ints]:
        """Like `encode`, with sources[places[i]] in the prompt of text i.

        It also returns how many of each text's tokens are its prompt's. A token may span the join,
        so that is as many as all the texts of one source share with the prompt alone.
        """
        prompts = [self._prompt.replace(SOURCE_FIELD, source) for source in sources]
        joined = [prompts[place] + text for place, text in zip(places, texts, strict=True)]
        rows = self._tokenizer(joined, add_special_tokens=False)["input_ids"]
        shared = self._tokenizer(prompts, add_special_tokens=False)["input_ids"]
        for place, row in zip(places, rows, strict=True):
            shared[place] = commonprefix([shared[place], row])
        lengths = np.array([len(self._prefix) + len(prompt) for prompt in shared])
        return tokens_from_ids([self._prefix + row for row in rows]), lengths[places]

    def names(self, ids: list[int]) -> list[str]:
        """Return the tokens with these ids, as the tokeniser spells them."""
        return self._tokenizer.convert_ids_to_tokens(ids)


def special_tokens_around(tokenizer: Any, side: str) -> tuple[list[int], list[int]]:
    """Return the ids that `tokenizer` puts before a text, and those that it puts after.

    `side` is the tokeniser's keyword for the text: "text" or "text_target".
    """
    bare = tokenizer(**{side: "a"}, add_special_tokens=False)["input_ids"]
    full = tokenizer(**{side: "a"})["input_ids"]
    length = len(bare)
    start = next(i for i in range(len(full) + 1) if full[i : i + length] == bare)
    return full[:start], full[start + length :]


def document_separator(tokenizer: Any) -> int | None:
    """Return the id of the token that ends a document for `tokenizer`, or None if it has none."""
    eos = tokenizer.eos_token
    if eos and eos not in SEPARATORS and (tokenizer.chat_template or TURN_TOKEN.search(eos)):
        # Not the whole vocabulary: to Qwen, </s> is a piece of HTML.
        special_tokens = tokenizer.get_added_vocab()
        for token in SEPARATORS:
            if token in special_tokens:
                return special_tokens[token]
    return tokenizer.eos_token_id
