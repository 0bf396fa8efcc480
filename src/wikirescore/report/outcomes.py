"""What a report is about: lists, and what each system chose from them."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from rescoring.arrays import Ints, group_ids, group_sums, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.metrics.metric import Metric
from rescoring.metrics.references import References
from rescoring.nbest.table import Table, best_rows
from rescoring.text.tokens import Tokens
from rescoring.weights.weights import Weights

DEPTHS = (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000)

Choices = list[list[int]]  # for each list, the row that each sentence gets, or -1


class Weight(msgspec.Struct, frozen=True):
    feature: str
    value: float
    influence: float  # the value times the feature's deviation within a list


class Outcome(msgspec.Struct, frozen=True):
    name: str
    runs: list[Choices]  # one for each seed
    weights: list[Weight]
    without: dict[str, Choices] = {}  # what the first run would choose without each scorer
    models: dict[str, str] = {}  # the scorers' paths or names
    cross_validated: list[float] = []  # inside each list that it was tuned on
    against: str | None = None
    note: str = ""


def weights_of(weights: Weights, table: Table) -> list[Weight]:
    """The dense features', the most influential first."""
    sizes, found = np.diff(table.offsets).clip(min=1), []
    for name in table.derived_names + table.names:
        if value := weights.values.get(name):
            column = table.column(name)
            centred = column - (group_sums(column, table.offsets) / sizes)[group_ids(table.offsets)]
            found.append(Weight(name, value, value * float(centred.std())))
    return sorted(found, key=lambda weight: -abs(weight.influence))


def models_of(weights: Weights) -> dict[str, str]:
    return {name: r.path or r.name or "own code" for name, r in weights.scorers.items()}


@dataclass(frozen=True)
class ScoredLists:
    """One list, or two halves that are scored together."""

    tables: list[Table]
    references: References | None
    metric_name: str = "bleu"

    @classmethod
    def joined(cls, parts: list[tuple[Table, References]], metric_name: str) -> "ScoredLists":
        tables, each = zip(*parts, strict=True)
        if len({len(references.sets) for references in each}) > 1:
            raise InputError("to tune both ways, give both lists the same number of references")
        sets = [Tokens.concatenate(same) for same in zip(*(r.sets for r in each), strict=True)]
        return cls(list(tables), replace(each[0], sets=sets), metric_name)

    @property
    def metric(self) -> Metric:
        assert self.references
        return self.references.metric(self.metric_name)

    @property
    def first_choices(self) -> Choices:
        return [table.first_choices().tolist() for table in self.tables]

    def words(self, choices: Choices) -> Tokens:
        each = zip(self.tables, choices, strict=True)
        return Tokens.concatenate(table.tokens_of(np.array(rows)) for table, rows in each)

    def score(self, choices: Choices) -> float:
        assert self.references
        return self.references.score(self.metric, self.words(choices))

    def ranks(self, choices: Choices) -> Ints:
        each = zip(self.tables, choices, strict=True)
        return np.concatenate([table.decoder_ranks()[rows] for table, rows in each])

    def oracle_by_depth(self) -> list[tuple[int, float]]:
        """Each sentence's best hypothesis by its own score, among the first so many."""
        assert self.references
        gains, starts = [], offsets_from_lengths([table.sentence_count for table in self.tables])
        for table, start in zip(self.tables, starts, strict=False):
            own = start + np.arange(table.sentence_count)
            references = replace(self.references, sets=[s.take(own) for s in self.references.sets])
            gains.append(
                self.metric.sentence_scores(
                    references.counts(self.metric, table.tokens, table.offsets)
                )
            )
        deepest = max(int(table.decoder_ranks().max()) + 1 for table in self.tables)

        def best(depth: int) -> Choices:
            return [
                best_rows(
                    np.where(table.decoder_ranks() < depth, own, -np.inf), table.offsets
                ).tolist()
                for table, own in zip(self.tables, gains, strict=True)
            ]

        return [
            (depth, self.score(best(depth)))
            for depth in (*(d for d in DEPTHS if d < deepest), deepest)
        ]
