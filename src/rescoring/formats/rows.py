"""From the located parts of a list's rows to a table. Every dialect ends here."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bools, Floats, Ints, offsets_of
from rescoring.formats.features import BadRow, parse_features
from rescoring.spans import parse_floats
from rescoring.table import Hypotheses, Table

MAX_SENTENCE_ID = 10_000_000
MAX_LINE_BYTES = 1_000_000


def refuse_first(bad: Bools, problem: str) -> None:
    if bad.any():
        raise BadRow(int(bad.argmax()), problem)


def finite_numbers(data: bytes, spans: Ints, what: str) -> Floats:
    values = parse_floats(data, *spans)
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        text = data[spans[0, row] : spans[1, row]].decode()[:40]
        raise BadRow(row, f"the {what} {text!r} is not a finite number")
    return values


def make_table(rows: Hypotheses, ids: Floats, first_id: int, has_totals: bool) -> Table:
    """Raises BadRow."""
    ids = ids - first_id
    allowed = f"a whole number from {first_id:,} to {first_id + MAX_SENTENCE_ID:,}"
    refuse_first(
        (ids < 0) | (ids > MAX_SENTENCE_ID) | (ids % 1 != 0), f"the sentence id must be {allowed}"
    )
    features = parse_features(rows.data, *rows.features)
    totals = finite_numbers(rows.data, rows.total, "total") if has_totals else None
    if (np.diff(ids) < 0).any():
        order = np.argsort(ids, kind="stable")
        rows, features = rows.take(order), features.take(order)
        totals = None if totals is None else totals[order]
    return Table(rows, offsets_of(np.bincount(ids.astype(np.int64))), features, totals)


class Record(NamedTuple):
    """A hypothesis of a dialect that is not laid out like Moses's."""

    line: int
    id: int
    text: str
    score: float | None = None  # a natural log, higher for better
    features: str = ""
    rest: str = ""  # whatever else its file says about it


def as_moses_lines(path: str, records: Iterable[Record]) -> tuple[Hypotheses, Floats]:
    """Rows and their ids. Nothing is searched for again, so the text may hold any separator."""
    pieces, sizes, numbers = [], [], []
    for line, sentence, text, score, features, rest in records:
        total = "" if score is None else repr(score)
        features = f"Score= {total} {features}" if total else features
        fields = (str(sentence), " ".join(text.split("\n")).strip(), features.strip(), total or "0")
        encoded = [field.encode(errors="replace") for field in (*fields, *filter(None, [rest]))]
        pieces.append(b" ||| ".join(encoded) + b"\n")
        sizes.append([len(field) + 5 for field in encoded[:4]] + [len(pieces[-1])])
        numbers.append((line, min(sentence, 1 << 60) if sentence >= 0 else -1))
    widths, (lines, ids) = (
        np.array(sizes, np.int64).reshape(-1, 5),
        np.array(numbers, np.int64).reshape(-1, 2).T,
    )
    starts = offsets_of(widths[:, 4])
    bounds = starts[:-1] + widths[:, :4].cumsum(1).T
    spans = (np.array([bounds[field], bounds[field + 1] - 5]) for field in range(3))
    rows = Hypotheses(
        path, b"".join(pieces), lines, np.array([starts[:-1], starts[1:] - 1]), *spans
    )
    return rows, ids.astype(np.float64)
