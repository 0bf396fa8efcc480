"""Checks of a list alone, of lists that are merged, and of a list against its source text."""

from collections.abc import Iterator, Sequence

import numpy as np

from rescoring.arrays import group_ids
from rescoring.checks.problems import Finding, heuristic_error
from rescoring.checks.references import has_unrelated_run
from rescoring.checks.similarity import CLEAR_MARGIN, PairSimilarities, sample_indices
from rescoring.formats.order import is_alphabetical
from rescoring.nbest.table import Table

MIN_ORDER_PAIRS = 100
MIN_SHUFFLED_FRACTION = 0.3  # of the steps between ids that go up, and of those that go down
MIN_SOURCE_SENTENCES = 50
MIN_LOG_LENGTH_STD = 0.25  # lengths that vary less show no correlation
MIN_LENGTH_CORRELATION = 0.3  # real translations have 0.8 or more
SHOWN_IDS = 5


def list_problems(table: Table, needs_order: bool) -> Iterator[Finding]:
    """Yield the problems of a `table` that is about to be used.

    `needs_order` says whether the decoder's 1-best matters, as it does for a baseline.
    """
    starts, ends = table.hypotheses.text
    if not (ends > starts).any():
        yield Finding(
            f"{table.path}: every hypothesis is empty; check the decoder's output", is_fatal=True
        )
    if np.diff(table.offsets).max() == 1 and table.indices is None and table.ranks is None:
        yield Finding(
            f"{table.path}: no sentence has a second hypothesis, so there is nothing to choose"
        )
    yield from _check_missing_sentences(table)
    if needs_order and table.totals is None and table.ranks is None:
        yield from _check_line_order(table)
    yield from source_problems(table)


def merge_problems(tables: Sequence[Table]) -> Iterator[Finding]:
    """Yield a problem for each of the `tables` that has other sentences than the first."""
    first = tables[0]
    for table in tables[1:]:
        if table.sentence_count != first.sentence_count:
            yield Finding(
                f"{table.path}: {table.sentence_count} sentences, but {first.path} has "
                f"{first.sentence_count}; merge only lists of the same sentences",
                is_fatal=True,
            )
        elif table.ids != first.ids:
            yield Finding(
                f"{table.path}: has other ids than {first.path}, or another order; merge only "
                "lists of the same sentences",
                is_fatal=True,
            )
        elif not table.hypotheses.given.trusted:
            similarities = PairSimilarities.compute(_sample_1best(first), _sample_1best(table))
            if similarities.are_unrelated:
                yield heuristic_error(
                    f"{table.path}: does not translate the same sentences as {first.path}; to use "
                    "one after the other, join them with cat, and give --shards"
                )


def system_problems(table: Table, origins: Sequence[object]) -> Iterator[Finding]:
    """Yield a problem for each system whose lines are not those of the first, in its order."""
    if table.hypotheses.given.trusted:
        return
    first_rows = table.offsets[sample_indices(table.sentence_count)]
    first = table.texts(first_rows)
    for number, origin in enumerate(origins[1:], 1):
        similarities = PairSimilarities.compute(first, table.texts(first_rows + number))
        if similarities.are_unrelated or has_unrelated_run(similarities):
            yield heuristic_error(
                f"{origin}: does not translate the same sentences as {origins[0]}, line by line; "
                "look for a missing or surplus line, or the wrong file"
            )


def have_same_sentences(first: Table, second: Table) -> bool:
    """Whether the lists `first` and `second` plainly translate the same text."""
    if first.sentence_count != second.sentence_count:
        return False
    first_texts = _sample_1best(first)
    second_texts = _sample_1best(second)
    if first_texts == second_texts:
        return True
    return PairSimilarities.compute(first_texts, second_texts).margin > 2 * CLEAR_MARGIN


def source_problems(table: Table) -> Iterator[Finding]:
    """Yield a problem if the source text of `table` is not what its hypotheses translate.

    In any two languages, a long sentence has a long translation.
    """
    if table.sources is None or table.hypotheses.given.trusted:
        return
    sources = [table.sources[sentence] for sentence in sample_indices(table.sentence_count)]
    translations = _sample_1best(table)
    lengths = np.array([list(map(len, sources)), list(map(len, translations))])
    log_lengths = np.log(lengths[:, lengths.all(axis=0)])
    if log_lengths.shape[1] < MIN_SOURCE_SENTENCES:
        return
    if log_lengths.std(axis=1).min() < MIN_LOG_LENGTH_STD:
        return
    is_uncorrelated = np.corrcoef(log_lengths)[0, 1] < MIN_LENGTH_CORRELATION
    if is_uncorrelated and PairSimilarities.compute(sources, translations).are_unrelated:
        yield heuristic_error(
            f"{table.path}: the --source lines do not seem to be its sentences, in its order; "
            "give the text that was translated"
        )


def _sample_1best(table: Table) -> list[str]:
    return table.texts(table.first_choices()[sample_indices(table.sentence_count)])


def _check_missing_sentences(table: Table) -> Iterator[Finding]:
    missing = np.flatnonzero(np.diff(table.offsets) == 0)
    if not len(missing):
        return
    first_id = table.reading.first_id
    starts_at_one = missing[0] == 0 and 1 not in missing[:2]
    if first_id is None and starts_at_one and table.ids is None:
        yield Finding(
            f"{table.path}: its ids start at 1; if it counts from 1, give --first-id 1, and if "
            "sentence 0 is missing, give --first-id 0",
            is_fatal=True,
        )
        return
    ids = ", ".join(str(table.sentence_ids()[sentence]) for sentence in missing[:SHOWN_IDS])
    if len(missing) > SHOWN_IDS:
        ids += ", ..."
    yield Finding(
        f"{table.path}: {len(missing)} sentence(s) have no hypotheses, and get an empty line "
        f"(id {ids})"
    )


def _check_line_order(table: Table) -> Iterator[Finding]:
    """Without totals, only the order of the lines shows what the decoder chose."""
    if table.hypotheses.given.order == "file":
        return
    sentences = group_ids(table.offsets)
    id_steps = np.diff(sentences[np.argsort(table.hypotheses.lines[0], stable=True)])
    can_tell = len(id_steps) >= MIN_ORDER_PAIRS and len(table) > 1.5 * table.sentence_count
    if can_tell and min((id_steps < 0).mean(), (id_steps > 0).mean()) > MIN_SHUFFLED_FRACTION:
        state = "shuffled"
    elif is_alphabetical(table, np.flatnonzero(np.diff(sentences) == 0)):
        state = "sorted by their text"
    else:
        return
    yield Finding(
        f"{table.path}: has no totals, and its lines seem {state}, so nothing shows what the "
        "decoder chose; use the list as the decoder wrote it, or give --order file",
        is_fatal=True,
    )
