"""Checks that a file's lines were grouped into the right sentences, and are whole."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from rescoring.arrays import Ints, group_ids
from rescoring.checks.problems import Finding, inferred
from rescoring.checks.similarity import CLEARLY_ALIKE, MIN_SENTENCES, Pairs, sample, units
from rescoring.formats.dialects import WITHOUT_IDS
from rescoring.nbest.table import Table

MIN_SHARD_SENTENCES = 2
SAMPLED_SENTENCES, SAMPLED_ROWS = 40, 8
MIN_UNITS = 5  # shorter hypotheses of one sentence may share nothing
NEAR, FAR = 0.4, 0.15  # shares of their stems that two hypotheses have in common


def reading_problems(table: Table) -> Iterator[Finding]:
    """Of a file that has just been read: whether its lines were grouped rightly."""
    given = table.hypotheses.given
    if given.trusted:
        return
    if table.reading.format in WITHOUT_IDS:
        yield from _one_system_after_another(table)
    if table.reading.format in WITHOUT_IDS and not given.per_sentence:
        yield from _other_group_size(table)
    yield from _cut_off_total(table)
    yield from _mixed_shards(table)
    yield from _two_sentences_an_id(table)


def _pairs(table: Table, left: Ints, right: Ints) -> Pairs:
    chosen = sample(len(left))
    return Pairs.of(table.texts(left[chosen]), table.texts(right[chosen]))


def _mixed_shards(table: Table) -> Iterator[Finding]:
    """An id that comes back later in the file must bring more translations of the same sentence."""
    lines = table.hypotheses.line_numbers
    filled = table.offsets[:-1][np.diff(table.offsets) > 0]
    lasts = np.maximum.reduceat(lines, filled)
    firsts = np.minimum.reduceat(lines, filled)
    order = np.argsort(firsts)
    if (firsts[order][1:] >= lasts[order][:-1]).all():
        return
    rows = np.argsort(table.hypotheses.lines[0])
    ids = group_ids(table.offsets)[rows]
    is_start = np.append(True, np.diff(ids) != 0)
    starts = rows[is_start]
    by_id = np.argsort(ids[is_start], stable=True)
    returns = np.flatnonzero(np.diff(ids[is_start][by_id]) == 0)
    across = _pairs(table, starts[by_id][returns], starts[by_id][returns + 1])
    followers = np.flatnonzero(~is_start)
    within = _pairs(table, rows[followers - 1], rows[followers])
    is_mixed = across.are_unrelated and (within.beats_chance or not len(within))
    if len(across) >= MIN_SHARD_SENTENCES and within.lead > CLEARLY_ALIKE:
        is_mixed |= across.lead < 0.5 * within.lead
    if is_mixed:
        line = lines[starts[by_id][returns + 1]].min()
        yield inferred(
            f"{table.path}:{line}: the ids start again, with other sentences; if the file is "
            "several shards that each count from the start, give --shards"
        )


def _two_sentences_an_id(table: Table) -> Iterator[Finding]:
    """Shards that were joined and then sorted leave each id with two families of hypotheses."""
    sentences = np.flatnonzero(np.diff(table.offsets) >= 4)
    sentences = sentences[:: 1 + len(sentences) // SAMPLED_SENTENCES]
    verdicts = []
    for start, stop in zip(table.offsets[sentences], table.offsets[sentences + 1], strict=True):
        rows = np.unique(np.linspace(start, stop - 1, SAMPLED_ROWS).astype(np.int64))
        bags = [set(units(text)) for text in table.texts(rows)]
        if min(map(len, bags)) >= MIN_UNITS:
            verdicts.append(_has_two_families(bags))
    if len(verdicts) >= MIN_SENTENCES and np.mean(verdicts) > 0.4:
        yield inferred(
            f"{table.path}: many ids hold translations of two different sentences, as when shards "
            "are joined and sorted; join them unsorted, and give --shards"
        )


def _has_two_families(bags: list[set[str]]) -> bool:
    def shared(a: set[str], b: set[str]) -> float:
        return len(a & b) / len(a | b)

    first, *others = bags
    far = [bag for bag in others if shared(first, bag) < FAR]
    has_kin = any(shared(first, bag) > NEAR for bag in others)
    return has_kin and any(shared(a, b) > NEAR for a, b in combinations(far, 2))


def _one_system_after_another(table: Table) -> Iterator[Finding]:
    """Files that were joined with cat have a sentence's lines far apart, and not side by side."""
    size = table.reading.per_sentence or 1
    count = table.sentence_count
    if size < 2:
        return
    rows = np.argsort(table.hypotheses.lines[0])
    neighbours = _pairs(table, rows[::size], rows[1::size])
    if len(neighbours) < MIN_SENTENCES or neighbours.lead > CLEARLY_ALIKE / 2:
        return
    if _pairs(table, rows[:count], rows[count : 2 * count]).lead > CLEARLY_ALIKE:
        yield inferred(
            f"{table.path}: holds one system's lines after another's, but each sentence's "
            "must be together; join the files with paste -d '\\n'"
        )


def _cut_off_total(table: Table) -> Iterator[Finding]:
    """A file that ends inside its last total can make that line the best of an ordered list."""
    rows = table.hypotheses
    if table.totals is None or rows.total[1].max() < len(rows.data) or table.sentence_count < 2:
        return
    moved = np.flatnonzero(np.diff(rows.lines[0]) < 0)
    if len(moved) == 1 and rows.total[1, moved[0]] == len(rows.data):
        yield inferred(
            f"{table.path}:{rows.line_numbers[moved[0]]}: has no line end, and its total is out "
            "of order, so the file seems cut off; copy it again"
        )


def _other_group_size(table: Table) -> Iterator[Finding]:
    """With the tuning list's group size, neighbours must be alike within groups and not across."""
    size = table.reading.per_sentence or 1
    rows = np.argsort(table.hypotheses.lines[0])
    if table.sentence_count < 2:
        return
    starts = np.arange(0, len(rows) - size, size)
    places = np.union1d(np.flatnonzero(size % np.arange(1, size + 1) == 0), [0])
    leads = [_pairs(table, rows[starts + p], rows[starts + p + 1]).lead for p in places.tolist()]
    *within, across = leads
    best = max(leads)
    if best > CLEARLY_ALIKE and (across > 0.3 * best or min(within, default=best) < 0.2 * best):
        yield Finding(
            f"{table.path}: does not seem to have {size} lines a sentence, as the tuning list had; "
            "give --per-sentence N",
            is_fatal=True,
        )
