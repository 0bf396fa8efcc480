"""The report's figures, and their tables."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import msgspec

from rescoring.text.result_tables import ResultTable, better_or_worse, signed, signed_range
from wikirescore.api.evaluate import Comparison, Evaluation, evaluate_runs
from wikirescore.report.outcomes import FeatureWeight, Outcome, ScoredLists

WEIGHTS_NOTE = (
    "Influence is the weight times the feature's deviation within a list. "
    "Sparse features and weights of 0 are left out."
)


class SystemResult(msgspec.Struct, frozen=True):
    """One system's figures.

    Attributes:
        name: The system's name.
        evaluation: Its score, compared with the decoder's. It is None without references.
        cross_validated: Its mean cross-validated score on the tuning lists, if it has one.
        against: The name of another system and the comparison with it, if one was asked for.
        weights: The weights of its dense features, the most influential first.
        costs: The ablations: for each scorer, how much worse the score is without it.
        note: Text to show under its weights.
    """

    name: str
    evaluation: Evaluation | None
    cross_validated: float | None
    against: tuple[str, Comparison] | None
    weights: list[FeatureWeight]
    costs: dict[str, float]
    note: str


class Results(msgspec.Struct, frozen=True):
    """The figures of a report.

    Attributes:
        method: Text that says how the figures were obtained.
        sentences: The number of sentences that were scored.
        hypotheses: The number of their hypotheses.
        systems: Each system's figures.
        oracle: Pairs of a list depth and the oracle's score there. It is empty without references.
    """

    method: str
    sentences: int
    hypotheses: int
    systems: list[SystemResult]
    oracle: list[tuple[int, float]]

    @property
    def best(self) -> SystemResult:
        """The system with the best score, of which the later wins a tie; or else the last."""

        def signed_score(system: SystemResult) -> float:
            evaluation = system.evaluation
            if evaluation is None:
                return 0
            return -evaluation.score if evaluation.lower_is_better else evaluation.score

        return max(reversed(self.systems), key=signed_score)

    def summary(self) -> ResultTable | None:
        """Make the table that compares every system with the decoder.

        Returns:
            The table, without the columns that no system fills; or None without references.
        """
        evaluation = self.systems[0].evaluation
        if not (evaluation and evaluation.comparison):
            return None
        header = _summary_header(evaluation)
        decoder_row = ["decoder", f"{evaluation.comparison.baseline:.2f}"]
        decoder_row += [""] * (len(header) - len(decoder_row))
        rows = [decoder_row, *map(_summary_row, self.systems)]
        filled = [column for column in range(len(header)) if any(row[column] for row in rows)]
        return ResultTable(
            "Gains over the decoder's first choices",
            [header[column] for column in filled],
            [[row[column] for column in filled] for row in rows],
            f"{self.method} Intervals and p-values are by the paired bootstrap. "
            f"{evaluation.signature}",
        )

    def result_tables(self) -> Iterator[ResultTable]:
        """Make all of the report's tables.

        Yields:
            The summary and the oracle's table if there are references, then each system's tables.
        """
        if summary := self.summary():
            yield summary
            metric_name = summary.header[1]
            rows = [[str(depth), f"{score:.2f}"] for depth, score in self.oracle]
            yield ResultTable("The oracle by list depth", ["depth", metric_name], rows)
        for system in self.systems:
            yield from self.system_tables(system)

    def system_tables(self, system: SystemResult) -> Iterator[ResultTable]:
        """Make the tables of one system.

        Args:
            system: One of `systems`.

        Yields:
            The table of its weights, then that of its ablations if it has any.
        """
        rows = [
            [weight.feature, f"{weight.value:.4g}", f"{weight.influence:+.3f}"]
            for weight in system.weights
        ]
        header = ["feature", "weight", "influence"]
        yield ResultTable(f"{system.name}: weights", header, rows, f"{system.note} {WEIGHTS_NOTE}")
        if system.costs and system.evaluation:
            yield _ablation_table(system.name, system.costs, system.evaluation)


def _ablation_table(name: str, costs: dict[str, float], evaluation: Evaluation) -> ResultTable:
    """Like every difference on the page, this table's are the new score less the old."""
    rows = []
    for scorer, cost in costs.items():
        difference = cost if evaluation.lower_is_better else -cost
        rows.append([scorer, _format_with_direction(difference, evaluation)])
    header = ["scorer", f"change in {evaluation.metric}"]
    return ResultTable(f"{name}: what dropping a scorer costs", header, rows)


def _format_with_direction(difference: float, evaluation: Evaluation) -> str:
    return f"{signed(difference)} ({better_or_worse(difference, evaluation.lower_is_better)})"


def _format_difference(comparison: Comparison, evaluation: Evaluation) -> str:
    """The sign of a gain speaks for itself, but that of a change in an error rate does not."""
    if evaluation.lower_is_better:
        return _format_with_direction(comparison.difference, evaluation)
    return signed(comparison.difference)


def _summary_header(evaluation: Evaluation) -> list[str]:
    return [
        "system",
        evaluation.metric,
        "change" if evaluation.lower_is_better else "gain",
        "95% interval",
        "p",
        "runs",
        "cross-validated",
        "against",
        "change from it" if evaluation.lower_is_better else "gain over it",
        "its p",
    ]


def _summary_row(system: SystemResult) -> list[str]:
    evaluation = system.evaluation
    assert evaluation and evaluation.comparison
    runs = ""
    if evaluation.deviation is not None:
        runs = f"{len(evaluation.runs)}, ± {evaluation.deviation:.2f}"
    against = ["", "", ""]
    if system.against is not None:
        other_name, comparison = system.against
        against = [other_name, _format_difference(comparison, evaluation), f"{comparison.p:.3f}"]
    return [
        system.name,
        f"{evaluation.score:.2f}",
        _format_difference(evaluation.comparison, evaluation),
        signed_range(evaluation.comparison.interval),
        f"{evaluation.comparison.p:.3f}",
        runs,
        "" if system.cross_validated is None else f"{system.cross_validated:.2f}",
        *against,
    ]


def compute_results(lists: ScoredLists, outcomes: list[Outcome], method: str) -> Results:
    """Evaluate each system's outcome on the lists, and return the report's figures.

    `method` is text that tells the reader how the outcomes were obtained.
    """
    if len(lists.tables) == 1 and any(outcome.cross_validated for outcome in outcomes):
        method += " Cross-validated scores are of the tuning list, not of these sentences."
    outcome_by_name = {outcome.name: outcome for outcome in outcomes}
    systems = []
    for outcome in outcomes:
        other = outcome_by_name.get(outcome.against) if outcome.against else None
        systems.append(_evaluate_system(lists, outcome, other))
    return Results(
        method=method,
        sentences=sum(table.sentence_count for table in lists.tables),
        hypotheses=sum(len(table) for table in lists.tables),
        systems=systems,
        oracle=lists.oracle_by_depth() if lists.references else [],
    )


def _evaluate_system(lists: ScoredLists, outcome: Outcome, other: Outcome | None) -> SystemResult:
    """Compare a system with the decoder, with the `other` system, and with its own ablations."""
    evaluation = None
    against = None
    costs = {}
    if references := lists.references:
        metric = lists.metric
        runs = [lists.translations(choices) for choices in outcome.runs]
        decoder_runs = [lists.translations(lists.decoder_choices)]
        evaluation = evaluate_runs(metric, references, runs, decoder_runs)
        if other:
            other_runs = [lists.translations(choices) for choices in other.runs]
            comparison = evaluate_runs(metric, references, runs, other_runs).comparison
            against = (other.name, comparison) if comparison else None
        for scorer, choices in outcome.without.items():
            label = f"{scorer} ({Path(outcome.models[scorer]).name})"
            difference = evaluation.runs[0] - lists.score(choices)
            costs[label] = metric.sign * difference + 0.0  # no negative zero
    return SystemResult(
        name=outcome.name,
        evaluation=evaluation,
        cross_validated=fmean(outcome.cross_validated) if outcome.cross_validated else None,
        against=against,
        weights=outcome.weights,
        costs=costs,
        note=outcome.note,
    )
