"""What a scorer is, and how its columns join a table."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from rescoring.arrays import Bools, Floats
from rescoring.errors import InputError
from rescoring.nbest.column import Column
from rescoring.nbest.table import Table
from rescoring.runtime.progress import log, progress
from rescoring.scorers.cache import ScoreCache
from rescoring.text.tokens import Tokens

OOV_COLUMN = "unknown"
MAX_UNKNOWN_SHARE = 0.8
SHARD_ROWS = 5_000
MIN_WORDS_TO_REFUSE = 100  # a shorter list can hold only rare words by chance


@runtime_checkable
class Scorer(Protocol):
    """Turns a table into more columns."""

    @property
    def kind(self) -> str:
        """The start of the columns' names, such as LSTM in LSTM0.word. No spaces or '_'."""

    @property
    def fingerprint(self) -> str | None:
        """Changes whenever the scores could. With None, they are not cached."""

    def score(self, table: Table) -> Mapping[str, Floats]:
        """One finite value per row under each name: natural logs or counts."""


@runtime_checkable
class HasVocabulary(Protocol):
    """<unk> is a probable word, so such a scorer also has an UNKNOWN column that counts it."""

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        """The list as the model reads it, and which of those words it does not know."""


@runtime_checkable
class HasPrecision(Protocol):
    """A scorer whose rounding depends on the device, which is no part of its fingerprint."""

    @property
    def precision(self) -> str:
        """Scores are cached apart for each."""


@runtime_checkable
class IsSlow(Protocol):
    """A scorer that can take hours. It gets a list in shards, which are cached one by one."""

    def expect(self, table: Table) -> None:
        """Check the whole list and choose a device for it, before any long work."""


def name_scorers(scorers: Sequence[Scorer], table: Table) -> dict[str, Scorer]:
    """Number the scorers of each kind as Moses does, avoiding names that the list has."""
    taken = {Column.named(name).scorer for name in table.names}
    named = {}
    for scorer in scorers:
        candidates = (f"{scorer.kind}{number}" for number in range(len(taken) + 1))
        name = next(name for name in candidates if name not in taken)
        taken.add(name)
        named[name] = scorer
    return named


def add_scores(
    table: Table,
    scorers: Mapping[str, Scorer],
    cache: ScoreCache | None = None,
    elsewhere: Mapping[str, Callable[[Table], Mapping[str, Floats]]] | None = None,
) -> Table:
    """`elsewhere` holds what stands in for a scorer's own `score`, as on a cluster."""
    elsewhere = elsewhere or {}
    entries = {n: _entry(cache, table, s) for n, s in scorers.items()}
    cached = {name: cache.read(entry) for name, entry in entries.items() if cache and entry}
    for name, scorer in scorers.items():  # all of them, before any long work
        if not cached.get(name) and isinstance(scorer, HasVocabulary):
            _check_vocabulary(table, name, scorer)
    for name, scorer in scorers.items():
        if not cached.get(name) and name not in elsewhere and isinstance(scorer, IsSlow):
            scorer.expect(table)
    columns = {}
    for name, scorer in scorers.items():
        if not (scores := cached.get(name)):
            if name in elsewhere:
                scores = _checked(table, name, elsewhere[name](table))
            elif isinstance(scorer, IsSlow) and len(table) > SHARD_ROWS:
                scores = _in_shards(table, name, scorer, cache)
            else:
                scores = _checked(table, name, scorer.score(table))
            if cache and (entry := entries[name]):
                cache.write(entry, scores)
        columns.update({f"{name}.{column}": values for column, values in scores.items()})
    return table.with_columns(columns)


def _entry(cache: ScoreCache | None, table: Table, scorer: Scorer) -> Path | None:
    if not (cache and scorer.fingerprint):
        return None
    precision = scorer.precision if isinstance(scorer, HasPrecision) else None
    return cache.entry(table, [scorer.kind, scorer.fingerprint, precision])


def _in_shards(
    table: Table, name: str, scorer: Scorer, cache: ScoreCache | None
) -> dict[str, Floats]:
    parts = []
    with progress("scoring", len(table), " hypotheses", takes_inner=True) as bar:
        for shard in table.shards(SHARD_ROWS):
            entry = _entry(cache, shard, scorer)
            if cache and entry and (scores := cache.read(entry)):
                bar.update(len(shard))
            else:
                scores = _checked(shard, name, scorer.score(shard))
                if cache and entry:
                    cache.write(entry, scores)
            parts.append(scores)
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def _checked(table: Table, prefix: str, found: Mapping[str, Floats]) -> dict[str, Floats]:
    scores: dict[str, Floats] = {
        name: np.asarray(values, np.float64) for name, values in found.items()
    }
    for name, column in scores.items():
        if not re.fullmatch(r"[^\s=|]+", f"{prefix}.{name}"):
            raise InputError(f"{prefix}: a column cannot be named {name!r}; use no space, = or |")
        if column.shape != (len(table),):
            raise InputError(f"{prefix}.{name}: {column.size} scores for {len(table)} hypotheses")
        for row in np.flatnonzero(~np.isfinite(column))[:1]:
            problem = f"{prefix}.{name} scores it {column[row]}; check that model"
            raise InputError.at(table.path, table.hypotheses.line_numbers[row], problem)
    return scores


def oov_rate(scorer: HasVocabulary, table: Table) -> tuple[float, int]:
    """Of the list's words, and how many distinct ones it has. Any model knows digits and commas."""
    return share_of(*scorer.words(table))


def share_of(tokens: Tokens, unknown: Bools) -> tuple[float, int]:
    """The same for any text, given which of its distinct words are unknown."""
    letters = np.array([word.isalpha() for word in tokens.words], bool)
    uses = tokens.word_counts() * letters
    return float(uses[unknown].sum() / max(1, uses.sum())), int(letters.sum())


def _check_vocabulary(table: Table, name: str, scorer: HasVocabulary) -> None:
    share, distinct = oov_rate(scorer, table)
    if share > MAX_UNKNOWN_SHARE:
        message = (
            f"{table.path}: {share:.0%} of its words are unknown to {name}; use a model of the "
            "list's language, casing and tokenisation"
        )
        if distinct >= MIN_WORDS_TO_REFUSE:
            raise InputError(message)
        log.warning(message)
