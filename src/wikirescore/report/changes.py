"""The changed sentences, with their word differences, category labels and nearest articles."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from pathlib import Path
from string import punctuation

import msgspec
import numpy as np

from lm.model import MODEL, ModelSettings
from rescoring.store import Folder, kind_of
from rescoring.text import TextHandling, plain, unescaped
from rescoring.tokens import Tokens
from wiki.index import Index
from wiki.settings import Retrieval
from wikirescore.report.outcomes import Lists, Outcome

MOST_CHANGES = 5_000  # per system, which keeps a page within what a browser opens quickly
ARTICLES = 3


class Sentence(msgspec.Struct):
    source: str
    reference: str
    articles: list[str] = []


class Change(msgspec.Struct):
    number: int  # from 1
    rank: int  # the winner's place in the decoder's list, from 1
    gain: float | None  # in the sentence's own score
    parts: list[tuple[str, str]]  # what the decoder had and what the winner has; equal where kept


class Changes(msgspec.Struct):
    systems: dict[str, list[Change]]
    totals: dict[str, int]
    sentences: dict[int, Sentence]
    labels: list[tuple[str, str]]


def find_changes(lists: Lists, outcomes: list[Outcome], index: Index | None) -> Changes:
    firsts = lists.words(lists.first_choices)
    before, systems, totals = unescaped(firsts).lines(), {}, {}
    for outcome in outcomes:
        winners, ranks = lists.words(outcome.runs[0]), lists.ranks(outcome.runs[0])
        after, gains = unescaped(winners).lines(), _gains(lists, firsts, winners)
        changed = [number for number, line in enumerate(after) if line != before[number]]
        totals[outcome.name] = len(changed)
        systems[outcome.name] = [
            Change(n + 1, int(ranks[n]) + 1, gains[n], _differences(before[n], after[n]))
            for n in changed[:MOST_CHANGES]
        ]
    changes = [change for own in systems.values() for change in own]
    shown = sorted({change.number - 1 for change in changes})
    sources = [line for t in lists.tables for line in t.sources or [""] * t.sentence_count]
    references = (
        unescaped(lists.references.sets[0]).lines() if lists.references else [""] * len(before)
    )
    folders = [
        Folder(p, MODEL) for o in outcomes for p in o.models.values() if kind_of(p) == MODEL.name
    ]
    index = index or _topic_index(folders)
    articles = _articles(
        index, firsts.take(np.array(shown, np.int64)), lists.tables[0].is_tokenised
    )
    words = {word for change in changes for part in change.parts for word in " ".join(part).split()}
    return Changes(
        systems,
        totals,
        {
            n + 1: Sentence(sources[n], references[n], a)
            for n, a in zip(shown, articles, strict=True)
        },
        _labels(sorted(words), folders, index),
    )


def _gains(lists: Lists, before: Tokens, after: Tokens) -> list[float | None]:
    if lists.references is None:
        return [None] * len(before)
    old, new = (
        lists.metric.gains(lists.references.counts(lists.metric, t)) for t in (before, after)
    )
    return (100 * (new - old)).round(1).tolist()


def _differences(before: str, after: str) -> list[tuple[str, str]]:
    old, new = before.split(), after.split()
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(" ".join(old[a:b]), " ".join(new[c:d])) for _, a, b, c, d in steps]


def _topic_index(folders: Iterable[Folder]) -> Index | None:
    for folder in folders:
        if reference := folder.settings(ModelSettings).index:
            return Index(Path(folder.path.resolve(), reference.path).resolve())
    return None


def _articles(index: Index | None, sentences: Tokens, tokenised: bool) -> list[list[str]]:
    if not (index and (space := index.default_space) and len(sentences)):
        return [[] for _ in range(len(sentences))]
    retriever = index.retriever(Retrieval(rank=space, vectors=space, articles=ARTICLES), "cpu")
    nearest = retriever.nearest(TextHandling(index.language).apply(sentences, tokenised))
    return [retriever.titles(rows) for rows in nearest.articles]


def _labels(words: list[str], folders: list[Folder], index: Index | None) -> list[tuple[str, str]]:
    """A model's own labels if one has any, and otherwise the index's."""
    from lm.factors.lexicon import Lexicon

    forms = [plain(word).strip(punctuation) for word in words]
    labelled = (f for f in folders if "category" in f.settings(ModelSettings).architecture.factors)
    folder = next(labelled, None)
    table = Lexicon.load(folder).word_labels if folder else index and index.word_labels(forms)
    found = table.lookup(forms) if table and forms else []
    return [(word, label) for word, label in zip(words, found, strict=False) if label]
