"""From the located fields of a list's rows to a table. Every dialect ends here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Bools, Floats, Ints, offsets_from_lengths, return_freed_memory
from rescoring.errors import InputError
from rescoring.formats.features import FeatureBlock, RowError, join_features, parse_features
from rescoring.kernels.spans import parse_floats
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.table import Table

MAX_SENTENCE_ID = 10_000_000
MAX_LINE_BYTES = 1_000_000
MANY_BLOCKS = 50  # joining more than this frees enough memory to be worth returning


@contextmanager
def report_lines(path: str, line_of_row: Callable[[int], int]) -> Iterator[None]:
    """Turn a RowError into an InputError that names `path` and the line from `line_of_row`."""
    try:
        yield
    except RowError as error:
        problem = f"{error.problem}; mend the line or write the list again"
        raise InputError.at(path, line_of_row(error.row), problem) from None


def check_line_lengths(lengths: Ints) -> None:
    """Raise RowError if any of the lines' `lengths`, in bytes, is over the limit."""
    _raise_at_first(lengths > MAX_LINE_BYTES, f"over the limit of {MAX_LINE_BYTES:,} bytes")


def _raise_at_first(is_bad: Bools, problem: str) -> None:
    if is_bad.any():
        raise RowError(int(is_bad.argmax()), problem)


def parse_finite_numbers(data: bytes, spans: Ints, field_name: str) -> Floats:
    """Return the number in each of the `spans` of `data`. A RowError names the `field_name`."""
    starts, ends = spans
    values = parse_floats(data, starts, ends)
    is_finite = np.isfinite(values)
    if not is_finite.all():
        row = int(is_finite.argmin())
        text = data[starts[row] : ends[row]].decode()
        raise RowError(row, f"the {field_name} {text[:40]!r} is not a finite number")
    return values


class RowBlock(NamedTuple):
    """Some parsed rows of a list. A block is small enough to stay in cache while it is parsed.

    Attributes:
        hypotheses: Where the rows' fields lie in the file.
        sentences: Each row's sentence, counted from 0.
        totals: Each row's decoder total, if the list has them.
        features: The rows' features.
    """

    hypotheses: Hypotheses
    sentences: Ints
    totals: Floats | None
    features: FeatureBlock

    @classmethod
    def parse(
        cls, hypotheses: Hypotheses, ids: Floats, first_id: int, has_totals: bool
    ) -> "RowBlock":
        """Return the block of `hypotheses`, whose sentence `ids` count from `first_id`.

        Their features are parsed, and their totals too if `has_totals`. Raises RowError.
        """
        sentences = ids - first_id
        allowed = f"a whole number from {first_id:,} to {first_id + MAX_SENTENCE_ID:,}"
        _raise_at_first(
            (sentences < 0) | (sentences > MAX_SENTENCE_ID) | (sentences != np.floor(sentences)),
            f"the sentence id must be {allowed}",
        )
        features = parse_features(hypotheses.data, *hypotheses.features)
        totals = None
        if has_totals:
            totals = parse_finite_numbers(hypotheses.data, hypotheses.total, "total")
        return cls(hypotheses, sentences.astype(np.int32), totals, features)


def join_blocks(blocks: list[RowBlock]) -> Table:
    """Return the table of all `blocks`, sorted by sentence.

    The list is emptied, so that no value is held twice.
    """
    hypotheses = Hypotheses.concatenate([block.hypotheses for block in blocks])
    sentences = np.concatenate([block.sentences for block in blocks])
    block_totals = [block.totals for block in blocks if block.totals is not None]
    totals = np.concatenate(block_totals) if block_totals else None
    is_large = len(blocks) > MANY_BLOCKS
    feature_blocks = [block.features for block in blocks]
    blocks.clear()
    with report_lines(hypotheses.path, lambda row: hypotheses.line_numbers[row]):
        features = join_features(feature_blocks)
    if is_large:
        return_freed_memory()
    if (sentences[1:] < sentences[:-1]).any():
        order = np.argsort(sentences, kind="stable")
        hypotheses = hypotheses.take(order)
        features = features.take(order)
        totals = None if totals is None else totals[order]
    return Table(hypotheses, offsets_from_lengths(np.bincount(sentences)), features, totals)
