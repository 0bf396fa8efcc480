"""From the located parts of a list's rows to a table. Every dialect ends here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bools, Floats, Ints, offsets_from_lengths, return_freed_memory
from rescoring.errors import InputError
from rescoring.formats.features import BadRow, FeatureBlock, join_features, parse_features
from rescoring.kernels.spans import parse_floats
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.table import Table

MAX_SENTENCE_ID = 10_000_000
MAX_LINE_BYTES = 1_000_000


@contextmanager
def blaming(path: str, line_of_row: Callable[[int], int]) -> Iterator[None]:
    try:
        yield
    except BadRow as bad:
        problem = f"{bad.problem}; mend the line or write the list again"
        raise InputError.at(path, line_of_row(bad.row), problem) from None


def refuse_first(bad: Bools, problem: str) -> None:
    if bad.any():
        raise BadRow(int(bad.argmax()), problem)


def refuse_long(lengths: Ints) -> None:
    refuse_first(lengths > MAX_LINE_BYTES, f"over the limit of {MAX_LINE_BYTES:,} bytes")


def finite_numbers(data: bytes, spans: Ints, what: str) -> Floats:
    values = parse_floats(data, *spans)
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        text = data[spans[0, row] : spans[1, row]].decode()[:40]
        raise BadRow(row, f"the {what} {text!r} is not a finite number")
    return values


class Part(NamedTuple):
    """Some rows of a list, parsed. A part is small enough to stay in cache while that is done."""

    rows: Hypotheses
    sentences: Ints
    totals: Floats | None
    features: FeatureBlock

    @classmethod
    def parse(cls, rows: Hypotheses, ids: Floats, first_id: int, has_totals: bool) -> "Part":
        """Raises BadRow."""
        ids = ids - first_id
        allowed = f"a whole number from {first_id:,} to {first_id + MAX_SENTENCE_ID:,}"
        refuse_first(
            (ids < 0) | (ids > MAX_SENTENCE_ID) | (ids != np.floor(ids)),
            f"the sentence id must be {allowed}",
        )
        features = parse_features(rows.data, *rows.features)
        totals = finite_numbers(rows.data, rows.total, "total") if has_totals else None
        return cls(rows, ids.astype(np.int32), totals, features)


def make_table(parts: list[Part]) -> Table:
    """Empties `parts`, so that no value is held twice."""
    rows = Hypotheses.concatenate([part.rows for part in parts])
    sentences = np.concatenate([part.sentences for part in parts])
    all_totals = [part.totals for part in parts if part.totals is not None]
    totals = np.concatenate(all_totals) if all_totals else None
    is_large = len(parts) > 50
    feature_blocks = [part.features for part in parts]
    parts.clear()
    with blaming(rows.path, rows.line_numbers.__getitem__):
        features = join_features(feature_blocks)
    if is_large:
        return_freed_memory()
    if (sentences[1:] < sentences[:-1]).any():
        order = np.argsort(sentences, kind="stable")
        rows, features = rows.take(order), features.take(order)
        totals = None if totals is None else totals[order]
    return Table(rows, offsets_from_lengths(np.bincount(sentences)), features, totals)
