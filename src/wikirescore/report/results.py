"""The report's figures, and their tables."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import msgspec

from rescoring.text.result_tables import ResultTable, better_or_worse, signed, signed_range
from wikirescore.api.evaluate import Comparison, Evaluation, evaluate_runs
from wikirescore.report.outcomes import Outcome, ScoredLists, Weight

WEIGHTS_NOTE = (
    "Influence is the weight times the feature's deviation within a list. "
    "Sparse features and weights of 0 are left out."
)


class SystemResult(msgspec.Struct, frozen=True):
    name: str
    evaluation: Evaluation | None  # against the decoder; None without references
    cross_validated: float | None
    against: tuple[str, Comparison] | None
    weights: list[Weight]
    costs: dict[str, float]  # what dropping each scorer loses
    note: str


class Results(msgspec.Struct, frozen=True):
    method: str  # how the figures were obtained
    sentences: int
    hypotheses: int
    systems: list[SystemResult]
    oracle: list[tuple[int, float]]

    def summary(self) -> ResultTable | None:
        first = self.systems[0].evaluation
        if not (first and first.comparison):
            return None
        header = ["system", first.metric, "change" if first.lower_is_better else "gain"]
        header += ["95% interval", "p", "runs", "cross-validated", "against"]
        header += ["change from it" if first.lower_is_better else "gain over it", "its p"]
        rows = [["decoder", f"{first.comparison.baseline:.2f}"] + [""] * (len(header) - 2)]
        rows += [_summary_row(system) for system in self.systems]
        used = [column for column in range(len(header)) if any(row[column] for row in rows)]
        return ResultTable(
            "Gains over the decoder's first choices",
            [header[column] for column in used],
            [[row[column] for column in used] for row in rows],
            f"{self.method} Intervals and p-values are by the paired bootstrap. {first.signature}",
        )

    def result_tables(self) -> Iterator[ResultTable]:
        if summary := self.summary():
            yield summary
            rows = [[str(depth), f"{score:.2f}"] for depth, score in self.oracle]
            yield ResultTable("The oracle by list depth", ["depth", summary.header[1]], rows)
        for system in self.systems:
            yield from self.sheets_of(system)

    def sheets_of(self, system: SystemResult) -> Iterator[ResultTable]:
        yield ResultTable(
            f"{system.name}: weights",
            ["feature", "weight", "influence"],
            [[w.feature, f"{w.value:.4g}", f"{w.influence:+.3f}"] for w in system.weights],
            f"{system.note} {WEIGHTS_NOTE}",
        )
        if system.costs and system.evaluation:
            yield _costs_sheet(system.name, system.costs, system.evaluation)


def _costs_sheet(name: str, costs: dict[str, float], evaluation: Evaluation) -> ResultTable:
    """Like every difference on the page, these are the new score less the old."""
    rows = []
    for scorer, cost in costs.items():
        change = cost if evaluation.lower_is_better else -cost
        rows.append([scorer, _in_words(change, evaluation)])
    header = ["scorer", f"change in {evaluation.metric}"]
    return ResultTable(f"{name}: what dropping a scorer costs", header, rows)


def _in_words(change: float, evaluation: Evaluation) -> str:
    return f"{signed(change)} ({better_or_worse(change, evaluation.lower_is_better)})"


def _difference(comparison: Comparison, evaluation: Evaluation) -> str:
    """The sign of a gain speaks for itself, but that of a change in an error rate does not."""
    if evaluation.lower_is_better:
        return _in_words(comparison.difference, evaluation)
    return signed(comparison.difference)


def _summary_row(system: SystemResult) -> list[str]:
    found = system.evaluation
    assert found and found.comparison
    row = [system.name, f"{found.score:.2f}", _difference(found.comparison, found)]
    row += [signed_range(found.comparison.interval), f"{found.comparison.p:.3f}"]
    row.append("" if found.deviation is None else f"{len(found.runs)}, ± {found.deviation:.2f}")
    row.append("" if system.cross_validated is None else f"{system.cross_validated:.2f}")
    if system.against is None:
        return [*row, "", "", ""]
    name, comparison = system.against
    return [*row, name, _difference(comparison, found), f"{comparison.p:.3f}"]


def measure(lists: ScoredLists, outcomes: list[Outcome], method: str) -> Results:
    by_name = {outcome.name: outcome for outcome in outcomes}
    if len(lists.tables) == 1 and any(outcome.cross_validated for outcome in outcomes):
        method += " Cross-validated scores are of the tuning list, not of these sentences."
    return Results(
        method,
        sum(table.sentence_count for table in lists.tables),
        sum(map(len, lists.tables)),
        [_measure(lists, outcome, by_name.get(outcome.against or "")) for outcome in outcomes],
        lists.oracle_by_depth() if lists.references else [],
    )


def _measure(lists: ScoredLists, outcome: Outcome, other: Outcome | None) -> SystemResult:
    estimate = fmean(outcome.cross_validated) if outcome.cross_validated else None
    evaluation, against, costs = None, None, {}
    if references := lists.references:
        runs = list(map(lists.words, outcome.runs))
        evaluation = evaluate_runs(
            lists.metric, references, runs, [lists.words(lists.first_choices)]
        )
        if other:
            theirs = list(map(lists.words, other.runs))
            comparison = evaluate_runs(lists.metric, references, runs, theirs).comparison
            against = (other.name, comparison) if comparison else None
        for scorer, choices in outcome.without.items():
            name = f"{scorer} ({Path(outcome.models[scorer]).name})"
            costs[name] = lists.metric.sign * (evaluation.runs[0] - lists.score(choices)) + 0.0
    return SystemResult(
        outcome.name, evaluation, estimate, against, outcome.weights, costs, outcome.note
    )
