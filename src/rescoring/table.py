"""The table: every hypothesis of an n-best list, held in a few arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import numpy as np

from rescoring.arrays import Floats, Ints, group_of, offsets_of
from rescoring.compiled import kernel
from rescoring.errors import InputError
from rescoring.settings import Reading
from rescoring.spans import decoded
from rescoring.sparse import SparseRows
from rescoring.subwords import SPAN_MARKER, whole_words
from rescoring.text import is_tokenised
from rescoring.tokens import Tokens

# Columns that every table can derive. No label in a list holds a space, so none can clash.
TOTAL, RANK, LENGTH = "decoder total", "decoder rank", "word count"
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

    @classmethod
    def concatenate(cls, parts: "list[Hypotheses]") -> "Hypotheses":
        """Rows of one file."""
        arrays = zip(*((p.line_numbers, *p.spans) for p in parts), strict=True)
        return cls(parts[0].path, parts[0].data, *map(np.hstack, arrays))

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
    def tokens(self) -> Tokens:
        return whole_words(self.raw_tokens)

    def texts(self, rows: Ints) -> list[str]:
        """The decoder's own text, less its segmentation markers."""
        return [
            " ".join(SPAN_MARKER.sub("", text).split()) if SPAN_MARKER.search(text) else text
            for text in decoded(self.data, *self.text[:, rows])
        ]

    def words_only(self, rows: Ints) -> "Hypotheses":
        """Without the file's bytes, and with the words as the whole list shows them to be."""
        taken = replace(self.take(rows), data=b"")
        vars(taken).update(raw_tokens=self.raw_tokens.take(rows), tokens=self.tokens.take(rows))
        return taken

    def take(self, rows: Ints) -> "Hypotheses":
        parts = (span.take(rows, axis=1) for span in self.spans)
        return Hypotheses(self.path, self.data, self.line_numbers[rows], *parts)


@dataclass(frozen=True)
class Features:
    """A feature that every row has is a column of `matrix`; the others are sparse."""

    names: tuple[str, ...]
    matrix: Floats
    sparse_names: tuple[str, ...]
    sparse: SparseRows

    def of_row(self, row: int) -> dict[str, float]:
        entries = slice(*self.sparse.offsets[row : row + 2])
        names = [
            *self.names,
            *(self.sparse_names[column] for column in self.sparse.columns[entries]),
        ]
        return dict(zip(names, [*self.matrix[row], *self.sparse.values[entries]], strict=True))

    def take(self, rows: Ints) -> "Features":
        return replace(self, matrix=self.matrix[rows], sparse=self.sparse.take(rows))


@dataclass(frozen=True)
class Table:
    """Rows offsets[s] to offsets[s + 1] are sentence s's hypotheses, in the decoder's order."""

    hypotheses: Hypotheses
    offsets: Ints
    features: Features
    totals: Floats | None = None
    ranks: Ints | None = None  # only where they are not the rows' order, as in merged lists
    sources: list[str] | None = field(default=None, repr=False)
    added: tuple[str, ...] = ()  # the columns that the file's own lines lack
    reading: Reading = Reading()
    usually_tokenised: bool | None = None  # for a list too short to show it

    def __len__(self) -> int:
        return len(self.features.matrix)

    @property
    def path(self) -> str:
        return self.hypotheses.path

    @property
    def tokens(self) -> Tokens:
        return self.hypotheses.tokens

    @cached_property
    def is_tokenised(self) -> bool:
        given = self.reading.tokenised
        return is_tokenised(self.tokens, self.usually_tokenised) if given is None else given

    @property
    def sentence_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def names(self) -> tuple[str, ...]:
        return self.features.names

    @property
    def derived_names(self) -> tuple[str, ...]:
        return (RANK, LENGTH) if self.totals is None else (TOTAL, RANK, LENGTH)

    @property
    def all_names(self) -> tuple[str, ...]:
        return self.derived_names + self.names + self.features.sparse_names

    def decoder_ranks(self) -> Ints:
        if self.ranks is not None:
            return self.ranks
        return np.arange(len(self)) - self.offsets[group_of(self.offsets)]

    def column(self, name: str) -> Floats:
        if name == TOTAL and self.totals is not None:
            return self.totals
        if name == RANK:
            return -np.log1p(self.decoder_ranks())
        if name == LENGTH:
            return self.tokens.lengths.astype(np.float64)
        if name in self.names:
            return self.features.matrix[:, self.names.index(name)]
        return self.features.sparse.column(self.features.sparse_names.index(name))

    def weighted_sums(self, weights: Mapping[str, float]) -> Floats:
        """Each row's score. A feature without a weight counts for nothing."""

        def vector(names: tuple[str, ...]) -> Floats:
            return np.array([weights.get(name, 0) for name in names], np.float64)

        scores = _weighted_sums(self.features.matrix, vector(self.names))
        if self.features.sparse_names:
            scores += self.features.sparse.times(vector(self.features.sparse_names))
        for name in self.derived_names:
            if weights.get(name):
                scores += weights[name] * self.column(name)
        return scores

    def with_columns(self, columns: Mapping[str, Floats]) -> "Table":
        """A table with more columns. One that has the name of an old column replaces it."""
        if not columns:
            return self
        joined = dict(zip(self.names, self.features.matrix.T, strict=True)) | dict(columns)
        matrix = np.stack(list(joined.values()), axis=1, out=np.empty((len(self), len(joined))))
        added = self.added + tuple(name for name in columns if name not in self.names)
        return replace(
            self, features=replace(self.features, names=tuple(joined), matrix=matrix), added=added
        )

    def to_depth(self, depth: int) -> "Table":
        """Only the hypotheses that the decoder ranked first."""
        kept = self.decoder_ranks() < depth
        rows = np.flatnonzero(kept)
        return replace(
            self,
            hypotheses=self.hypotheses.take(rows),
            offsets=offsets_of(kept)[self.offsets],
            features=self.features.take(rows),
            totals=None if self.totals is None else self.totals[rows],
            ranks=None if self.ranks is None else self.ranks[rows],
            reading=msgspec.structs.replace(self.reading, depth=depth),
        )

    def shard(self, start: int, stop: int) -> "Table":
        """All that a model needs to score these sentences."""
        rows = np.arange(self.offsets[start], self.offsets[stop])
        return Table(
            self.hypotheses.words_only(rows),
            self.offsets[start : stop + 1] - self.offsets[start],
            self.features.take(rows),
            sources=self.sources and self.sources[start:stop],
            reading=msgspec.structs.replace(self.reading, tokenised=self.is_tokenised),
        )

    def first_choices(self) -> Ints:
        """The row that the decoder chose for each sentence, or -1 if it has none."""
        return best_rows(self.column(RANK), self.offsets)

    def texts(self, rows: Ints) -> list[str]:
        """The text of each row, or an empty line for -1."""
        texts = iter(self.hypotheses.texts(rows[rows >= 0]))
        return [next(texts) if row >= 0 else "" for row in rows.tolist()]

    def tokens_of(self, rows: Ints) -> Tokens:
        """The words of each row, or none for -1."""
        found = self.tokens.take(rows[rows >= 0])
        return replace(found, offsets=found.offsets[np.append(0, np.cumsum(rows >= 0))])


@kernel
def best_rows(scores: Floats, offsets: Ints) -> Ints:
    """Each sentence's highest-scoring row, or -1 if it has none. The earlier row wins a tie."""
    best = np.full(len(offsets) - 1, -1)
    for sentence in range(len(best)):
        for row in range(offsets[sentence], offsets[sentence + 1]):
            if best[sentence] < 0 or scores[row] > scores[best[sentence]]:
                best[sentence] = row
    return best


@kernel
def _weighted_sums(features: Floats, weights: Floats) -> Floats:
    """features @ weights, summed in one order: BLAS can give equal rows unequal sums."""
    sums = np.empty(len(features))
    for row in range(len(features)):
        total = 0.0
        for column in range(len(weights)):
            total += features[row, column] * weights[column]
        sums[row] = total
    return sums
