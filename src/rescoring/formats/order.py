"""What shows the decoder's preference: its totals, or the order of the lines."""

from dataclasses import replace
from os.path import commonprefix

import msgspec
import numpy as np

from rescoring.arrays import Bools, Floats, Ints, group_ids
from rescoring.kernels.spans import decoded
from rescoring.nbest.least_squares import fit_within_lists
from rescoring.nbest.table import TOTAL, Table

ROUNDING = 2e-5  # of a total printed with six digits
MIN_DEVIATIONS = 4  # from chance, for the order to mean something of its own
MIN_CONCORDANCE = 0.65
MOSTLY = 0.9
MAX_UNEXPLAINED = 0.05
MIN_PAIRS, SAMPLED_PAIRS = 50, 300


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

    That is by total, which may be a cost; unless the lines follow an order of their own, as they
    do when the decoder ranked by a length-normalised form of it.
    """
    if table.totals is None:
        return _noted(table, "file")
    order = given or _guess(table, table.totals, usual)
    table = _noted(table, order)
    if order == "file":
        return table
    scores = table.column(TOTAL) * (-1 if order == "cost" else 1)
    is_disordered = disordered_sentences(table, scores)
    return (
        table.reordered(_by_score(table, scores, is_disordered)) if is_disordered.any() else table
    )


def _guess(table: Table, totals: Floats, usual: str | None) -> str:
    is_disordered = disordered_sentences(table, totals)
    if usual == "cost" and not ((totals < 0).mean() > MOSTLY and is_ordered_by(table, totals)):
        return "cost"
    if not is_disordered.any():
        return "total"
    if usual == "file":
        return "file"
    if _is_cost(table, totals):
        return "cost"
    return "file" if _has_own_order(table, totals, is_disordered) else "total"


def in_file_order(table: Table) -> Table:
    """Undo `with_order`."""
    rows = np.lexsort((table.hypotheses.lines[0], group_ids(table.offsets)))
    return _noted(table.reordered(rows), "file")


def _noted(table: Table, order: str) -> Table:
    return replace(table, reading=msgspec.structs.replace(table.reading, order=order))


def is_alphabetical(table: Table, rows: Ints) -> bool:
    """Whether these rows sort before the next ones, by bytes or as most locales sort."""
    rows = rows[:: 1 + len(rows) // SAMPLED_PAIRS]
    pairs = [
        (a, b) for a, b in zip(table.texts(rows), table.texts(rows + 1), strict=True) if a != b
    ]
    # Made-up lists often just count up in one place.
    places = {len(commonprefix([a.split(), b.split()])) for a, b in pairs}
    if len(pairs) < MIN_PAIRS or len(places) < 4:
        return False

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    keys = (str, str.lower, letters)
    return any(np.mean([key(a) <= key(b) for a, b in pairs]) > MOSTLY for key in keys)


def _has_own_order(table: Table, totals: Floats, is_disordered: Bools) -> bool:
    """Whether the decoder put the lines so, rather than a sort or a shuffle."""
    # Pairs half a list apart show an order more clearly than neighbours do.
    sentences = group_ids(table.offsets)
    halves = (np.diff(table.offsets) // 2)[sentences]
    places = np.arange(len(table)) - table.offsets[sentences]
    earlier = np.flatnonzero(is_disordered[sentences] & (places < halves))
    earlier = earlier[:: 1 + len(earlier) // (10 * SAMPLED_PAIRS)]
    pairs = np.array([earlier, earlier + halves[earlier]])
    falling = _falling_share(totals[pairs])
    deviations = (2 * falling - 1) * len(earlier) ** 0.5
    if falling < MIN_CONCORDANCE or deviations < MIN_DEVIATIONS or is_alphabetical(table, earlier):
        return False
    lengths = np.array([[len(text.split()) + 1 for text in table.texts(rows)] for rows in pairs])
    if _falling_share(totals[pairs] / lengths) > max(falling, MOSTLY):
        return True
    # A total that is a weighted sum of the features is what the decoder searched by.
    fit = fit_within_lists(table.features.matrix, totals, table.offsets)
    return fit.unexplained > MAX_UNEXPLAINED


def _falling_share(pairs: Floats) -> float:
    falls = np.count_nonzero(pairs[0] > pairs[1])
    return float(falls / max(1, int(np.count_nonzero(pairs[0] != pairs[1]))))


def _is_cost(table: Table, totals: Floats) -> bool:
    """Costs are positive and rise. So may the totals of a reversed file, but then its ids fall."""
    starts = table.hypotheses.lines[0, table.offsets[:-1][np.diff(table.offsets) > 0]]
    is_reversed = len(starts) > 1 and (np.diff(starts) < 0).all()
    return bool((totals >= 0).mean() > MOSTLY and is_ordered_by(table, -totals) and not is_reversed)


def _by_score(table: Table, scores: Floats, is_disordered: Bools) -> Ints:
    """Only disordered sentences move. Their ties go by the line's text, not by where it stood."""
    sentences = group_ids(table.offsets)
    moves = is_disordered[sentences]
    keys = np.where(moves, -scores, 0)
    rows = np.lexsort((keys, sentences))
    is_tied = (np.diff(keys[rows]) == 0) & (np.diff(sentences) == 0) & moves[1:]
    tied = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
    texts = decoded(table.hypotheses.data, *table.hypotheses.lines[:, rows[tied]])
    text_ranks = np.unique(np.array(texts, object), return_inverse=True)[1]
    rows[tied] = rows[tied][np.lexsort((text_ranks, keys[rows[tied]], sentences[tied]))]
    return rows
