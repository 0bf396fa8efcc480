"""The text of a list's hypotheses: the file's own bytes, and the words in them."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.kernels.spans import decoded
from rescoring.nbest.extras import Extras
from rescoring.settings import Reading
from rescoring.text.conventions import Conventions
from rescoring.text.subwords import SPAN_MARKER, merged, subword_scheme, surface_forms
from rescoring.text.tokens import Tokens

MAX_HYPOTHESIS_TOKENS = 10_000


class ShardText(NamedTuple):
    """What a shard has in place of the file's bytes. Each field is a property of `Hypotheses`."""

    raw_tokens: Tokens
    tokens: Tokens
    subwords: str
    conventions: Conventions


@dataclass(frozen=True)
class Hypotheses:
    """The file's own bytes, and where the fields of each row lie in them.

    Spans are arrays of shape (2, rows), which hold starts and ends.

    Attributes:
        path: The file's name, for messages.
        data: The file's bytes. Dialects without Moses's layout have been rewritten in it.
        line_numbers: Each row's line in the file, counted from 1.
        lines: The spans of the whole lines.
        text: The spans of the hypotheses.
        features: The spans of the feature fields.
        total: The spans of the totals.
        has_lines: Whether `data` holds lines in Moses's layout. If not, it has only the texts:
            the other spans are empty, and start at the row's position in the input.
        extras: Without lines, the input's other fields.
        given: The settings that the user gave for reading the file.
        fallback: How a similar list, such as the tuning list, was read. It decides doubtful cases.
        shard_text: In a shard, which has no `data`, the text as it was split in the whole list.
    """

    path: str
    data: bytes = field(repr=False)
    line_numbers: Ints
    lines: Ints
    text: Ints
    features: Ints
    total: Ints
    _: KW_ONLY
    has_lines: bool = True
    extras: Extras | None = field(default=None, repr=False)
    given: Reading = Reading()
    fallback: Reading = Reading()
    shard_text: ShardText | None = field(default=None, repr=False)

    @classmethod
    def concatenate(cls, parts: "list[Hypotheses]") -> "Hypotheses":
        """Return the rows of all `parts`, whose spans must lie in the first one's bytes."""
        return replace(
            parts[0],
            line_numbers=np.hstack([part.line_numbers for part in parts]),
            lines=np.hstack([part.lines for part in parts]),
            text=np.hstack([part.text for part in parts]),
            features=np.hstack([part.features for part in parts]),
            total=np.hstack([part.total for part in parts]),
        )

    @cached_property
    def raw_tokens(self) -> Tokens:
        """The tokens as the decoder wrote them, with any factors, markers and subword pieces."""
        if self.shard_text:
            return self.shard_text.raw_tokens
        tokens = Tokens.from_spans(self.data, *self.text)
        is_too_long = tokens.lengths > MAX_HYPOTHESIS_TOKENS
        if is_too_long.any():
            problem = (
                f"over the limit of {MAX_HYPOTHESIS_TOKENS:,} tokens; translate shorter segments"
            )
            raise InputError.at(self.path, self.line_numbers[is_too_long.argmax()], problem)
        return tokens

    @cached_property
    def surface_tokens(self) -> Tokens:
        """The tokens without factors and markers, but still in any subword pieces."""
        return surface_forms(self.raw_tokens)

    @cached_property
    def subwords(self) -> str:
        """The marker of subword pieces, or 'none'."""
        if self.shard_text:
            return self.shard_text.subwords
        return self.given.subwords or subword_scheme(self.surface_tokens, self.fallback.subwords)

    @cached_property
    def tokens(self) -> Tokens:
        """The whole words, with subword pieces merged."""
        if self.shard_text:
            return self.shard_text.tokens
        return merged(self.surface_tokens, self.subwords)

    @cached_property
    def conventions(self) -> Conventions:
        """How the text is written: its tokenisation, case, escapes and language."""
        if self.shard_text:
            return self.shard_text.conventions
        return Conventions.of(self.tokens)

    def texts(self, rows: Ints) -> list[str]:
        """Return the decoder's text for these `rows`, less any `|0-1|` segmentation markers."""
        texts = decoded(self.data, *self.text[:, rows])
        for index, text in enumerate(texts):
            if SPAN_MARKER.search(text):
                texts[index] = " ".join(SPAN_MARKER.sub("", text).split())
        return texts

    def shard(self, rows: Ints) -> "Hypotheses":
        """Return these `rows` without the file's bytes, split into words as in the whole list."""
        shard_text = ShardText(
            raw_tokens=self.raw_tokens.take(rows),
            tokens=self.tokens.take(rows),
            subwords=self.subwords,
            conventions=self.conventions,
        )
        return replace(self.take(rows), data=b"", extras=None, shard_text=shard_text)

    def take(self, rows: Ints) -> "Hypotheses":
        """Return these `rows`, in this order. They share the file's bytes."""
        return replace(
            self,
            line_numbers=self.line_numbers[rows],
            lines=self.lines.take(rows, axis=1),
            text=self.text.take(rows, axis=1),
            features=self.features.take(rows, axis=1),
            total=self.total.take(rows, axis=1),
            shard_text=None,
        )
