"""The table: every hypothesis of an n-best list, held in a few arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import msgspec
import numpy as np

from rescoring.arrays import Bools, Floats, Ints, blocks, group_ids, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.kernels.jit import kernel
from rescoring.nbest.features import Features
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.settings import Reading
from rescoring.text.conventions import Conventions
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens

# Columns that every table can derive. No label in a list holds a space, so none can clash.
TOTAL = "decoder total"
RANK = "decoder rank"
LENGTH = "word count"
# The feature that repeats the total, in dialects whose scores have no labels.
SCORE = "Score"

SentenceId = int | str

SAMPLED_SOURCES = 1000
STACKED_ROWS = 2048
MIN_SPLIT_SENTENCES = 20  # in fewer, a few abbreviations can split the evidence on tokenisation


@dataclass(frozen=True)
class Table:
    """An n-best list in memory, with one row per hypothesis.

    `read_nbest` makes one, `score` adds columns to it, and `write_nbest` writes it. It is
    immutable: methods return new tables. `len(table)` is the number of hypotheses.

    Attributes:
        hypotheses: The rows' text, and where it lies in the file.
        offsets: Sentence s has the rows from offsets[s] to offsets[s + 1], in the decoder's order.
        features: The decoder's features, and the columns that were added.
        totals: The decoder's total score for each row, or None if the list has none.
        ranks: The decoder's rank for each row, counted from 0. It is None unless that differs
            from the order of the rows, as in merged lists.
        indices: If rows have been dropped, what `given_indices` was for each that is left.
        ids: Each sentence's id, or None if the ids only count the sentences.
        sources: The source text of each sentence, if it was given.
        references: The sets of references that the list itself holds, each with a line a sentence.
        pseudo_references: Another list of the same sentences, for MBR's expectation.
        source_sample: In a shard, a sample of the whole list's source sentences.
        input_paths: All the files that the table was read from.
        added: The names of the columns that the file's own lines lack.
        reading: The settings that it was read with, both given and inferred.
    """

    hypotheses: Hypotheses
    offsets: Ints
    features: Features
    totals: Floats | None = None
    ranks: Ints | None = None
    indices: Ints | None = None
    ids: list[SentenceId] | None = field(default=None, repr=False)
    sources: list[str] | None = field(default=None, repr=False)
    references: tuple[list[str], ...] = field(default=(), repr=False)
    pseudo_references: "Table | None" = field(default=None, repr=False)
    source_sample: tuple[str, ...] = field(default=(), repr=False)
    input_paths: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    reading: Reading = Reading()

    def __len__(self) -> int:
        return len(self.features.matrix)

    @property
    def sentence_count(self) -> int:
        """The number of sentences, including any that have no hypotheses."""
        return len(self.offsets) - 1

    @property
    def path(self) -> str:
        """The name of the list's file, for messages."""
        return self.hypotheses.path

    @property
    def tokens(self) -> Tokens:
        """The words of every row, with subword pieces merged. `tokens.lines()` gives strings."""
        return self.hypotheses.tokens

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the dense columns: the decoder's features, and then the added ones."""
        return self.features.names

    @property
    def derived_names(self) -> tuple[str, ...]:
        """The names of the derived columns: any decoder total, the rank and the word count."""
        return (RANK, LENGTH) if self.totals is None else (TOTAL, RANK, LENGTH)

    @property
    def all_names(self) -> tuple[str, ...]:
        """Every name that `column` accepts: derived, dense and sparse."""
        return self.derived_names + self.names + self.features.sparse_names

    @cached_property
    def is_tokenised(self) -> bool:
        """Whether the hypotheses are tokenised. Raises InputError if the evidence is split."""
        if self.reading.tokenised is not None:
            return self.reading.tokenised
        conventions = self.hypotheses.conventions
        fallback = self.hypotheses.fallback.tokenised
        evidence = min(self.sentence_count, sum(conventions.punctuation) / 2)
        if fallback is None and evidence >= MIN_SPLIT_SENTENCES and conventions.is_half_tokenised:
            raise InputError(
                f"{self.path}: about half of its punctuation is attached to words; say how to "
                "take it with --tokenised or --no-tokenised"
            )
        return conventions.is_tokenised(fallback)

    @property
    def is_punctuated(self) -> bool:
        """Whether the hypotheses have punctuation: as given, or as in tuning, or as they look."""
        for reading in (self.reading, self.hypotheses.fallback):
            if reading.punctuated is not None:
                return reading.punctuated
        return self.hypotheses.conventions.is_punctuated

    @cached_property
    def source_conventions(self) -> Conventions:
        """How the source text is written. It is the same for a list and for each of its shards."""
        return Conventions.of(merge_subwords(Tokens.from_lines(self._sample_sources())))

    def _sample_sources(self) -> tuple[str, ...]:
        step = 1 + self.sentence_count // SAMPLED_SOURCES
        return self.source_sample or tuple(self.sources or ())[::step]

    def guesses(self) -> Reading:
        """Return all that was given or inferred in reading this list, to apply to later ones."""
        return msgspec.structs.replace(
            self.reading,
            tokenised=self.is_tokenised,
            punctuated=self.is_punctuated,
            subwords=self.hypotheses.subwords,
            shards=False,
            trusted=False,
        )

    def sentence_ids(self) -> Sequence[SentenceId]:
        """Return each sentence's id, as the list gives it."""
        first_id = self.reading.first_id or 0
        return self.ids or range(first_id, first_id + self.sentence_count)

    def given_indices(self) -> Ints:
        """Return each row's index among its sentence's hypotheses as they were given, from 0."""
        if self.indices is not None:
            return self.indices
        sentences = group_ids(self.offsets)
        indices = np.empty(len(self), np.int64)
        indices[np.lexsort((self.hypotheses.lines[0], sentences))] = np.arange(len(self))
        return indices - self.offsets[sentences]

    def sentence_starts(self) -> Ints:
        """Return the first row of each sentence that has any hypotheses."""
        return self.offsets[:-1][np.diff(self.offsets) > 0]

    def decoder_ranks(self) -> Ints:
        """Return each row's rank in its sentence, where the decoder's 1-best has 0."""
        if self.ranks is not None:
            return self.ranks
        return np.arange(len(self)) - self.offsets[group_ids(self.offsets)]

    def first_choices(self) -> Ints:
        """Return the row of the decoder's 1-best for each sentence, or -1 if it has none."""
        return best_rows(self.column(RANK), self.offsets)

    def column(self, name: str) -> Floats:
        """Look up one feature.

        Args:
            name: One of `all_names`, such as "LM0", "TM0[1]", "LSTM0.word" or "word count".

        Returns:
            Its value in each row. A sparse feature is 0 where it is absent, and "decoder rank"
            is -log(1 + rank).

        Raises:
            InputError: If the table has no such feature.
        """
        if name == TOTAL and self.totals is not None:
            return self.totals
        if name == RANK:
            return -np.log1p(self.decoder_ranks())
        if name == LENGTH:
            return self.tokens.lengths.astype(np.float64)
        if name in self.names:
            return self.features.matrix[:, self.names.index(name)]
        if name not in self.features.sparse_names:
            raise InputError(f"{self.path}: has no feature {name}")
        return self.features.sparse.column(self.features.sparse_names.index(name))

    def weighted_sums(self, weights: Mapping[str, float]) -> Floats:
        """Score the rows with a linear model.

        Args:
            weights: The weights, by column name. A column without one counts for nothing.

        Returns:
            The score of each row.
        """
        scores = self.features.weighted_sums(weights)
        for name in self.derived_names:
            if weights.get(name):
                scores += weights[name] * self.column(name)
        return scores

    def texts(self, rows: Ints) -> list[str]:
        """Look up hypotheses as the decoder wrote them, less any segmentation markers.

        Args:
            rows: An array of row numbers, in which -1 stands for no hypothesis.

        Returns:
            The text of each row, or an empty string for -1.
        """
        texts = iter(self.hypotheses.texts(rows[rows >= 0]))
        return [next(texts) if row >= 0 else "" for row in rows.tolist()]

    def tokens_of(self, rows: Ints) -> Tokens:
        """Look up hypotheses as words, with subword pieces merged.

        Args:
            rows: An array of row numbers, in which -1 stands for no hypothesis.

        Returns:
            The words of each row, or none for -1.
        """
        is_present = rows >= 0
        tokens = self.tokens.take(rows[is_present])
        return replace(tokens, offsets=tokens.offsets[offsets_from_lengths(is_present)])

    def with_columns(self, columns: Mapping[str, Floats]) -> "Table":
        """Add dense columns.

        Args:
            columns: A value for each row, by column name. An existing name is replaced.

        Returns:
            The table with those columns.
        """
        if not columns:
            return self
        all_columns = dict(zip(self.names, self.features.matrix.T, strict=True))
        all_columns.update(columns)
        matrix = np.empty((len(self), len(all_columns)))
        # In blocks that fit the cache, since a column's values lie far apart.
        for rows in blocks(len(self), STACKED_ROWS):
            np.stack([column[rows] for column in all_columns.values()], axis=1, out=matrix[rows])
        features = replace(self.features, names=tuple(all_columns), matrix=matrix)
        new_names = tuple(name for name in columns if name not in self.names)
        return replace(self, features=features, added=self.added + new_names)

    def reordered(self, rows: Ints) -> "Table":
        """Select rows.

        Args:
            rows: The rows to keep, in their new order.

        Returns:
            A table of those rows. Its offsets are unchanged, so the caller must replace them if
            any sentence gained or lost rows.
        """
        return replace(
            self,
            hypotheses=self.hypotheses.take(rows),
            features=self.features.take(rows),
            totals=None if self.totals is None else self.totals[rows],
            ranks=None if self.ranks is None else self.ranks[rows],
            indices=None if self.indices is None else self.indices[rows],
        )

    def to_depth(self, depth: int) -> "Table":
        """Shorten each sentence's list.

        Args:
            depth: How many of the decoder's best ranks to keep.

        Returns:
            A table of only those hypotheses.
        """
        return replace(
            self.filtered(self.decoder_ranks() < depth),
            reading=msgspec.structs.replace(self.reading, depth=depth),
        )

    def filtered(self, is_kept: Bools) -> "Table":
        """Return the rows for which `is_kept` holds, with the ranks and indices that they had."""
        rows = np.flatnonzero(is_kept)
        table = replace(
            self.reordered(rows),
            offsets=offsets_from_lengths(is_kept)[self.offsets],
            indices=self.given_indices()[rows],
        )
        ranks = self.decoder_ranks()[rows]
        return (
            table if np.array_equal(table.decoder_ranks(), ranks) else replace(table, ranks=ranks)
        )

    def shards(self, rows: int) -> "Iterator[Table]":
        """Split the list into runs of whole sentences, to be scored apart.

        Args:
            rows: About how many rows a shard should have.

        Returns:
            The shards that have any rows. They hold all that a scorer needs, but not the file's
            bytes.
        """
        cuts = np.flatnonzero(np.diff(self.offsets[:-1] // rows)) + 1
        bounds = pairwise([0, *cuts.tolist(), self.sentence_count])
        return filter(len, (self._shard(start, stop) for start, stop in bounds))

    def _shard(self, start: int, stop: int) -> "Table":
        rows = np.arange(self.offsets[start], self.offsets[stop])
        return Table(
            hypotheses=self.hypotheses.shard(rows),
            offsets=self.offsets[start : stop + 1] - self.offsets[start],
            features=self.features.take(rows),
            totals=None if self.totals is None else self.totals[rows],
            pseudo_references=self.pseudo_references and self.pseudo_references._shard(start, stop),
            ids=self.ids and self.ids[start:stop],
            sources=None if self.sources is None else self.sources[start:stop],
            source_sample=self._sample_sources(),
            reading=msgspec.structs.replace(self.reading, tokenised=self.is_tokenised),
        )


def top_rows(scores: Floats, offsets: Ints, count: int | None = None) -> Ints:
    """Return each sentence's rows, or its best `count`, from the best down."""
    sentences = group_ids(offsets)
    order = np.lexsort((-scores, sentences))
    if count is None:
        return order
    return order[np.arange(len(order)) - offsets[sentences] < count]


@kernel
def best_rows(scores: Floats, offsets: Ints) -> Ints:
    """Return each sentence's row with the highest of `scores`, or -1 if it has no rows.

    `offsets` bounds each sentence's rows. The earlier row wins a tie.
    """
    best = np.full(len(offsets) - 1, -1)
    for sentence in range(len(best)):
        for row in range(offsets[sentence], offsets[sentence + 1]):
            if best[sentence] < 0 or scores[row] > scores[best[sentence]]:
                best[sentence] = row
    return best
