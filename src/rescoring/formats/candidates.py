"""Hypotheses that come without Moses's lines: from fields, keyed files, systems or a program."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from rescoring.arrays import Floats, Ints, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.formats.features import MAX_DENSE
from rescoring.formats.rows import check_line_lengths, report_lines
from rescoring.kernels.spans import as_array, stripped
from rescoring.nbest.extras import Extras
from rescoring.nbest.features import Features
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.sparse import SparseRows
from rescoring.nbest.table import SCORE, SentenceId, Table


@dataclass(frozen=True)
class Candidates:
    """What a reader found, with a row for each hypothesis in the order that it came.

    Attributes:
        path: What messages call the input.
        data: UTF-8 bytes that hold the texts.
        spans: Where each text starts and ends in them, as (2, rows).
        line_numbers: The line that messages give for each row.
        sentences: Each row's sentence, counted from 0.
        sentence_count: The number of sentences, of which the last may have no rows.
        scores: The decoder's totals, in which higher is better.
        columns: Further scores that every row has, by name.
        features: Further scores that have been parsed already, and may be sparse.
        ranks: What orders a sentence's rows, lowest first, if they did not come in order.
        ids, sources, references: As in `Table`.
        extras: As in `Hypotheses`.
        input_paths: The files that were read.
    """

    path: str
    data: bytes
    spans: Ints
    line_numbers: Ints
    sentences: Ints
    sentence_count: int
    _: KW_ONLY
    scores: Floats | None = None
    columns: Mapping[str, Floats] = field(default_factory=dict)
    features: Features | None = None
    ranks: Floats | Ints | None = None
    ids: list[SentenceId] | None = None
    sources: list[str] | None = None
    references: tuple[list[str], ...] = ()
    extras: Extras | None = None
    input_paths: tuple[str, ...] = ()

    def to_table(self) -> Table:
        """Return the table of these rows, sorted by sentence and by any ranks."""
        if not len(self.sentences):
            raise InputError(f"{self.path}: holds no hypotheses; check it, and --format")
        spans = stripped(as_array(self.data), *self.spans)
        with report_lines(self.path, lambda row: self.line_numbers[row]):
            check_line_lengths(spans[1] - spans[0])
        positions = np.arange(len(self.sentences))
        no_spans = np.array([positions, positions])
        hypotheses = Hypotheses(
            path=self.path,
            data=self.data,
            line_numbers=self.line_numbers,
            lines=no_spans,
            text=spans,
            features=no_spans,
            total=no_spans,
            has_lines=False,
            extras=self.extras,
        )
        table = Table(
            hypotheses,
            offsets_from_lengths(np.bincount(self.sentences, minlength=self.sentence_count)),
            self._all_features(),
            totals=self.scores,
            ids=self.ids,
            sources=self.sources,
            references=self.references,
            input_paths=self.input_paths,
        )
        return self._sorted(table)

    def _all_features(self) -> Features:
        row_count = len(self.sentences)
        parsed = self.features or Features(
            (), np.empty((row_count, 0)), (), SparseRows.empty(row_count)
        )
        columns = {} if self.scores is None else {SCORE: self.scores}
        names = (*columns, *self.columns, *parsed.names)
        if len({*names, *parsed.sparse_names}) < len(names) + len(parsed.sparse_names):
            raise InputError(f"{self.path}: two of its features have the same name; rename one")
        if len(names) > MAX_DENSE:
            raise InputError(f"{self.path}: has more than {MAX_DENSE:,} features; give fewer")
        matrix = np.column_stack([*columns.values(), *self.columns.values(), parsed.matrix])
        return replace(parsed, names=names, matrix=matrix)

    def _sorted(self, table: Table) -> Table:
        steps = self.sentences[1:] - self.sentences[:-1]
        is_unsorted = steps < 0
        keys: list[Floats | Ints] = [self.sentences]
        if self.ranks is not None:
            is_unsorted |= (steps == 0) & (self.ranks[1:] < self.ranks[:-1])
            keys.insert(0, self.ranks)
        if not is_unsorted.any():
            return table
        order = np.lexsort(keys)
        positions = table.hypotheses.lines
        table = table.reordered(order)
        if self.ranks is None:
            return table
        # The ranks stand in for the order in which the rows came.
        extras = self.extras and self.extras.take(order)
        return replace(table, hypotheses=replace(table.hypotheses, lines=positions, extras=extras))
