"""Rescoring: from a list and weights to the best translations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from rescoring.arrays import Floats, Ints, group_ids
from rescoring.checks.problems import enforce
from rescoring.errors import InputError
from rescoring.formats.writing import list_lines
from rescoring.metrics.references import References
from rescoring.nbest.table import RANK, Table, best_rows
from rescoring.scorers.protocol import OOV_COLUMN
from rescoring.settings import Matching
from rescoring.storage.files import AnyPath
from rescoring.weights.weights import ScorerRecord, Weights
from tuning.columns import matching_names
from wikirescore.inputs.lists import (
    Nbest,
    Paths,
    as_list,
    problems_of,
    read_nbest,
    with_any_references,
)
from wikirescore.inputs.scorers import Models, load_scorers, reload_scorers, with_scores
from wikirescore.inputs.settings import Scoring


class Change(msgspec.Struct, frozen=True):
    id: int
    before: str
    after: str
    rank: int  # the new winner's place in the decoder's list, from 1
    contributions: dict[str, float]  # what each feature adds to its lead, largest first


@dataclass(frozen=True)
class Rescored:
    table: Table
    weights: Weights
    scores: Floats
    references: References | None = None

    @cached_property
    def winners(self) -> Ints:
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
        table, firsts = self.table, self.table.first_choices()
        before, after, ranks = table.texts(firsts), self.translations, table.decoder_ranks()
        derived = {name: table.column(name) for name in table.derived_names}
        changes = []
        for sentence, (old, new) in enumerate(
            zip(firsts.tolist(), self.winners.tolist(), strict=True)
        ):
            if before[sentence] != after[sentence]:
                was, now = (
                    table.features.of_row(r) | {n: c[r] for n, c in derived.items()}
                    for r in (old, new)
                )
                parts = {
                    n: self.weights.values.get(n, 0) * float(now.get(n, 0) - was.get(n, 0))
                    for n in was | now
                }
                ordered = {
                    name: parts[name]
                    for name in sorted(parts, key=lambda n: -parts[n])
                    if parts[name]
                }
                number = sentence + (table.reading.first_id or 0)
                changes.append(
                    Change(number, before[sentence], after[sentence], int(ranks[new]) + 1, ordered)
                )
        return changes


def rescore(
    nbest: Nbest,
    weights: Weights | AnyPath = "weights.json",
    *,
    models: Models = (),
    by: str | Sequence[str] = (),
    refs: Paths = (),
    scoring: Scoring | None = None,
    matching: Matching | None = None,
) -> Rescored:
    """Choose by the weights, which name their own models; or, with `by`, by those features' sum.

    `refs` are checked against the list, and kept in the result.
    """
    scoring = scoring or Scoring()
    if by:
        weights = Weights({})
    elif not isinstance(weights, Weights):
        weights = Weights.load(weights)
    matching = matching or weights.matching
    table = read_nbest(nbest, usual=weights.reading)
    table, references = with_any_references(table, refs, matching)
    patterns: list[str] = as_list(by)
    needs_order = bool(weights.values.get(RANK)) or RANK in patterns
    enforce(problems_of(table, references, matching, needs_order))
    if by:
        loaded = load_scorers(models, scoring, table)
        table = with_scores(table, loaded, scoring)
        weights = plain_sum(patterns, table, {n: entry.record for n, entry in loaded.items()})
    else:
        weights.check(table)
        table = with_scores(table, reload_scorers(weights, models, scoring), scoring)
        weights.check_scored(table)
    return replace(choose(table, weights), references=references)


def choose(table: Table, weights: Weights) -> Rescored:
    with np.errstate(over="ignore", invalid="ignore"):
        scores = table.weighted_sums(weights.values)
    for row in np.flatnonzero(~np.isfinite(scores))[:1]:
        raise InputError.at(
            table.path, table.hypotheses.line_numbers[row], "its score overflows; mend the line"
        )
    return Rescored(table, weights, scores)


def plain_sum(patterns: list[str], table: Table, scorers: Mapping[str, ScorerRecord]) -> Weights:
    """A count of unknown words is no log-probability, so only its own name selects it."""
    names = [name for pattern in patterns for name in matching_names(pattern, table.all_names)]
    summed = {
        name: 1.0 for name in names if name in patterns or not name.endswith(f".{OOV_COLUMN}")
    }
    return Weights(dict.fromkeys(table.names, 0.0) | summed, scorers=scorers, reading=table.reading)
