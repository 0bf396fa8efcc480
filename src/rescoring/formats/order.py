"""What shows the decoder's preference: its totals, or the order of the lines."""

from dataclasses import replace

import msgspec
import numpy as np

from rescoring.arrays import Bools, Floats, Ints, group_of
from rescoring.spans import decoded
from rescoring.table import Table

ROUNDING = 2e-5  # of a total printed with six digits
MIN_DEVIATIONS = 4  # from chance, for the order to mean something of its own
MIN_CONCORDANCE = 0.65
MOSTLY = 0.9


def disordered_sentences(table: Table, totals: Floats) -> Bools:
    """For each sentence, whether a line has a higher total than the one before it."""
    rises = np.flatnonzero(np.diff(totals) > ROUNDING * abs(totals[1:])) + 1
    sentences = np.searchsorted(table.offsets, rises, "right") - 1
    is_disordered = np.zeros(table.sentence_count, bool)
    is_disordered[sentences[table.offsets[sentences] < rises]] = True
    return is_disordered


def is_ordered_by(table: Table, totals: Floats) -> bool:
    """Whether nearly all sentences that have a choice list it from the highest total down."""
    with_choice = (np.diff(table.offsets) > 1).sum()
    return bool(disordered_sentences(table, totals).sum() <= (1 - MOSTLY) * with_choice)


def with_order(table: Table, given: str | None, usual: str | None) -> Table:
    """The table with each sentence's rows in the decoder's order.

    That is by total, unless the lines follow an order of their own, as they do when the total is
    a cost, or the decoder ranked by a length-normalised form of it.
    """
    if table.totals is None:
        return _noted(table, "file")
    is_disordered = disordered_sentences(table, table.totals)
    order = given
    if order is None and is_disordered.any():
        order = "file" if usual == "file" or _has_own_order(table, is_disordered) else "total"
    table = _noted(table, order or "total")
    if order == "file" or not is_disordered.any():
        return table
    return table.reordered(_by_total(table, is_disordered))


def in_file_order(table: Table) -> Table:
    """Undo `with_order`."""
    rows = np.lexsort((table.hypotheses.lines[0], group_of(table.offsets)))
    return _noted(table.reordered(rows), "file")


def _noted(table: Table, order: str) -> Table:
    return replace(table, reading=msgspec.structs.replace(table.reading, order=order))


def _has_own_order(table: Table, is_disordered: Bools) -> bool:
    """Sorting by text or shuffling leaves no relation between a line's place and its total."""
    totals = table.totals
    assert totals is not None
    sentences = group_of(table.offsets)
    halves = (np.diff(table.offsets) // 2)[sentences]
    places = np.arange(len(table)) - table.offsets[sentences]
    earlier = np.flatnonzero(is_disordered[sentences] & (places < halves))
    signs = np.sign(totals[earlier] - totals[earlier + halves[earlier]])
    pairs = max(1, int(np.count_nonzero(signs)))
    falling = (signs > 0).sum() / pairs
    is_significant = abs(2 * falling - 1) * pairs**0.5 > MIN_DEVIATIONS
    if is_significant and falling > MIN_CONCORDANCE:
        return True
    # A reversed file rises too, but so do its ids fall.
    starts = table.hypotheses.lines[0, table.offsets[:-1][np.diff(table.offsets) > 0]]
    is_reversed = len(starts) > 1 and (np.diff(starts) < 0).all()
    return bool(is_ordered_by(table, -totals) and (totals >= 0).mean() > MOSTLY and not is_reversed)


def _by_total(table: Table, is_disordered: Bools) -> Ints:
    """Only disordered sentences move. Their ties go by the line's text, not by where it stood."""
    assert table.totals is not None
    sentences = group_of(table.offsets)
    moves = is_disordered[sentences]
    keys = np.where(moves, -table.totals, 0)
    rows = np.lexsort((keys, sentences))
    is_tied = (np.diff(keys[rows]) == 0) & (np.diff(sentences) == 0) & moves[1:]
    tied = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
    texts = decoded(table.hypotheses.data, *table.hypotheses.lines[:, rows[tied]])
    text_ranks = np.unique(np.array(texts, object), return_inverse=True)[1]
    rows[tied] = rows[tied][np.lexsort((text_ranks, keys[rows[tied]], sentences[tied]))]
    return rows
