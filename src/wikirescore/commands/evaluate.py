"""The `evaluate` command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from rescoring.options import Option
from rescoring.runtime.progress import log
from rescoring.settings import METRICS
from rescoring.text.result_tables import (
    ResultTable,
    better_or_worse,
    render_tables,
    signed,
    signed_range,
)
from wikirescore.options.command import Command, Json
from wikirescore.options.flags import Group
from wikirescore.options.lists import READING, ListInputs, MatchingGroup, ReferenceFiles
from wikirescore.printing import align_pairs, print_result

if TYPE_CHECKING:
    from wikirescore.api.evaluate import Comparison, Evaluation


class EvaluateCommand(Command, frozen=True, kw_only=True):
    """Score translations, with confidence intervals and significance tests.

    wikirescore evaluate best.txt --ref test.ref --nbest test.nbest --metric bleu,chrf,ter
    wikirescore evaluate --systems baseline.txt new.txt other.txt --ref test.ref
    """

    translations: Annotated[
        tuple[str, ...],
        Option(
            "one line per sentence; several files are runs with different seeds",
            positional=True,
            is_file=True,
            many=True,
        ),
    ] = ()
    systems: Annotated[
        tuple[str, ...],
        Option(
            "several systems' files, each compared with the baseline or else the first",
            is_file=True,
            many=True,
        ),
    ] = ()
    baseline: Annotated[str | None, Option("translations to compare with", is_file=True)] = None
    nbest: Annotated[
        str | None,
        Option("the list they came from: gives the oracle, and the default baseline", is_file=True),
    ] = None
    metric: Annotated[tuple[str, ...], Option("the metrics", choices=METRICS)] = ("bleu",)
    seed: Annotated[int, Option("the random seed for resampling")] = 1
    json: Json = False
    ref: ReferenceFiles = ()
    matching: MatchingGroup
    inputs: Annotated[ListInputs, Group(READING, without=("systems",))]

    def run(self) -> None:
        """Print each metric's score, and the comparison with any baseline."""
        from wikirescore.api.evaluate import evaluate

        evaluations = evaluate(
            self.translations,
            self.ref,
            baseline=self.baseline,
            systems=self.systems,
            nbest=self.inputs.read(self.nbest) if self.nbest else None,
            metrics=self.metric,
            matching=self.matching,
            seed=self.seed,
        )
        if self.systems:
            print_result(evaluations, [_systems_tables(evaluations)], self.json)
            return
        if len(self.translations) > 1:
            log.info("these files are taken as runs of one system; --systems compares them")
        rows = [row for evaluation in evaluations for row in _evaluation_rows(evaluation)]
        if evaluations:
            rows.append(("length ratio", f"{evaluations[0].length_ratio:.3f}"))
        print_result(evaluations, align_pairs(rows), self.json)


def _systems_tables(evaluations: "list[Evaluation]") -> str:
    tables = []
    for metric in dict.fromkeys(evaluation.metric for evaluation in evaluations):
        of_metric = [evaluation for evaluation in evaluations if evaluation.metric == metric]
        rows = [_system_row(evaluation) for evaluation in of_metric]
        if comparison := of_metric[0].comparison:
            rows.insert(0, ["(baseline)", f"{comparison.baseline:.2f}", "", "", "", ""])
        header = ["system", metric, "95% interval", "difference", "its interval", "p"]
        tables.append(ResultTable(metric, header, rows, of_metric[0].signature))
    return render_tables(tables)


def _system_row(evaluation: "Evaluation") -> list[str]:
    low, high = evaluation.interval
    cells = [str(evaluation.system), f"{evaluation.score:.2f}", f"{low:.2f} to {high:.2f}"]
    comparison = evaluation.comparison
    if comparison is None:
        return [*cells, "baseline", "", ""]
    difference = signed(comparison.difference)
    return [*cells, difference, signed_range(comparison.interval), f"{comparison.p:.3f}"]


def _evaluation_rows(evaluation: "Evaluation") -> Iterator[tuple[str, str]]:
    low, high = evaluation.interval
    yield evaluation.metric, f"{evaluation.score:.2f} (95%: {low:.2f} to {high:.2f})"
    if evaluation.deviation is not None:
        runs = " ".join(f"{run:.2f}" for run in evaluation.runs)
        yield "  runs", f"{runs}; deviation {evaluation.deviation:.2f}"
    if errors := evaluation.errors:
        yield (
            "  errors",
            f"{errors.substitutions:,} substitutions, {errors.deletions:,} deletions and "
            f"{errors.insertions:,} insertions in {errors.reference_words:,} words",
        )
    if evaluation.comparison:
        yield from _comparison_rows(evaluation.comparison, evaluation.lower_is_better)
    if evaluation.oracle is not None:
        yield "  oracle", f"{evaluation.oracle:.2f}"
    yield "  signature", evaluation.signature


def _comparison_rows(comparison: "Comparison", lower_is_better: bool) -> list[tuple[str, str]]:
    from tuning.significance import SIGNIFICANCE_LEVEL

    difference = f"{signed(comparison.difference)} (95%: {signed_range(comparison.interval)})"
    direction = better_or_worse(comparison.difference, lower_is_better)
    verdict = "significant" if comparison.p < SIGNIFICANCE_LEVEL else "not significant"
    other_tests = (
        f"{comparison.bootstrap_p:.4f} by one-sided bootstrap, "
        f"{comparison.randomisation_p:.4f} by randomisation"
    )
    return [
        ("  baseline", f"{comparison.baseline:.2f}"),
        ("  difference", f"{difference}, {direction}"),
        ("  p", f"{comparison.p:.3f}, {verdict}"),
        ("  sacrebleu's p", other_tests),
    ]
