"""Checks that a file's lines were grouped into the right sentences, and are whole."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from rescoring.arrays import Ints, group_ids
from rescoring.checks.problems import Finding, heuristic_error
from rescoring.checks.similarity import (
    CLEAR_MARGIN,
    MIN_SENTENCES,
    PairSimilarities,
    sample_indices,
    word_stems,
)
from rescoring.formats.registry import DIALECTS
from rescoring.nbest.table import Table

MIN_SHARD_SENTENCES = 2
SAMPLED_SENTENCES = 40
SAMPLED_ROWS = 8
MIN_STEMS = 5  # shorter hypotheses of one sentence may share nothing
# Jaccard similarities of two hypotheses' stems.
SAME_SENTENCE_JACCARD = 0.4
OTHER_SENTENCE_JACCARD = 0.15
MAX_TWO_CLUSTER_FRACTION = 0.4  # of the sampled sentences


def reading_problems(table: Table) -> Iterator[Finding]:
    """Yield the signs that the lines of a newly read `table` were grouped wrongly, or cut off."""
    given = table.hypotheses.given
    if given.trusted:
        return
    dialect = table.reading.format
    if dialect and not DIALECTS[dialect].has_ids:
        yield from _check_concatenated_systems(table)
        if not given.per_sentence:
            yield from _check_group_size(table)
    yield from _check_truncated_total(table)
    yield from _check_concatenated_shards(table)
    yield from _check_sorted_shards(table)


def _compare_rows(table: Table, left: Ints, right: Ints) -> PairSimilarities:
    sample = sample_indices(len(left))
    return PairSimilarities.compute(table.texts(left[sample]), table.texts(right[sample]))


def _are_sentences_contiguous(table: Table) -> bool:
    """Whether each sentence's lines are together in the file."""
    line_numbers = table.hypotheses.line_numbers
    starts = table.sentence_starts()
    first_lines = np.minimum.reduceat(line_numbers, starts)
    last_lines = np.maximum.reduceat(line_numbers, starts)
    order = np.argsort(first_lines)
    return bool((first_lines[order][1:] >= last_lines[order][:-1]).all())


def _check_concatenated_shards(table: Table) -> Iterator[Finding]:
    """An id that comes back later in the file must bring more translations of the same sentence."""
    if (table.ids and isinstance(table.ids[0], str)) or _are_sentences_contiguous(table):
        return
    # A run is a stretch of consecutive lines with one id.
    rows = np.argsort(table.hypotheses.lines[0])
    ids = group_ids(table.offsets)[rows]
    starts_run = np.append(True, np.diff(ids) != 0)
    run_ids = ids[starts_run]
    by_id = np.argsort(run_ids, stable=True)
    run_rows = rows[starts_run][by_id]
    repeats = np.flatnonzero(np.diff(run_ids[by_id]) == 0)
    returning_rows = run_rows[repeats + 1]
    across_runs = _compare_rows(table, run_rows[repeats], returning_rows)
    continuing = np.flatnonzero(~starts_run)
    within_runs = _compare_rows(table, rows[continuing - 1], rows[continuing])

    are_unrelated = across_runs.are_unrelated and (
        within_runs.is_significant or not len(within_runs)
    )
    are_less_alike = (
        len(across_runs) >= MIN_SHARD_SENTENCES
        and within_runs.margin > CLEAR_MARGIN
        and across_runs.margin < 0.5 * within_runs.margin
    )
    if are_unrelated or are_less_alike:
        line_number = table.hypotheses.line_numbers[returning_rows].min()
        yield heuristic_error(
            f"{table.path}:{line_number}: the ids start again, with other sentences; if the file "
            "is several shards that each count from the start, give --shards"
        )


def _check_sorted_shards(table: Table) -> Iterator[Finding]:
    """Shards that were joined and then sorted leave each id with two clusters of hypotheses."""
    sentences = np.flatnonzero(np.diff(table.offsets) >= 4)
    sentences = sentences[:: 1 + len(sentences) // SAMPLED_SENTENCES]
    is_split = []
    for start, stop in zip(table.offsets[sentences], table.offsets[sentences + 1], strict=True):
        rows = np.unique(np.linspace(start, stop - 1, SAMPLED_ROWS).astype(np.int64))
        stem_sets = [set(word_stems(text)) for text in table.texts(rows)]
        if min(map(len, stem_sets)) >= MIN_STEMS:
            is_split.append(_has_two_clusters(stem_sets))
    if len(is_split) >= MIN_SENTENCES and np.mean(is_split) > MAX_TWO_CLUSTER_FRACTION:
        yield heuristic_error(
            f"{table.path}: many ids hold translations of two different sentences, as when shards "
            "are joined and sorted; join them unsorted, and give --shards"
        )


def _has_two_clusters(stem_sets: list[set[str]]) -> bool:
    """Whether the first set has a near neighbour, and two that are far from it are near too."""
    first, *others = stem_sets
    if not any(_jaccard(first, stems) > SAME_SENTENCE_JACCARD for stems in others):
        return False
    distant = [stems for stems in others if _jaccard(first, stems) < OTHER_SENTENCE_JACCARD]
    return any(_jaccard(*pair) > SAME_SENTENCE_JACCARD for pair in combinations(distant, 2))


def _jaccard(left: set[str], right: set[str]) -> float:
    return len(left & right) / len(left | right)


def _check_concatenated_systems(table: Table) -> Iterator[Finding]:
    """Files that were joined with cat have a sentence's lines far apart, and not side by side."""
    size = table.reading.per_sentence or 1
    if size < 2:
        return
    rows = np.argsort(table.hypotheses.lines[0])
    neighbours = _compare_rows(table, rows[::size], rows[1::size])
    if len(neighbours) < MIN_SENTENCES or neighbours.margin > CLEAR_MARGIN / 2:
        return
    count = table.sentence_count
    if _compare_rows(table, rows[:count], rows[count : 2 * count]).margin > CLEAR_MARGIN:
        yield heuristic_error(
            f"{table.path}: holds one system's lines after another's, but each sentence's "
            "must be together; give the files with --systems, or join them with paste -d '\\n'"
        )


def _check_truncated_total(table: Table) -> Iterator[Finding]:
    """A file that ends inside its last total can make that line the best of an ordered list."""
    hypotheses = table.hypotheses
    if not hypotheses.has_lines:
        return
    total_ends = hypotheses.total[1]
    file_end = len(hypotheses.data)
    if table.totals is None or total_ends.max() < file_end or table.sentence_count < 2:
        return
    moved_rows = np.flatnonzero(np.diff(hypotheses.lines[0]) < 0)
    if len(moved_rows) == 1 and total_ends[moved_rows[0]] == file_end:
        line_number = hypotheses.line_numbers[moved_rows[0]]
        yield heuristic_error(
            f"{table.path}:{line_number}: has no line end, and its total is out of order, so the "
            "file seems cut off; copy it again"
        )


def _check_group_size(table: Table) -> Iterator[Finding]:
    """With the tuning list's group size, neighbours must be alike within groups and not across."""
    if table.sentence_count < 2:
        return
    size = table.reading.per_sentence or 1
    rows = np.argsort(table.hypotheses.lines[0])
    group_starts = np.arange(0, len(rows) - size, size)
    # A smaller true group would end at a divisor of the size. The last divisor ends this group.
    divisors = [divisor for divisor in range(1, size + 1) if size % divisor == 0]
    margins = []
    for divisor in divisors:
        next_lines = group_starts + divisor
        margins.append(_compare_rows(table, rows[next_lines - 1], rows[next_lines]).margin)
    *within_groups, across_groups = margins
    best = max(margins)
    continues_across = across_groups > 0.3 * best
    breaks_within = min(within_groups, default=best) < 0.2 * best
    if best > CLEAR_MARGIN and (continues_across or breaks_within):
        yield Finding(
            f"{table.path}: does not seem to have {size} lines a sentence, as the tuning list had; "
            "give --per-sentence N",
            is_fatal=True,
        )
