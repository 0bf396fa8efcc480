"""Finding the sentences that each system changed, and making the page's cards of them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rescoring.arrays import Floats
from rescoring.nbest.table import SentenceId
from rescoring.text.normalisation import unescaped
from rescoring.text.result_tables import better_or_worse, signed
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens
from wiki.index import Index
from wikirescore.report.annotations import (
    category_labels,
    model_folders,
    nearest_articles,
    scoring_index,
    topic_index,
)
from wikirescore.report.cards import CardData, ChangeCard, SentenceContext, SystemCards
from wikirescore.report.differences import diff_segments
from wikirescore.report.outcomes import Outcome, ScoredLists

MAX_CARDS = 5_000  # per system, which keeps a page within what a browser opens quickly


class _ChangedSentence(NamedTuple):
    position: int  # in the lists, taken end to end
    rank: int  # the winner's, in the decoder's list, from 1
    improvement: float  # in the sentence-level score
    before: str
    after: str
    reasons: tuple[str, str]


def make_card_data(lists: ScoredLists, outcomes: list[Outcome], index: Index | None) -> CardData:
    """Collect each system's changes to the decoder's first choices, in its first run.

    Args:
        lists: The n-best lists, and any references.
        outcomes: What each system chose from them.
        index: The index for category labels and nearest articles. If it is None, the index of a
            topic model is used, if there is one.

    Returns:
        The data that the page's script draws the cards from.
    """
    all_changes = _find_changes(lists, outcomes)
    kept_changes = {}
    words: set[str] = set()
    positions = set()
    for name, changes in all_changes.items():
        kept_changes[name] = _limit_changes(changes, are_scored=bool(lists.references))
        for change in kept_changes[name]:
            words.update(change.before.split(), change.after.split())
            positions.add(change.position)

    folders = model_folders(outcomes)
    index = index or topic_index(folders)
    labels = category_labels(sorted(words), folders, index)
    systems = {}
    for outcome in outcomes:
        cards = [_make_card(lists, change, labels) for change in kept_changes[outcome.name]]
        if own_index := scoring_index(outcome):
            _add_evidence(cards, kept_changes[outcome.name], own_index, lists)
        total = len(all_changes[outcome.name])
        systems[outcome.name] = SystemCards(cards, total, _cards_note(lists, outcome, total))
    contexts = _sentence_contexts(lists, sorted(positions), index)
    return CardData(systems, contexts, list(labels.items()))


def _find_changes(lists: ScoredLists, outcomes: list[Outcome]) -> dict[str, list[_ChangedSentence]]:
    """Return the sentences that each system changed, by the system's name."""
    first_choices = lists.translations(lists.decoder_choices)
    lines_before = unescaped(first_choices).lines()
    scores_before = _sentence_scores(lists, first_choices)
    changes_by_system = {}
    for outcome in outcomes:
        winners = lists.translations(outcome.runs[0])
        ranks = (lists.ranks(outcome.runs[0]) + 1).tolist()
        improvements = (_sentence_scores(lists, winners) - scores_before).round(6).tolist()
        reasons = [
            by_sentence.get(sentence, ("", ""))
            for table, by_sentence in zip(lists.tables, outcome.reasons, strict=True)
            for sentence in range(table.sentence_count)
        ]
        changes = []
        for position, after in enumerate(unescaped(winners).lines()):
            before = lines_before[position]
            if after != before:
                improvement = improvements[position]
                changes.append(
                    _ChangedSentence(
                        position, ranks[position], improvement, before, after, reasons[position]
                    )
                )
        changes_by_system[outcome.name] = changes
    return changes_by_system


def _sentence_scores(lists: ScoredLists, translations: Tokens) -> Floats:
    """Return the scores in per cent, negated for an error rate. Without references they are 0."""
    if lists.references is None:
        return np.zeros(len(translations))
    return 100 * lists.metric.sentence_scores(lists.references.counts(lists.metric, translations))


def _limit_changes(changes: list[_ChangedSentence], are_scored: bool) -> list[_ChangedSentence]:
    """Of too many changes, keep the worst and the best; or the first, if they have no scores."""
    if len(changes) <= MAX_CARDS or not are_scored:
        return changes[:MAX_CARDS]
    worst_first = sorted(changes, key=lambda change: change.improvement)
    half = MAX_CARDS // 2
    return sorted(worst_first[:half] + worst_first[-half:], key=lambda change: change.position)


def _cards_note(lists: ScoredLists, outcome: Outcome, total: int) -> str:
    notes = []
    if len(outcome.runs) > 1:
        notes.append(f"These are from the first of {len(outcome.runs)} runs.")
    if total > MAX_CARDS and lists.references:
        notes.append(f"The page holds the {MAX_CARDS // 2:,} worst and as many of the best.")
    elif total > MAX_CARDS:
        notes.append(f"The page holds the first {MAX_CARDS:,}.")
    return " ".join(notes)


def _make_card(lists: ScoredLists, change: _ChangedSentence, labels: dict[str, str]) -> ChangeCard:
    verdict = ""
    if lists.references:
        metric = lists.metric
        difference = metric.sign * change.improvement
        direction = better_or_worse(difference, metric.sign < 0)
        verdict = f"sentence {metric.name} {signed(difference)} ({direction})"
    return ChangeCard(
        sentence=change.position,
        rank=change.rank,
        gain=change.improvement,
        verdict=verdict,
        parts=diff_segments(change.before, change.after, whole_words=labels),
        supporting=change.reasons[0],
        opposing=change.reasons[1],
    )


def _add_evidence(
    cards: list[ChangeCard], changes: list[_ChangedSentence], index: Index, lists: ScoredLists
) -> None:
    from wiki.ngrams.evidence import gather_evidence

    old = Tokens.from_lines(change.before for change in changes)
    new = Tokens.from_lines(change.after for change in changes)
    found = gather_evidence(index, old, new, lists.tables[0].hypotheses.conventions)
    for card, evidence in zip(cards, found, strict=True):
        card.phrases = evidence.phrases()
        card.entities = evidence.entities
        card.articles = evidence.articles


def _sentence_contexts(
    lists: ScoredLists, positions: list[int], index: Index | None
) -> dict[int, SentenceContext]:
    """Return the context of the sentence at each of the positions."""
    ids: list[SentenceId] = []
    list_names: list[str] = []
    sources: list[str] = []
    for table, name in zip(lists.tables, _list_names(lists), strict=True):
        ids += table.sentence_ids()
        list_names += [name] * table.sentence_count
        source_lines = table.sources or [""] * table.sentence_count
        sources += unescaped(merge_subwords(Tokens.from_lines(source_lines))).lines()
    reference_sets = lists.references.sets if lists.references else []
    reference_lines = [unescaped(tokens).lines() for tokens in reference_sets]
    first_choices = lists.translations(lists.decoder_choices).take(np.array(positions, np.int64))
    articles = nearest_articles(index, first_choices, lists.tables[0].is_tokenised)

    contexts = {}
    for position, titles in zip(positions, articles, strict=True):
        contexts[position] = SentenceContext(
            id=ids[position],
            list_name=list_names[position],
            source=sources[position],
            references=[lines[position] for lines in reference_lines],
            articles=titles,
        )
    return contexts


def _list_names(lists: ScoredLists) -> list[str]:
    """Return as little of each list's path as tells the lists apart."""
    if len(lists.tables) == 1:
        return [""]
    paths = [table.path for table in lists.tables]
    names = [Path(path).name for path in paths]
    return names if len(set(names)) == len(names) else paths
