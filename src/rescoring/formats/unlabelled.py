"""Lists whose scores have no labels and no total: Nematus's, and others'."""

from dataclasses import replace

import msgspec
import numpy as np

from rescoring.arrays import Floats
from rescoring.errors import InputError
from rescoring.formats.features import UNNAMED, label_of
from rescoring.formats.order import is_ordered_by
from rescoring.nbest.table import Table
from rescoring.settings import Reading

UNLABELLED_DIALECTS = ("nematus", "unnamed")
MIN_NON_NEGATIVE = 0.95  # the fraction of a column's values, for it to be taken for a cost


def is_unlabelled(table: Table) -> bool:
    """Whether a `table` that has just been parsed has no totals, and starts with bare scores."""
    return table.totals is None and bool(table.names) and label_of(table.names[0]) == UNNAMED


def resolve_costs(table: Table, given: Reading, fallback: Reading) -> Table:
    """Decide an unlabelled list's dialect and which of its columns are costs.

    Nematus's list looks like any other without labels, but its first value orders the lines.

    Args:
        table: The list. If it was resolved before, it is resolved afresh.
        given: The user's settings, which come first.
        fallback: How a similar list was read, which comes before what the values suggest.

    Returns:
        The table with its costs negated. In Nematus's, the first column is also the total.
    """
    table = _negate_columns(table, table.reading.costs or ())
    column_count = [label_of(name) for name in table.names].count(UNNAMED)
    values = table.features.matrix[:, :column_count]
    non_negative = (values >= 0).mean(axis=0)

    if fallback.format not in UNLABELLED_DIALECTS:
        fallback = Reading()
    dialect = given.format if given.format in UNLABELLED_DIALECTS else fallback.format
    costs = given.costs
    if costs is None and fallback.costs is not None and dialect == fallback.format:
        costs = tuple(column for column in fallback.costs if column < column_count)
        _check_cost_signs(table, costs, non_negative)
    if costs is not None and max(costs, default=0) >= column_count:
        raise InputError(
            f"{table.path}: has {column_count} unlabelled value(s); --costs counts from 0"
        )

    likely_costs = costs
    if likely_costs is None:
        likely_costs = tuple(np.flatnonzero(non_negative >= MIN_NON_NEGATIVE).tolist())
    first_scores = -values[:, 0] if 0 in likely_costs else values[:, 0].copy()
    if dialect is None:
        dialect = "nematus" if is_ordered_by(table, first_scores) else "unnamed"
    if costs is None:
        costs = likely_costs if dialect == "nematus" else ()
    return replace(
        _negate_columns(table, costs),
        totals=first_scores if dialect == "nematus" else None,
        reading=msgspec.structs.replace(table.reading, format=dialect, costs=costs),
    )


def _check_cost_signs(table: Table, costs: tuple[int, ...], non_negative: Floats) -> None:
    """Refuse a column that was a cost in the tuning list, but is negative in this one."""
    for column in costs:
        if non_negative[column] <= 1 - MIN_NON_NEGATIVE:
            raise InputError(
                f"{table.path}: {table.names[column]} is negative, but was a cost in the tuning "
                "list; say which columns are costs here with --costs"
            )


def _negate_columns(table: Table, columns: tuple[int, ...]) -> Table:
    if not columns:
        return table
    signs = np.ones(len(table.names))
    signs[list(columns)] = -1
    return replace(table, features=replace(table.features, matrix=table.features.matrix * signs))
