"""A list that has been rescored, and the ways to look at it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.formats.writing import list_lines
from rescoring.metrics.references import References
from rescoring.nbest.table import SentenceId, Table, best_rows, top_rows
from rescoring.text.normalisation import one_line
from rescoring.weights.contributions import contributions
from rescoring.weights.weights import Weights

if TYPE_CHECKING:
    from wiki.ngrams.evidence import Evidence


class Ranked(msgspec.Struct, frozen=True, gc=False):
    """One candidate after reranking.

    Attributes:
        text: The candidate.
        index: Its place among its sentence's candidates as they were given, from 0.
        total: Its weighted sum.
        features: Its value of each feature and each model's column, before weighting.
    """

    text: str
    index: int
    total: float
    features: dict[str, float]


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """One sentence's line of JSON output.

    Attributes:
        id: The sentence's id.
        text, index, total, features: The winner's, as in `Ranked`. With no candidate, the text is
            empty and the index is None.
        scores: The totals by index. One that --depth or --prune dropped has None, or is cut off.
        top: The best candidates in order, if they were asked for.
    """

    id: SentenceId
    text: str
    index: int | None
    total: float | None
    scores: list[float | None]
    features: dict[str, float]
    top: list[Ranked] | None = None


class Change(msgspec.Struct, frozen=True):
    """A sentence whose translation is no longer the decoder's first choice."""

    id: SentenceId
    before: str
    after: str
    rank: int  # the new winner's place in the decoder's list, from 1
    contributions: dict[str, float]  # what each feature adds to its lead, largest first
    evidence: "Evidence | None" = None  # from an index that is one of the models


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
        """One line per sentence, as the decoder wrote it; empty where it wrote none."""
        return list(map(one_line, self.table.texts(self.winners)))

    @property
    def indices(self) -> list[int | None]:
        """Each winner's place among its sentence's candidates as they were given, from 0."""
        indices = self.table.given_indices()
        return [int(indices[row]) if row >= 0 else None for row in self.winners.tolist()]

    def top(self, count: int) -> Iterator[bytes]:
        """Each sentence's best rows in their new order, as list lines with new totals."""
        return list_lines(self.table, self._best_rows(count), self.scores)

    def ranked(self, count: int | None = None) -> list[list[Ranked]]:
        """Each sentence's candidates, or its best `count`, from the best down."""
        table = self.table
        rows = self._best_rows(count)
        candidates = list(
            map(
                Ranked,
                table.texts(rows),
                table.given_indices()[rows].tolist(),
                self.scores[rows].tolist(),
                table.features.of_rows(rows),
            )
        )
        ends = np.diff(table.offsets).clip(max=count or len(table)).cumsum().tolist()
        return [candidates[start:end] for start, end in pairwise([0, *ends])]

    def answers(self, top: int | None = None) -> Iterator[Answer]:
        """Each sentence's winner and scores, with its `top` best candidates if that is given."""
        table = self.table
        indices, scores = table.given_indices().tolist(), self.scores.tolist()
        rankings = self.ranked(1 if top is None else top)
        for name, ranking, (start, end) in zip(
            table.sentence_ids(), rankings, pairwise(table.offsets.tolist()), strict=True
        ):
            if not ranking:
                yield Answer(name, "", None, None, [], {})
                continue
            best = ranking[0]
            by_index = dict(zip(indices[start:end], scores[start:end], strict=True))
            totals = list(map(by_index.get, range(max(by_index) + 1)))
            shown = ranking if top else None
            yield Answer(name, best.text, best.index, best.total, totals, best.features, shown)

    def _best_rows(self, count: int | None) -> Ints:
        if count is not None and count < 1:
            raise InputError(f"cannot keep the top {count}; give 1 or more")
        return top_rows(self.scores, self.table.offsets, count)

    def changes(self) -> list[Change]:
        """The sentences whose translation is no longer the decoder's first choice."""
        table = self.table
        firsts = table.first_choices()
        before, after = table.texts(firsts), table.texts(self.winners)
        changed = np.flatnonzero([old != new for old, new in zip(before, after, strict=True)])
        firsts, winners = firsts[changed], self.winners[changed]
        leads = contributions(table, self.weights.values, firsts, winners)
        ranks = (table.decoder_ranks()[winners] + 1).tolist()
        ids = table.sentence_ids()
        evidence = self._evidence(firsts, winners)
        return [
            Change(
                ids[sentence], before[sentence], after[sentence], ranks[n], leads[n], evidence[n]
            )
            for n, sentence in enumerate(changed.tolist())
        ]

    def _evidence(self, losers: Ints, winners: Ints) -> "Sequence[Evidence | None]":
        for name, record in self.weights.scorers.items():
            if record.kind == "Wiki" and record.path and self.weights.uses(name):
                from wiki.index import Index
                from wiki.ngrams.evidence import gather_evidence

                old, new = self.table.tokens_of(losers), self.table.tokens_of(winners)
                return gather_evidence(
                    Index(record.path), old, new, self.table.hypotheses.conventions
                )
        return [None] * len(winners)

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
