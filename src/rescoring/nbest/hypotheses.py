"""The text of a list's hypotheses: the file's own bytes, and the words in them."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

import numpy as np

from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.kernels.spans import decoded
from rescoring.settings import Reading
from rescoring.text.conventions import Conventions
from rescoring.text.subwords import SPAN_MARKER, merged, subword_scheme, surface_forms
from rescoring.text.tokens import Tokens

MAX_HYPOTHESIS_TOKENS = 10_000


@dataclass(frozen=True)
class Hypotheses:
    """The file's own bytes, and where the parts of each row lie in them."""

    path: str
    data: bytes = field(repr=False)
    line_numbers: Ints
    lines: Ints  # (2, rows): starts and ends
    text: Ints
    features: Ints
    total: Ints
    _: KW_ONLY
    given: Reading = Reading()  # what the user said of the file
    usual: Reading = Reading()  # how a like list was read

    @classmethod
    def concatenate(cls, parts: "list[Hypotheses]") -> "Hypotheses":
        """Rows of one file."""
        arrays = zip(*((p.line_numbers, *p.spans) for p in parts), strict=True)
        first = parts[0]
        return cls(
            first.path, first.data, *map(np.hstack, arrays), given=first.given, usual=first.usual
        )

    @property
    def spans(self) -> tuple[Ints, ...]:
        return self.lines, self.text, self.features, self.total

    @cached_property
    def raw_tokens(self) -> Tokens:
        """As the decoder wrote them, with any factors, markers and subword pieces."""
        tokens = Tokens.from_spans(self.data, *self.text)
        for row in np.flatnonzero(tokens.lengths > MAX_HYPOTHESIS_TOKENS)[:1]:
            problem = (
                f"over the limit of {MAX_HYPOTHESIS_TOKENS:,} tokens; translate shorter segments"
            )
            raise InputError.at(self.path, self.line_numbers[row], problem)
        return tokens

    @cached_property
    def pieces(self) -> Tokens:
        """Without factors and markers."""
        return surface_forms(self.raw_tokens)

    @cached_property
    def subwords(self) -> str:
        """The marker of subword pieces, or 'none'."""
        return self.given.subwords or subword_scheme(self.pieces, self.usual.subwords)

    @cached_property
    def tokens(self) -> Tokens:
        """Whole words."""
        return merged(self.pieces, self.subwords)

    @cached_property
    def conventions(self) -> Conventions:
        return Conventions.of(self.tokens)

    def texts(self, rows: Ints) -> list[str]:
        """The decoder's own text, less its segmentation markers."""
        return [
            " ".join(SPAN_MARKER.sub("", text).split()) if SPAN_MARKER.search(text) else text
            for text in decoded(self.data, *self.text[:, rows])
        ]

    def words_only(self, rows: Ints) -> "Hypotheses":
        """Without the file's bytes, and with the words as the whole list shows them to be."""
        taken = replace(self.take(rows), data=b"")
        vars(taken).update(
            raw_tokens=self.raw_tokens.take(rows),
            tokens=self.tokens.take(rows),
            subwords=self.subwords,
            conventions=self.conventions,
        )
        return taken

    def take(self, rows: Ints) -> "Hypotheses":
        parts = (span.take(rows, axis=1) for span in self.spans)
        return Hypotheses(
            self.path,
            self.data,
            self.line_numbers[rows],
            *parts,
            given=self.given,
            usual=self.usual,
        )
