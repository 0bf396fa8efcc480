"""What a report is about: n-best lists, and what each system chose from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from rescoring.arrays import Floats, Ints, group_ids, group_sums
from rescoring.errors import InputError
from rescoring.metrics.metric import Metric
from rescoring.metrics.references import References
from rescoring.nbest.table import Table, best_rows
from rescoring.text.tokens import Tokens
from rescoring.weights.contributions import contributions, strongest
from rescoring.weights.weights import Weights

ORACLE_DEPTHS = (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000)

# For each list, the row that is chosen for each sentence, or -1 where it has no hypothesis.
Choices = list[list[int]]
Reasons = dict[int, tuple[str, str]]
FEATURES_SHOWN = 3  # for a change, and against it


class FeatureWeight(msgspec.Struct, frozen=True):
    """One feature's weight, and how much it matters.

    Attributes:
        feature: The feature's name.
        value: Its weight.
        influence: The weight times the feature's standard deviation within a list.
    """

    feature: str
    value: float
    influence: float


class Outcome(msgspec.Struct, frozen=True):
    """What one system chose. An experiment stores it as `outcome.json`.

    Attributes:
        name: The system's name.
        runs: Its choices with each seed.
        weights: The weights of its dense features.
        without: For each scorer, what the first run would choose without it.
        models: Each scorer's path, or its name if it has none.
        cross_validated: Its cross-validated score inside each list that it was tuned on.
        against: The name of another system to compare it with.
        note: Text to show under its weights.
        reasons: For each list, by sentence, the features for and against the first run's change.
    """

    name: str
    runs: list[Choices]
    weights: list[FeatureWeight]
    without: dict[str, Choices] = {}
    models: dict[str, str] = {}
    cross_validated: list[float] = []
    against: str | None = None
    note: str = ""
    reasons: list[Reasons] = []


def reasons_for(
    table: Table, rows: Ints, weights: Mapping[str, float], sentences: Ints | None = None
) -> Reasons:
    """Say why the weights chose these `rows`, for all the changed sentences or for some."""
    firsts = table.first_choices()
    changed = np.flatnonzero(rows != firsts)
    if sentences is not None:
        changed = np.intersect1d(changed, sentences)
    leads = contributions(table, weights, firsts[changed], rows[changed])
    return {
        sentence: strongest(lead, FEATURES_SHOWN)
        for sentence, lead in zip(changed.tolist(), leads, strict=True)
    }


def weights_of(weights: Weights, table: Table) -> list[FeatureWeight]:
    """Return the non-zero weights of the table's dense features, the most influential first."""
    list_sizes = np.diff(table.offsets).clip(min=1)
    entries = []
    for name in table.derived_names + table.names:
        if value := weights.values.get(name):
            column = table.column(name)
            list_means = group_sums(column, table.offsets) / list_sizes
            centred = column - list_means[group_ids(table.offsets)]
            entries.append(FeatureWeight(name, value, influence=value * float(centred.std())))
    return sorted(entries, key=lambda entry: -abs(entry.influence))


def models_of(weights: Weights) -> dict[str, str]:
    """Return the path of each scorer that the weights name, or its name if it has no path."""
    return {
        name: record.path or record.name or "own code" for name, record in weights.scorers.items()
    }


@dataclass(frozen=True)
class ScoredLists:
    """One n-best list, or two whose outputs are scored together as one corpus.

    Attributes:
        tables: The lists.
        references: The references of all the lists, end to end. Without them nothing that needs
            the metric may be used.
        metric_name: The name of the metric to report.
    """

    tables: list[Table]
    references: References | None
    metric_name: str = "bleu"

    @classmethod
    def joined(cls, parts: list[tuple[Table, References]], metric_name: str) -> "ScoredLists":
        """Join pairs of a list and its references, to be scored together by the named metric.

        All are tokenised and normalised as the first pair's references say.
        """
        tables = [table for table, _ in parts]
        sets_by_list = [references.sets for _, references in parts]
        if len({len(sets) for sets in sets_by_list}) > 1:
            raise InputError("to tune both ways, give both lists the same number of references")
        joined_sets = [Tokens.concatenate(pieces) for pieces in zip(*sets_by_list, strict=True)]
        _, first_references = parts[0]
        return cls(tables, replace(first_references, sets=joined_sets), metric_name)

    @property
    def metric(self) -> Metric:
        """The metric, with the references' tokeniser and case handling."""
        assert self.references
        return self.references.metric(self.metric_name)

    @property
    def decoder_choices(self) -> Choices:
        """The decoder's first choice for every sentence."""
        return [table.first_choices().tolist() for table in self.tables]

    def translations(self, choices: Choices) -> Tokens:
        """Return the words of the chosen hypotheses, with the lists end to end."""
        pairs = zip(self.tables, choices, strict=True)
        return Tokens.concatenate(table.tokens_of(np.array(rows)) for table, rows in pairs)

    def score(self, choices: Choices) -> float:
        """Return the corpus score of the chosen hypotheses."""
        assert self.references
        return self.references.score(self.metric, self.translations(choices))

    def ranks(self, choices: Choices) -> Ints:
        """Return each chosen hypothesis's rank in the decoder's list, from 0."""
        pairs = zip(self.tables, choices, strict=True)
        return np.concatenate([table.decoder_ranks()[rows] for table, rows in pairs])

    def oracle_by_depth(self) -> list[tuple[int, float]]:
        """Return pairs of a depth and the oracle's corpus score, up to the longest list's depth.

        At depth n, the oracle takes the hypothesis with the best sentence-level score among the
        decoder's first n.
        """
        sentence_scores = self._sentence_scores()
        max_depth = max(int(table.decoder_ranks().max()) + 1 for table in self.tables)
        depths = [depth for depth in ORACLE_DEPTHS if depth < max_depth]
        depths.append(max_depth)
        return [
            (depth, self.score(self._oracle_choices(sentence_scores, depth))) for depth in depths
        ]

    def _sentence_scores(self) -> list[Floats]:
        """Return, for each list, the sentence-level score of every hypothesis."""
        assert self.references
        metric = self.metric
        scores = []
        first_sentence = 0
        for table in self.tables:
            sentences = first_sentence + np.arange(table.sentence_count)
            sets = [tokens.take(sentences) for tokens in self.references.sets]
            references = replace(self.references, sets=sets)
            scores.append(
                metric.sentence_scores(references.counts(metric, table.tokens, table.offsets))
            )
            first_sentence += table.sentence_count
        return scores

    def _oracle_choices(self, sentence_scores: list[Floats], depth: int) -> Choices:
        choices = []
        for table, scores in zip(self.tables, sentence_scores, strict=True):
            within_depth = np.where(table.decoder_ranks() < depth, scores, -np.inf)
            choices.append(best_rows(within_depth, table.offsets).tolist())
        return choices
