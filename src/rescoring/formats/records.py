"""Dialects that are not laid out like Moses's are rewritten so, then parsed by the same code."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Ints, blocks, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.formats.rows import RowBlock, check_line_lengths, join_blocks, report_lines
from rescoring.kernels.spans import to_float
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.table import SCORE, Table

SEPARATOR = b" ||| "
BLOCK_ROWS = 4096
MAX_STORED_ID = 1 << 60  # ids are clipped to fit an int64, and refused later


class Record(NamedTuple):
    """One hypothesis, as a dialect's reader yields it.

    Attributes:
        line_number: Its line in the file, counted from 1, for error messages.
        sentence_id: The sentence that it translates.
        text: The hypothesis.
        score: The decoder's total, as a natural log in which higher is better, if there is one.
        features: Any further scores, as in a Moses list: `LM0= -9.5 TM0= -1 -2`.
        extra: Whatever else the file says about it, which is kept for writing the list again.
    """

    line_number: int
    sentence_id: int
    text: str
    score: float | None = None
    features: str = ""
    extra: str = ""


def parse_score(text: str, path: str, line_number: int) -> float:
    """Return the finite number in `text`, or raise an InputError that names the path and line."""
    score = to_float(text)
    if not math.isfinite(score):
        problem = f"the score {text[:40]!r} is not a finite number; mend the line"
        raise InputError.at(path, line_number, problem)
    return score


def table_from_records(path: str, records: Iterable[Record], first_id: int) -> Table:
    """Build the table of the `records` of the file at `path`. Their ids count from `first_id`.

    Each becomes a Moses line. Its fields are never searched for, so they may hold any separator.
    """
    records = list(records)
    if not records:
        raise InputError(f"{path}: holds no hypotheses; check the file, and --format")
    hypotheses = moses_lines(path, records)
    has_totals = any(record.score is not None for record in records)
    sentence_ids = [max(-1, min(record.sentence_id, MAX_STORED_ID)) for record in records]
    ids = np.array(sentence_ids, np.float64)

    def parse(rows: slice) -> RowBlock:
        block = hypotheses.take(np.arange(rows.start, rows.stop))
        with report_lines(path, lambda row: block.line_numbers[row]):
            starts, ends = block.lines
            check_line_lengths(ends + 1 - starts)
            return RowBlock.parse(block, ids[rows], first_id, has_totals)

    return join_blocks([parse(rows) for rows in blocks(len(ids), BLOCK_ROWS)])


def moses_lines(path: str, records: Iterable[Record]) -> Hypotheses:
    """Write each record as a Moses line, and return where the fields lie."""
    lines = []
    field_lengths = []
    line_numbers = []
    for record in records:
        fields = _moses_fields(record)
        lines.append(SEPARATOR.join(fields) + b"\n")
        field_lengths.append([len(field) for field in fields[:4]])
        line_numbers.append(record.line_number)
    return _locate_fields(path, lines, np.array(field_lengths), np.array(line_numbers))


def _moses_fields(record: Record) -> list[bytes]:
    """Return the id, the text, the features and the total, and then any extra field."""
    _, sentence_id, text, score, features, extra = record
    total = "0"
    if score is not None:
        total = repr(score)
        features = f"{SCORE}= {total} {features}"
    fields = [str(sentence_id), text.replace("\n", " ").strip(), features.strip(), total]
    if extra:
        fields.append(extra)
    return [field.encode(errors="replace") for field in fields]


def _locate_fields(
    path: str, lines: list[bytes], field_lengths: Ints, line_numbers: Ints
) -> Hypotheses:
    """Join the lines, and compute their spans from the lengths of their first four fields."""
    offsets = offsets_from_lengths(np.fromiter(map(len, lines), np.int64, len(lines)))
    next_starts = offsets[:-1] + (field_lengths + len(SEPARATOR)).cumsum(axis=1).T

    def spans(field: int) -> Ints:
        return np.array([next_starts[field - 1], next_starts[field] - len(SEPARATOR)])

    return Hypotheses(
        path=path,
        data=b"".join(lines),
        line_numbers=line_numbers,
        lines=np.array([offsets[:-1], offsets[1:] - 1]),
        text=spans(1),
        features=spans(2),
        total=spans(3),
    )
