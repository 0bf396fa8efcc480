"""The table: every hypothesis of an n-best list, held in a few arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import msgspec
import numpy as np

from rescoring.arrays import Floats, Ints, group_ids, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.kernels.jit import kernel
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.sparse import SparseRows
from rescoring.settings import Reading
from rescoring.text.conventions import Conventions
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens

# Columns that every table can derive. No label in a list holds a space, so none can clash.
TOTAL, RANK, LENGTH = "decoder total", "decoder rank", "word count"
SAMPLED_SOURCES = 1000
MIN_SPLIT_SENTENCES = 20  # in fewer, a few abbreviations can split the evidence on tokenisation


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
    source_sample: tuple[str, ...] = field(
        default=(), repr=False
    )  # in a shard: of the whole list's
    input_paths: tuple[str, ...] = ()  # of all the files that it was read from
    added: tuple[str, ...] = ()  # the columns that the file's own lines lack
    reading: Reading = Reading()  # what was settled in reading it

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
        if self.reading.tokenised is not None:
            return self.reading.tokenised
        text = self.hypotheses.conventions
        usually = self.hypotheses.usual.tokenised
        has_evidence = min(self.sentence_count, sum(text.punctuation) / 2) >= MIN_SPLIT_SENTENCES
        if usually is None and has_evidence and text.is_half_tokenised:
            raise InputError(
                f"{self.path}: about half of its punctuation is attached to words; say how to "
                "take it with --tokenised or --no-tokenised"
            )
        return text.is_tokenised(usually)

    @cached_property
    def source_conventions(self) -> Conventions:
        """How the source text is written, judged alike for a list and for each of its shards."""
        return Conventions.of(merge_subwords(Tokens.from_lines(self._source_sample())))

    def _source_sample(self) -> tuple[str, ...]:
        step = 1 + self.sentence_count // SAMPLED_SOURCES
        return self.source_sample or tuple(self.sources or ())[::step]

    def guesses(self) -> Reading:
        """All that was settled about this list, to be applied to later ones."""
        return msgspec.structs.replace(
            self.reading,
            tokenised=self.is_tokenised,
            subwords=self.hypotheses.subwords,
            shards=False,
            trusted=False,
        )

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
        return np.arange(len(self)) - self.offsets[group_ids(self.offsets)]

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

    def reordered(self, rows: Ints) -> "Table":
        """With only these rows, in this order. The offsets stay as they are."""
        return replace(
            self,
            hypotheses=self.hypotheses.take(rows),
            features=self.features.take(rows),
            totals=None if self.totals is None else self.totals[rows],
            ranks=None if self.ranks is None else self.ranks[rows],
        )

    def to_depth(self, depth: int) -> "Table":
        """Only the hypotheses that the decoder ranked first."""
        kept = self.decoder_ranks() < depth
        return replace(
            self.reordered(np.flatnonzero(kept)),
            offsets=offsets_from_lengths(kept)[self.offsets],
            reading=msgspec.structs.replace(self.reading, depth=depth),
        )

    def shards(self, rows: int) -> "Iterator[Table]":
        """Runs of whole sentences, of about this many rows, with all that a model needs."""
        cuts = np.flatnonzero(np.diff(self.offsets[:-1] // rows)) + 1
        bounds = pairwise([0, *cuts.tolist(), self.sentence_count])
        return filter(len, (self._shard(start, stop) for start, stop in bounds))

    def _shard(self, start: int, stop: int) -> "Table":
        rows = np.arange(self.offsets[start], self.offsets[stop])
        return Table(
            self.hypotheses.words_only(rows),
            self.offsets[start : stop + 1] - self.offsets[start],
            self.features.take(rows),
            sources=self.sources and self.sources[start:stop],
            source_sample=self._source_sample(),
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
