"""Lists whose scores have no labels and no total: Nematus's, and others'."""

from dataclasses import replace

import msgspec
import numpy as np

from rescoring.errors import InputError
from rescoring.formats.features import UNNAMED, label_of
from rescoring.formats.order import is_ordered_by
from rescoring.nbest.table import Table
from rescoring.settings import Reading

DIALECTS = ("nematus", "unnamed")
MIN_COST_SHARE = 0.95  # of a column's values that are not negative


def is_unlabelled(table: Table) -> bool:
    """Of a table that has just been parsed."""
    return table.totals is None and bool(table.names) and label_of(table.names[0]) == UNNAMED


def interpreted(table: Table, given: Reading, usual: Reading) -> Table:
    """Settle the dialect and which columns are costs, and negate those.

    Nematus's list looks like any other without labels, but its first value orders the lines. A
    table that was interpreted before is interpreted afresh.
    """
    table = _negated(table, table.reading.costs or ())
    count = sum(label_of(name) == UNNAMED for name in table.names)
    values = table.features.matrix[:, :count]
    not_negative = (values >= 0).mean(0)
    like = usual if usual.format in DIALECTS else Reading()
    dialect = given.format if given.format in DIALECTS else like.format
    costs = given.costs
    if costs is None and like.costs is not None and dialect == like.format:
        costs = tuple(column for column in like.costs if column < count)
        _refuse_other_signs(table, costs, not_negative.tolist())
    if costs is not None and max(costs, default=0) >= count:
        raise InputError(f"{table.path}: has {count} unlabelled value(s); --costs counts from 0")
    guessed = tuple(np.flatnonzero(not_negative >= MIN_COST_SHARE).tolist())
    totals = -values[:, 0] if 0 in (guessed if costs is None else costs) else values[:, 0].copy()
    dialect = dialect or ("nematus" if is_ordered_by(table, totals) else "unnamed")
    if costs is None:
        costs = guessed if dialect == "nematus" else ()
    reading = msgspec.structs.replace(table.reading, format=dialect, costs=costs)
    return replace(
        _negated(table, costs), totals=totals if dialect == "nematus" else None, reading=reading
    )


def _refuse_other_signs(table: Table, costs: tuple[int, ...], not_negative: list[float]) -> None:
    for column in costs:
        if not_negative[column] <= 1 - MIN_COST_SHARE:
            raise InputError(
                f"{table.path}: {table.names[column]} is negative, but was a cost in the tuning "
                "list; say which columns are costs here with --costs"
            )


def _negated(table: Table, columns: tuple[int, ...]) -> Table:
    if not columns:
        return table
    signs = np.ones(len(table.names))
    signs[list(columns)] = -1
    return replace(table, features=replace(table.features, matrix=table.features.matrix * signs))
