"""Inferring the decoder's ranking, which shows in its totals or in the order of the lines."""

from dataclasses import replace
from os.path import commonprefix

import msgspec
import numpy as np

from rescoring.arrays import Bools, Floats, Ints, group_ids
from rescoring.kernels.spans import decoded
from rescoring.nbest.least_squares import fit_within_lists
from rescoring.nbest.table import TOTAL, Table

ROUNDING = 2e-5  # the relative error of a total printed with six digits
NEARLY_ALL = 0.9
# For the file's order to mean something, it must agree with the totals this often, and be this
# many standard deviations from chance.
MIN_CONCORDANCE = 0.65
MIN_Z_SCORE = 4
MAX_RELATIVE_ERROR = 0.05  # of a total that is a weighted sum of the features
MIN_PAIRS = 50
MIN_SENTENCES = 20
SAMPLED_PAIRS = 300


def with_order(table: Table, given: str | None, fallback: str | None) -> Table:
    """Put each sentence's rows in the decoder's order.

    That is by total, which may be a cost; unless the lines follow an order of their own, as they
    do when the decoder ranked by a length-normalised total.

    Args:
        table: A table in the order of its file.
        given: The user's --order, or None to infer it.
        fallback: The order of a similar list, which decides a doubtful case.

    Returns:
        The table in that order, which its `reading.order` records.
    """
    if table.totals is None:
        return _record_order(table, "file")
    order = given or _infer_order(table, table.totals, fallback)
    table = _record_order(table, order)
    if order == "file":
        return table
    scores = -table.column(TOTAL) if order == "cost" else table.column(TOTAL)
    is_unsorted = _unsorted_sentences(table, scores)
    if not is_unsorted.any():
        return table
    return table.reordered(_argsort_by_score(table, scores, is_unsorted))


def restore_file_order(table: Table) -> Table:
    """Return `table` with each sentence's rows in the order of the file again."""
    return _record_order(table.reordered(rows_in_file_order(table)), "file")


def rows_in_file_order(table: Table) -> Ints:
    """Return the rows of `table`, sorted by sentence and then by their place in the file."""
    return np.lexsort((table.hypotheses.lines[0], group_ids(table.offsets)))


def is_ordered_by(table: Table, scores: Floats) -> bool:
    """Whether `scores` descend in nearly all sentences of `table` that have several hypotheses."""
    sentences_with_choice = np.count_nonzero(np.diff(table.offsets) > 1)
    unsorted_count = np.count_nonzero(_unsorted_sentences(table, scores))
    return bool(unsorted_count <= (1 - NEARLY_ALL) * sentences_with_choice)


def is_alphabetical(table: Table, rows: Ints) -> bool:
    """Whether these `rows` of `table` sort before the next ones, by bytes or as most locales do."""
    rows = rows[:: 1 + len(rows) // SAMPLED_PAIRS]
    neighbours = zip(table.texts(rows), table.texts(rows + 1), strict=True)
    pairs = [(text, next_text) for text, next_text in neighbours if text != next_text]
    # Synthetic lists often just count up in one position.
    positions = {len(commonprefix([text.split(), next_text.split()])) for text, next_text in pairs}
    if len(pairs) < MIN_PAIRS or len(positions) < 4:
        return False
    for key in (str, str.lower, _lower_alphanumeric):
        is_ascending = [key(text) <= key(next_text) for text, next_text in pairs]
        if np.mean(is_ascending) > NEARLY_ALL:
            return True
    return False


def _lower_alphanumeric(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _record_order(table: Table, order: str) -> Table:
    return replace(table, reading=msgspec.structs.replace(table.reading, order=order))


def _unsorted_sentences(table: Table, scores: Floats) -> Bools:
    """For each sentence, whether a row has a higher score than the one before it."""
    rising_rows = np.flatnonzero(np.diff(scores) > ROUNDING * abs(scores[1:])) + 1
    sentences = np.searchsorted(table.offsets, rising_rows, "right") - 1
    is_within_sentence = table.offsets[sentences] < rising_rows
    is_unsorted = np.zeros(table.sentence_count, bool)
    is_unsorted[sentences[is_within_sentence]] = True
    return is_unsorted


def _infer_order(table: Table, totals: Floats, fallback: str | None) -> str:
    if not table.hypotheses.has_lines and table.sentence_count < MIN_SENTENCES:
        return fallback or "total"  # a few scores may rise by chance
    if fallback == "cost" and not _are_log_probs(table, totals):
        return "cost"
    is_unsorted = _unsorted_sentences(table, totals)
    if not is_unsorted.any():
        return "total"
    if fallback == "file":
        return "file"
    if _are_costs(table, totals):
        return "cost"
    return "file" if _is_ranked_by_decoder(table, totals, is_unsorted) else "total"


def _are_log_probs(table: Table, totals: Floats) -> bool:
    """Log-probabilities are negative and fall."""
    return bool((totals < 0).mean() > NEARLY_ALL and is_ordered_by(table, totals))


def _are_costs(table: Table, totals: Floats) -> bool:
    """Costs are positive and rise. So may the totals of a reversed file, but then its ids fall."""
    line_starts = table.hypotheses.lines[0, table.sentence_starts()]
    is_reversed = len(line_starts) > 1 and (np.diff(line_starts) < 0).all()
    are_positive = (totals >= 0).mean() > NEARLY_ALL
    return bool(are_positive and is_ordered_by(table, -totals) and not is_reversed)


def _is_ranked_by_decoder(table: Table, totals: Floats, is_unsorted: Bools) -> bool:
    """Whether the order of the lines is the decoder's, rather than that of a sort or a shuffle."""
    pairs = _sample_distant_pairs(table, is_unsorted)
    earlier_rows = pairs[0]
    concordance = _concordance(totals[pairs])
    z_score = (2 * concordance - 1) * len(earlier_rows) ** 0.5
    if concordance < MIN_CONCORDANCE or z_score < MIN_Z_SCORE:
        return False
    if is_alphabetical(table, earlier_rows):
        return False
    lengths = np.array([len(text.split()) + 1 for text in table.texts(pairs.ravel())])
    normalised_totals = totals[pairs] / lengths.reshape(pairs.shape)
    if _concordance(normalised_totals) > max(concordance, NEARLY_ALL):
        return True
    # A total that is a weighted sum of the features is what the decoder searched by.
    fit = fit_within_lists(table.features.matrix, totals, table.offsets)
    return fit.relative_error > MAX_RELATIVE_ERROR


def _sample_distant_pairs(table: Table, is_unsorted: Bools) -> Ints:
    """Return pairs of rows of the unsorted sentences, as (2, pairs), with the earlier row first.

    They are half a list apart, which shows an order more clearly than neighbours do.
    """
    sentences = group_ids(table.offsets)
    half_sizes = (np.diff(table.offsets) // 2)[sentences]
    ranks = np.arange(len(table)) - table.offsets[sentences]
    earlier = np.flatnonzero(is_unsorted[sentences] & (ranks < half_sizes))
    earlier = earlier[:: 1 + len(earlier) // (10 * SAMPLED_PAIRS)]
    return np.array([earlier, earlier + half_sizes[earlier]])


def _concordance(score_pairs: Floats) -> float:
    """Return the fraction of untied pairs in which the earlier score is the higher."""
    earlier, later = score_pairs
    untied_count = int(np.count_nonzero(earlier != later))
    return float(np.count_nonzero(earlier > later) / max(1, untied_count))


def _argsort_by_score(table: Table, scores: Floats, is_unsorted: Bools) -> Ints:
    """Only unsorted sentences move. Their ties go by the text, not by where it stood."""
    sentences = group_ids(table.offsets)
    may_move = is_unsorted[sentences]
    keys = np.where(may_move, -scores, 0)
    rows = np.lexsort((keys, sentences))

    ties_with_next = (np.diff(keys[rows]) == 0) & (np.diff(sentences) == 0) & may_move[1:]
    tied = np.flatnonzero(np.append(ties_with_next, False) | np.append(False, ties_with_next))
    tied_rows = rows[tied]
    if not len(tied):
        return rows
    # As a Moses line would sort, whatever the dialect.
    lines = [
        f"{text} |" for text in decoded(table.hypotheses.data, *table.hypotheses.text[:, tied_rows])
    ]
    _, line_ranks = np.unique(np.array(lines, object), return_inverse=True)
    rows[tied] = tied_rows[np.lexsort((line_ranks, keys[tied_rows], sentences[tied_rows]))]
    return rows
