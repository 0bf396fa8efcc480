"""The `evaluate` command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from rescoring.options import Option
from rescoring.settings import METRICS
from rescoring.text.result_tables import better_or_worse, signed, signed_range
from wikirescore.options.command import Command, Json
from wikirescore.options.lists import ListGroup, MatchingGroup, ReferenceFiles
from wikirescore.printing import align_pairs, print_result

if TYPE_CHECKING:
    from wikirescore.api.evaluate import Comparison, Evaluation


class EvaluateCommand(Command, frozen=True, kw_only=True):
    """Score translations, with confidence intervals and significance tests.

    wikirescore evaluate best.txt --ref test.ref --nbest test.nbest --metric bleu,chrf,ter
    """

    translations: Annotated[
        tuple[str, ...],
        Option(
            "one line per sentence; several files are runs with different seeds",
            positional=True,
            is_file=True,
            many=True,
        ),
    ]
    baseline: Annotated[str | None, Option("translations to compare with", is_file=True)] = None
    nbest: Annotated[
        str | None,
        Option("the list they came from: gives the oracle, and the default baseline", is_file=True),
    ] = None
    metric: Annotated[tuple[str, ...], Option("the metrics", choices=METRICS)] = ("bleu",)
    seed: Annotated[int, Option("the random seed for resampling")] = 1
    json: Json = False
    ref: ReferenceFiles
    matching: MatchingGroup
    inputs: ListGroup

    def run(self) -> None:
        """Print each metric's score, and the comparison with any baseline."""
        from wikirescore.api.evaluate import evaluate

        evaluations = evaluate(
            self.translations,
            self.ref,
            baseline=self.baseline,
            nbest=self.inputs.read(self.nbest) if self.nbest else None,
            metrics=self.metric,
            matching=self.matching,
            seed=self.seed,
        )
        rows = [row for evaluation in evaluations for row in _evaluation_rows(evaluation)]
        if evaluations:
            rows.append(("length ratio", f"{evaluations[0].length_ratio:.3f}"))
        print_result(evaluations, align_pairs(rows), self.json)


def _evaluation_rows(evaluation: "Evaluation") -> Iterator[tuple[str, str]]:
    low, high = evaluation.interval
    yield evaluation.metric, f"{evaluation.score:.2f} (95%: {low:.2f} to {high:.2f})"
    if evaluation.deviation is not None:
        runs = " ".join(f"{run:.2f}" for run in evaluation.runs)
        yield "  runs", f"{runs}; deviation {evaluation.deviation:.2f}"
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
