"""Checks of a list alone, of lists that are merged, and of a list against its source text."""

from collections.abc import Iterator, Sequence

import numpy as np

from rescoring.arrays import group_ids
from rescoring.checks.problems import Finding, inferred
from rescoring.checks.similarity import CLEARLY_ALIKE, Pairs, sample
from rescoring.formats.order import is_alphabetical
from rescoring.nbest.table import Table

MIN_ORDER_PAIRS = 100
MIN_SOURCE_SENTENCES = 50
MIN_LENGTH_CORRELATION = 0.3  # real translations have 0.8 or more


def list_problems(table: Table, needs_order: bool) -> Iterator[Finding]:
    """Of a list that is about to be used. `needs_order`: whether its first choices matter."""
    starts, ends = table.hypotheses.text
    if not (ends > starts).any():
        yield Finding(f"{table.path}: every hypothesis is empty; check the decoder's output", True)
    yield from _missing_sentences(table)
    if needs_order and table.totals is None and table.ranks is None:
        yield from _lost_order(table)
    yield from source_problems(table)


def merge_problems(tables: Sequence[Table]) -> Iterator[Finding]:
    """Of lists that should hold the same sentences."""
    first = tables[0]
    for table in tables[1:]:
        if table.sentence_count != first.sentence_count:
            yield Finding(
                f"{table.path}: {table.sentence_count} sentences, but {first.path} has "
                f"{first.sentence_count}; merge only lists of the same sentences",
                is_fatal=True,
            )
        elif not table.hypotheses.given.trusted:
            chosen = sample(table.sentence_count)
            texts = (each.texts(each.first_choices()[chosen]) for each in (first, table))
            if Pairs.of(*texts).are_unrelated:
                yield inferred(
                    f"{table.path}: does not translate the same sentences as {first.path}; to use "
                    "one after the other, join them with cat, and give --shards"
                )


def have_same_sentences(one: Table, other: Table) -> bool:
    """Whether two lists plainly translate the same text."""
    if one.sentence_count != other.sentence_count:
        return False
    chosen = sample(one.sentence_count)
    texts = [table.texts(table.first_choices()[chosen]) for table in (one, other)]
    return texts[0] == texts[1] or Pairs.of(*texts).lead > 2 * CLEARLY_ALIKE


def _missing_sentences(table: Table) -> Iterator[Finding]:
    missing = np.flatnonzero(np.diff(table.offsets) == 0)
    if not len(missing):
        return
    first_id = table.reading.first_id
    if first_id is None and missing[0] == 0 and 1 not in missing[:2]:
        yield Finding(
            f"{table.path}: its ids start at 1; if it counts from 1, give --first-id 1, and if "
            "sentence 0 is missing, give --first-id 0",
            is_fatal=True,
        )
        return
    ids = ", ".join(map(str, missing[:5] + (first_id or 0))) + ", ..." * (len(missing) > 5)
    yield Finding(
        f"{table.path}: {len(missing)} sentence(s) have no hypotheses, and get an empty line "
        f"(id {ids})"
    )


def _lost_order(table: Table) -> Iterator[Finding]:
    """Without totals, only the order of the lines shows what the decoder chose."""
    if table.hypotheses.given.order == "file":
        return
    sentences = group_ids(table.offsets)
    ids = sentences[np.argsort(table.hypotheses.lines[0], stable=True)]
    steps = np.diff(ids)
    is_shuffled = len(steps) >= MIN_ORDER_PAIRS and len(ids) > 1.5 * table.sentence_count
    is_shuffled = is_shuffled and min((steps < 0).mean(), (steps > 0).mean()) > 0.3
    if is_shuffled or is_alphabetical(table, np.flatnonzero(np.diff(sentences) == 0)):
        state = "shuffled" if is_shuffled else "sorted by their text"
        yield Finding(
            f"{table.path}: has no totals, and its lines seem {state}, so nothing shows what the "
            "decoder chose; use the list as the decoder wrote it, or give --order file",
            is_fatal=True,
        )


def source_problems(table: Table) -> Iterator[Finding]:
    """Of a list's source text. In any two languages, a long sentence has a long translation."""
    sources = table.sources
    if sources is None or table.hypotheses.given.trusted:
        return
    chosen = sample(table.sentence_count)
    texts = table.texts(table.first_choices()[chosen])
    lines = [sources[sentence] for sentence in chosen]
    lengths = np.array([[len(text) for text in side] for side in (lines, texts)])
    lengths = np.log(lengths[:, lengths.all(0)])
    if lengths.shape[1] < MIN_SOURCE_SENTENCES or lengths.std(1).min() < 0.25:
        return
    if np.corrcoef(lengths)[0, 1] < MIN_LENGTH_CORRELATION and Pairs.of(lines, texts).are_unrelated:
        yield inferred(
            f"{table.path}: the --source lines do not seem to be its sentences, in its order; "
            "give the text that was translated"
        )
