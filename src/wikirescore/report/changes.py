"""The changed sentences, as the page's script gets them."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from rescoring.arrays import Floats
from rescoring.text.normalisation import unescaped
from rescoring.text.result_tables import better_or_worse, signed
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens
from wiki.index import Index
from wikirescore.report.annotations import (
    category_labels,
    model_folders,
    nearest_articles,
    topic_index,
)
from wikirescore.report.differences import Part, differences
from wikirescore.report.outcomes import Outcome, ScoredLists

MOST_CHANGES = 5_000  # per system, which keeps a page within what a browser opens quickly


class Sentence(msgspec.Struct):
    """What all systems' cards of one sentence share."""

    id: int  # as its list has it
    list_name: str  # empty if there is only one list
    source: str
    references: list[str]
    articles: list[str]


class Card(msgspec.Struct):
    """One system's change to one sentence."""

    sentence: int  # its position in the lists, end to end
    rank: int  # the winner's place in the decoder's list, from 1
    gain: float  # in the sentence's own score; higher is better, for sorting
    verdict: str  # the same for reading, with the metric's own sign
    parts: list[Part]


class SystemChanges(msgspec.Struct):
    """A system's cards, and the number of sentences that it changed, which can be larger."""

    cards: list[Card]
    total: int
    note: str


class Changes(msgspec.Struct):
    """Everything that the page's cards show."""

    systems: dict[str, SystemChanges]
    sentences: dict[int, Sentence]
    labels: list[tuple[str, str]]


class _Change(NamedTuple):
    sentence: int
    rank: int
    gain: float
    before: str
    after: str


def find_changes(lists: ScoredLists, outcomes: list[Outcome], index: Index | None) -> Changes:
    """Each system's changes to the decoder's first choices, in its first run."""
    changes = _all_changes(lists, outcomes)
    kept = {name: _within_limit(own, bool(lists.references)) for name, own in changes.items()}
    shown = [change for own in kept.values() for change in own]
    folders = model_folders(outcomes)
    index = index or topic_index(folders)
    words = {word for change in shown for word in f"{change.before} {change.after}".split()}
    labels = category_labels(sorted(words), folders, index)
    systems = {}
    for outcome in outcomes:
        cards = [_card(lists, change, labels) for change in kept[outcome.name]]
        total = len(changes[outcome.name])
        systems[outcome.name] = SystemChanges(cards, total, _note(lists, outcome, total))
    positions = sorted({change.sentence for change in shown})
    return Changes(systems, _sentences(lists, positions, index), list(labels.items()))


def _all_changes(lists: ScoredLists, outcomes: list[Outcome]) -> dict[str, list[_Change]]:
    firsts = lists.words(lists.first_choices)
    before = unescaped(firsts).lines()
    baseline = _sentence_scores(lists, firsts)
    changes = {}
    for outcome in outcomes:
        winners = lists.words(outcome.runs[0])
        ranks = (lists.ranks(outcome.runs[0]) + 1).tolist()
        gains = (_sentence_scores(lists, winners) - baseline).round(6).tolist()
        changes[outcome.name] = [
            _Change(position, ranks[position], gains[position], before[position], line)
            for position, line in enumerate(unescaped(winners).lines())
            if line != before[position]
        ]
    return changes


def _sentence_scores(lists: ScoredLists, translations: Tokens) -> Floats:
    """In per cent, and negated for an error rate. Without references they are all 0."""
    if lists.references is None:
        return np.zeros(len(translations))
    return 100 * lists.metric.sentence_scores(lists.references.counts(lists.metric, translations))


def _within_limit(changes: list[_Change], are_scored: bool) -> list[_Change]:
    """Of too many changes, the worst and the best; or the first, if they have no scores."""
    if len(changes) <= MOST_CHANGES or not are_scored:
        return changes[:MOST_CHANGES]
    worst_first = sorted(changes, key=lambda change: change.gain)
    half = MOST_CHANGES // 2
    return sorted(worst_first[:half] + worst_first[-half:], key=lambda change: change.sentence)


def _note(lists: ScoredLists, outcome: Outcome, total: int) -> str:
    notes = []
    if len(outcome.runs) > 1:
        notes.append(f"These are from the first of {len(outcome.runs)} runs.")
    if total > MOST_CHANGES and lists.references:
        notes.append(f"The page holds the {MOST_CHANGES // 2:,} worst and as many of the best.")
    elif total > MOST_CHANGES:
        notes.append(f"The page holds the first {MOST_CHANGES:,}.")
    return " ".join(notes)


def _card(lists: ScoredLists, change: _Change, labels: dict[str, str]) -> Card:
    verdict = ""
    if lists.references:
        metric = lists.metric
        difference = metric.sign * change.gain
        direction = better_or_worse(difference, metric.sign < 0)
        verdict = f"sentence {metric.name} {signed(difference)} ({direction})"
    parts = differences(change.before, change.after, whole_words=labels)
    return Card(change.sentence, change.rank, change.gain, verdict, parts)


def _sentences(
    lists: ScoredLists, positions: list[int], index: Index | None
) -> dict[int, Sentence]:
    ids: list[int] = []
    names: list[str] = []
    sources: list[str] = []
    for table, name in zip(lists.tables, _list_names(lists), strict=True):
        first_id = table.reading.first_id or 0
        ids += range(first_id, first_id + table.sentence_count)
        names += [name] * table.sentence_count
        lines = table.sources or [""] * table.sentence_count
        sources += unescaped(merge_subwords(Tokens.from_lines(lines))).lines()
    reference_sets = lists.references.sets if lists.references else []
    references = [unescaped(tokens).lines() for tokens in reference_sets]
    firsts = lists.words(lists.first_choices).take(np.array(positions, np.int64))
    articles = nearest_articles(index, firsts, lists.tables[0].is_tokenised)
    return {
        n: Sentence(ids[n], names[n], sources[n], [lines[n] for lines in references], titles)
        for n, titles in zip(positions, articles, strict=True)
    }


def _list_names(lists: ScoredLists) -> list[str]:
    """As little of each list's path as tells them apart."""
    if len(lists.tables) == 1:
        return [""]
    paths = [table.path for table in lists.tables]
    names = [Path(path).name for path in paths]
    return names if len(set(names)) == len(names) else paths
