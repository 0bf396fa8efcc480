"""What a scorer is: the protocol that all follow, and the optional ones that some add."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeGuard, runtime_checkable

import numpy as np

from rescoring.arrays import Bools, Floats
from rescoring.errors import InputError
from rescoring.nbest.column import Column
from rescoring.nbest.table import Table
from rescoring.runtime.progress import log, progress
from rescoring.scorers.cache import ScoreCache
from rescoring.text.tokens import Tokens

OOV_COLUMN = "unknown"
AGREEMENT = "with-"  # starts the name of an output that compares with one system


@runtime_checkable
class Scorer(Protocol):
    """A model that gives every hypothesis of an n-best list one or more scores.

    Any object with `kind`, `fingerprint` and `score` is a scorer; it need not inherit from this
    class. Each of its outputs becomes a column of the table, with a name such as `LSTM0.word`.
    One that looks at other sentences sets `needs_whole_list`, and is then never given a shard.
    """

    @property
    def kind(self) -> str:
        """The start of its columns' names, such as LSTM in LSTM0.word, with no space or '_'."""

    @property
    def fingerprint(self) -> str | None:
        """A string that changes whenever the scores could. With None, they are not cached."""

    def score(self, table: Table) -> Mapping[str, Floats]:
        """Score every hypothesis.

        Args:
            table: The n-best list, which has a row for each hypothesis.

        Returns:
            One finite value per row under the name of each output. The values are natural logs,
            such as log-probabilities, or counts. A name may hold no space, = or |.
        """


@runtime_checkable
class HasVocabulary(Protocol):
    """A scorer with a closed vocabulary.

    <unk> is a probable word, so such a scorer also counts OOVs in an output named OOV_COLUMN.
    """

    def words(self, table: Table) -> tuple[Tokens, Bools]:
        """Return the hypotheses as the model reads them, and which of their `words` are OOV."""


@runtime_checkable
class HasPrecision(Protocol):
    """A scorer whose rounding depends on the device, which is no part of its fingerprint."""

    @property
    def precision(self) -> str:
        """A name for the arithmetic that it uses. Scores are cached separately for each."""


@runtime_checkable
class IsSlow(Scorer, Protocol):
    """A scorer that can take hours. It gets a list in shards, which are cached one by one."""

    def expect(self, table: Table) -> None:
        """Check the whole n-best list and choose a device for it, before any shard is scored."""


@runtime_checkable
class HasCacheKey(Protocol):
    """A scorer that reads more of a table than its hypotheses and sources."""

    def cache_key(self, table: Table) -> str:
        """Return a string that changes whenever that does."""


class TokenScores(NamedTuple):
    """A language model's view of some sentences.

    Attributes:
        tokens: The sentences as the model reads them.
        log_probs: The natural log-probability of each sentence's tokens, and then of its end.
        is_oov: Whether each of `tokens.words` is out of the model's vocabulary.
    """

    tokens: Tokens
    log_probs: Floats
    is_oov: Bools


@runtime_checkable
class IsLanguageModel(Protocol):
    """A scorer that gives each token a probability, and so has a perplexity."""

    def token_scores(self, table: Table) -> TokenScores:
        """Score each token of each hypothesis."""


def has_vocabulary(scorer: object) -> TypeGuard[HasVocabulary]:
    """Like isinstance, which for a protocol takes longer than scoring one sentence does."""
    return hasattr(scorer, "words")


def is_slow(scorer: object) -> TypeGuard[IsSlow]:
    """Like `has_vocabulary`."""
    return hasattr(scorer, "expect")


def output_column(scorer_name: str, output: str) -> str:
    """Return the name of the column for one output of a scorer.

    It has its dot even if the output's name is empty, unlike a decoder's feature such as `LM0`.
    """
    return Column(scorer_name, output).name if output else f"{scorer_name}."


SHARD_ROWS = 5_000

ScoreTable = Callable[[Table], Mapping[str, Floats]]


def name_scorers(scorers: Sequence[Scorer], columns: Sequence[str]) -> dict[str, Scorer]:
    """Return the scorers by name, numbered within each kind as Moses does: LSTM0, LSTM1.

    Names that a table's `columns` already use are skipped.
    """
    taken = {Column.named(name).scorer for name in columns}
    scorers_by_name = {}
    for scorer in scorers:
        number = 0
        while f"{scorer.kind}{number}" in taken:
            number += 1
        name = f"{scorer.kind}{number}"
        taken.add(name)
        scorers_by_name[name] = scorer
    return scorers_by_name


def add_scores(
    table: Table,
    scorers: Mapping[str, Scorer],
    cache: ScoreCache | None = None,
    remote: Mapping[str, ScoreTable] | None = None,
    checks_oov: bool = True,
) -> Table:
    """Run scorers on an n-best list.

    Args:
        table: The n-best list.
        scorers: The scorers, by the names that `name_scorers` gave them.
        cache: Where scores are looked up and stored, or None to cache nothing.
        remote: By scorer name, a function to call in place of its `score`, as on a cluster.
        checks_oov: Whether to refuse a list that a model hardly knows a word of.

    Returns:
        The table with a new column for each output of each scorer.
    """
    remote = remote or {}
    entries = {name: _cache_entry(cache, table, scorer) for name, scorer in scorers.items()}
    scores = {name: _read_cache(cache, entry) for name, entry in entries.items()}
    uncached = {name: scorer for name, scorer in scorers.items() if not scores[name]}

    # Every scorer is checked before any long work starts.
    for name, scorer in uncached.items():
        if checks_oov and has_vocabulary(scorer):
            check_oov_rate(table, name, scorer)
    for name, scorer in uncached.items():
        if name not in remote and is_slow(scorer):
            scorer.expect(table)

    for name, scorer in uncached.items():
        if name in remote:
            scores[name] = _validate_scores(table, name, remote[name](table))
        elif len(table) > SHARD_ROWS and is_slow(scorer):
            scores[name] = _score_in_shards(table, name, scorer, cache)
        else:
            scores[name] = _validate_scores(table, name, scorer.score(table))
        _write_cache(cache, entries[name], scores[name])

    columns = {}
    for name, outputs in scores.items():
        for output, values in outputs.items():
            columns[output_column(name, output)] = values
    return table.with_columns(columns)


def _cache_entry(cache: ScoreCache | None, table: Table, scorer: Scorer) -> Path | None:
    """Return the file for this scorer's scores of the table, or None if they are not cached."""
    if not (cache and scorer.fingerprint):
        return None
    precision = scorer.precision if isinstance(scorer, HasPrecision) else None
    key: list[object] = [scorer.kind, scorer.fingerprint, precision]
    if settings := cache.settings.get(scorer.fingerprint):
        key.append(settings)
    if isinstance(scorer, HasCacheKey):
        key.append(scorer.cache_key(table))
    return cache.entry(table, key)


def _read_cache(cache: ScoreCache | None, entry: Path | None) -> dict[str, Floats]:
    """Return the cached scores, which are empty on a miss."""
    if cache is None or entry is None:
        return {}
    return cache.read(entry) or {}


def _write_cache(cache: ScoreCache | None, entry: Path | None, scores: dict[str, Floats]) -> None:
    if cache is not None and entry is not None:
        cache.write(entry, scores)


def _score_in_shards(
    table: Table, name: str, scorer: Scorer, cache: ScoreCache | None
) -> dict[str, Floats]:
    """Score and cache one shard at a time, so that an interrupted run can resume."""
    parts = []
    with progress("scoring", len(table), " hypotheses", reuse_for_nested=True) as bar:
        for shard in table.shards(SHARD_ROWS):
            entry = _cache_entry(cache, shard, scorer)
            scores = _read_cache(cache, entry)
            if scores:
                bar.update(len(shard))
            else:
                scores = _validate_scores(shard, name, scorer.score(shard))
                _write_cache(cache, entry, scores)
            parts.append(scores)
    return {output: np.concatenate([part[output] for part in parts]) for output in parts[0]}


def _validate_scores(table: Table, name: str, outputs: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return a scorer's outputs as float64, or raise an InputError if they break the protocol."""
    scores: dict[str, Floats] = {
        output: np.asarray(values, np.float64) for output, values in outputs.items()
    }
    for output, values in scores.items():
        column = output_column(name, output)
        if not re.fullmatch(r"[^\s=|]+", column):
            raise InputError(f"{name}: a column cannot be named {output!r}; use no space, = or |")
        if values.shape != (len(table),):
            raise InputError(f"{column}: {values.size} scores for {len(table)} hypotheses")
        is_finite = np.isfinite(values)
        if not is_finite.all():
            row = is_finite.argmin()
            problem = f"{column} scores it {values[row]}; check that model"
            raise InputError.at(table.path, table.hypotheses.line_numbers[row], problem)
    return scores


MAX_OOV_RATE = 0.8
MIN_WORDS_TO_REFUSE = 100  # distinct words; a shorter list can hold only rare ones by chance


def oov_rate(scorer: HasVocabulary, table: Table) -> tuple[float, int]:
    """Return the scorer's OOV rate on the table's hypotheses, as `text_oov_rate` does."""
    tokens, is_oov = scorer.words(table)
    return text_oov_rate(tokens, is_oov)


def text_oov_rate(tokens: Tokens, is_oov: Bools) -> tuple[float, int]:
    """Measure a text's OOV rate. Only alphabetic words count: any model knows digits and commas.

    Args:
        tokens: The text.
        is_oov: Whether each of `tokens.words` is out of the model's vocabulary.

    Returns:
        The fraction of the alphabetic tokens that are OOV, and the number of distinct alphabetic
        words.
    """
    is_alphabetic = np.array([word.isalpha() for word in tokens.words], bool)
    counts = np.where(is_alphabetic, tokens.word_counts(), 0)
    rate = counts[is_oov].sum() / max(1, counts.sum())
    return float(rate), int(is_alphabetic.sum())


def check_oov_rate(table: Table, name: str, scorer: HasVocabulary) -> None:
    """Raise an InputError if nearly all the table's words are OOV for the scorer called `name`.

    For a list with few distinct words it only warns.
    """
    rate, distinct_words = oov_rate(scorer, table)
    if rate <= MAX_OOV_RATE:
        return
    message = (
        f"{table.path}: {rate:.0%} of its words are unknown to {name}; use a model of the "
        "list's language, casing and tokenisation"
    )
    if distinct_words >= MIN_WORDS_TO_REFUSE:
        raise InputError(message)
    log.warning(message)
