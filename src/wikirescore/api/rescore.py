"""Rescoring: from a list and weights to the best translations."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from rescoring.arrays import Floats, Ints, group_ids
from rescoring.checks.problems import enforce
from rescoring.errors import InputError
from rescoring.formats.shortlist import read_shortlist
from rescoring.formats.writing import list_lines
from rescoring.metrics.references import References
from rescoring.nbest.column import Column
from rescoring.nbest.table import RANK, Table, best_rows
from rescoring.scorers.protocol import OOV_COLUMN
from rescoring.settings import Matching, Reading
from rescoring.storage.files import AnyPath
from rescoring.weights.weights import ScorerRecord, Weights
from tuning.columns import matching_names
from wikirescore.inputs.arguments import Paths, as_list
from wikirescore.inputs.lists import Nbest, problems_of, read_nbest, with_any_references
from wikirescore.inputs.scorers import Models, load_scorers, records_of, with_scores
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.tuned_scorers import reload_scorers

# These outputs are no part of a log-probability, so only their own names select them for a sum.
NOT_SUMMED = (OOV_COLUMN, "unigram", "bigrams", "trigrams", "fourgrams", "names")


class Change(msgspec.Struct, frozen=True):
    """A sentence whose translation is no longer the decoder's first choice."""

    id: int
    before: str
    after: str
    rank: int  # the new winner's place in the decoder's list, from 1
    contributions: dict[str, float]  # what each feature adds to its lead, largest first


class CorpusScores(NamedTuple):
    """The metric that the weights were tuned for, after rescoring and before."""

    metric: str
    rescored: float
    decoder: float
    signature: str


@dataclass(frozen=True)
class Rescored:
    """A list with a new score for each hypothesis.

    Attributes:
        table: The list, with its models' columns.
        weights: The weights that were applied.
        scores: Each row's weighted sum.
        references: Those that were given to `rescore`, if any.
    """

    table: Table
    weights: Weights
    scores: Floats
    references: References | None = None

    @cached_property
    def winners(self) -> Ints:
        """Each sentence's best row, or -1 if it has none."""
        return best_rows(self.scores, self.table.offsets)

    @property
    def translations(self) -> list[str]:
        """One per sentence, as the decoder wrote it; empty where it wrote none."""
        return self.table.texts(self.winners)

    def top(self, count: int) -> Iterator[bytes]:
        """Each sentence's best rows in their new order, as list lines with new totals."""
        if count < 1:
            raise InputError(f"cannot keep the top {count}; give 1 or more")
        sentences = group_ids(self.table.offsets)
        order = np.lexsort((-self.scores, sentences))
        kept = np.arange(len(order)) - self.table.offsets[sentences] < count
        return list_lines(self.table, order[kept], self.scores)

    def changes(self) -> list[Change]:
        """The sentences whose translation is no longer the decoder's first choice."""
        table = self.table
        firsts = table.first_choices()
        before = table.texts(firsts)
        after = self.translations
        ranks = table.decoder_ranks()
        derived = {name: table.column(name) for name in table.derived_names}

        def features_of(row: int) -> dict[str, float]:
            return table.features.of_row(row) | {name: derived[name][row] for name in derived}

        changes = []
        for sentence, (first, winner) in enumerate(zip(firsts, self.winners, strict=True)):
            if before[sentence] != after[sentence]:
                change = Change(
                    id=sentence + (table.reading.first_id or 0),
                    before=before[sentence],
                    after=after[sentence],
                    rank=int(ranks[winner]) + 1,
                    contributions=self._contributions(features_of(first), features_of(winner)),
                )
                changes.append(change)
        return changes

    def _contributions(self, old: dict[str, float], new: dict[str, float]) -> dict[str, float]:
        amounts = {
            name: self.weights.values.get(name, 0) * float(new.get(name, 0) - old.get(name, 0))
            for name in old | new
        }
        largest_first = sorted(amounts, key=lambda name: -amounts[name])
        return {name: amounts[name] for name in largest_first if amounts[name]}

    def corpus_scores(self) -> CorpusScores | None:
        """The scores of the new translations and of the decoder's. None without references."""
        if not self.references:
            return None
        table = self.table
        metric = self.references.metric(self.weights.metric)
        return CorpusScores(
            metric=metric.name,
            rescored=self.references.score(metric, table.tokens_of(self.winners)),
            decoder=self.references.score(metric, table.tokens_of(table.first_choices())),
            signature=self.references.signature(metric),
        )


def rescore(
    nbest: Nbest,
    weights: Weights | AnyPath = "weights.json",
    *,
    models: Models = (),
    by: str | Sequence[str] = (),
    refs: Paths = (),
    source: AnyPath | None = None,
    columns: Paths = (),
    reading: Reading | None = None,
    scoring: Scoring | None = None,
    matching: Matching | None = None,
    best_only: bool = False,
) -> Rescored:
    """Score a list with the models that the weights name, and choose each sentence's best.

    Args:
        nbest: An n-best list's path, or a table from `read_nbest`.
        weights: Weights from `tune`, or their file; or a moses.ini or cdec file.
        models: Your own code, or models that have moved. With `by`, all the models.
        by: Features whose plain sum chooses, in place of any weights.
        refs: Files of references, which are checked against the list and kept in the result.
        source: A file of the source sentences, for models that read them.
        columns: Files of your own scores, as in tuning.
        reading: How to read the list, where it differs from the tuning list.
        scoring: The device and the cache. With `by`, the models' settings too.
        matching: How the list is compared with `refs`. By default, as in tuning.
        best_only: Only the translations and changes are wanted. A large list that needs no
            model is then streamed, and the result's table lacks the other rows.

    Returns:
        The translations, with every hypothesis's new score.
    """
    scoring = scoring or Scoring()
    if by:
        weights = Weights({})
    elif not isinstance(weights, Weights):
        weights = Weights.load(weights)
    matching = matching or weights.matching
    if best_only and not (weights.scorers or by or columns):
        nbest = _shortlist(nbest, weights, reading or Reading(), has_references=bool(refs))
    table = read_nbest(
        nbest, source=source, columns=columns, reading=reading, fallback=weights.reading
    )
    table, references = with_any_references(table, refs, matching)
    patterns: list[str] = as_list(by)
    needs_order = bool(weights.values.get(RANK)) or RANK in patterns
    enforce(problems_of(table, references, matching, needs_order))
    if by:
        loaded = load_scorers(models, scoring, table)
        table = with_scores(table, loaded, scoring)
        weights = plain_sum(patterns, table, records_of(loaded))
    else:
        weights.check(table)
        table = with_scores(table, reload_scorers(weights, models, scoring), scoring)
        weights.check_scored(table)
    return replace(apply_weights(table, weights), references=references)


def _shortlist(nbest: Nbest, weights: Weights, reading: Reading, has_references: bool) -> Nbest:
    """Each sentence's first and best rows if the list can be streamed, else `nbest` itself."""
    if not isinstance(nbest, str | os.PathLike):
        return nbest
    table = read_shortlist(nbest, weights.values, reading, weights.reading)
    # Without totals, the decoder's score rests on the order of the lines, which must be checked.
    if table is None or (has_references and table.totals is None):
        return nbest
    return table


def apply_weights(table: Table, weights: Weights) -> Rescored:
    """Sum each row's weighted columns. The table must have the models' columns already."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores = table.weighted_sums(weights.values)
    overflows = np.flatnonzero(~np.isfinite(scores))
    if len(overflows):
        line_number = table.hypotheses.line_numbers[overflows[0]]
        raise InputError.at(table.path, line_number, "its score overflows; mend the line")
    return Rescored(table, weights, scores)


def plain_sum(patterns: list[str], table: Table, scorers: Mapping[str, ScorerRecord]) -> Weights:
    """Weights of 1 for the columns that the patterns name, and of 0 for the rest."""
    values = dict.fromkeys(table.names, 0.0)
    for pattern in patterns:
        for name in matching_names(pattern, table.all_names):
            if name in patterns or Column.named(name).output not in NOT_SUMMED:
                values[name] = 1.0
    return Weights(values, scorers=scorers, reading=table.reading)
