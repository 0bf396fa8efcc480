"""evaluate."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import wikirescore
from rescoring.settings import METRICS, Matching
from wikirescore.commands.options import (
    Run,
    add_json,
    add_language,
    add_reading,
    add_references,
    names,
    read_list,
    settings,
)
from wikirescore.commands.output import aligned_pairs, write_json, write_lines

if TYPE_CHECKING:
    from wikirescore.api.evaluate import Evaluation


def evaluate(parser: ArgumentParser) -> Run:
    """Score translations, with confidence intervals and significance tests.

    wikirescore evaluate best.txt --ref test.ref --nbest test.nbest --metric bleu,chrf,ter
    """
    add = parser.add_argument
    add(
        "translations",
        nargs="+",
        help="one line per sentence; several files are runs with different seeds",
    )
    add("--baseline", metavar="FILE", help="translations to compare with")
    add(
        "--nbest",
        metavar="FILE",
        help="the list they came from: gives the oracle, and the default baseline",
    )
    add(
        "--metric",
        type=names,
        default=("bleu",),
        metavar="LIST",
        help=f"any of {','.join(METRICS)} (default: bleu)",
    )
    add("--seed", type=int, default=1, metavar="N", help="for resampling (default: 1)")
    add_language(parser, "told from the script")
    add_json(parser)
    add_references(parser, required=True)
    add_reading(parser)

    def run(options: Namespace) -> None:
        found = wikirescore.evaluate(
            options.translations,
            options.ref,
            baseline=options.baseline,
            nbest=read_list(options) if options.nbest else None,
            metrics=options.metric,
            matching=settings(Matching(), options),
            seed=options.seed,
        )
        write_json(found) if options.json else write_lines(evaluation_lines(found))

    return run


def evaluation_lines(evaluations: "list[Evaluation]") -> list[str]:
    from rescoring.text.result_tables import better_or_worse, signed, signed_range
    from tuning.significance import SIGNIFICANCE_LEVEL

    rows = []
    for found in evaluations:
        rows.append(
            (found.metric, "{:.2f} (95%: {:.2f} to {:.2f})".format(found.score, *found.interval))
        )
        if found.deviation is not None:
            rows.append(
                (
                    "  runs",
                    " ".join(f"{run:.2f}" for run in found.runs)
                    + f"; deviation {found.deviation:.2f}",
                )
            )
        if compared := found.comparison:
            difference = f"{signed(compared.difference)} (95%: {signed_range(compared.interval)})"
            direction = better_or_worse(compared.difference, found.lower_is_better)
            verdict = "significant" if compared.p < SIGNIFICANCE_LEVEL else "not significant"
            other_tests = (
                f"{compared.bootstrap_p:.4f} by one-sided bootstrap, "
                f"{compared.randomisation_p:.4f} by randomisation"
            )
            rows += [
                ("  baseline", f"{compared.baseline:.2f}"),
                ("  difference", f"{difference}, {direction}"),
                ("  p", f"{compared.p:.3f}, {verdict}"),
                ("  sacrebleu's p", other_tests),
            ]
        if found.oracle is not None:
            rows.append(("  oracle", f"{found.oracle:.2f}"))
        rows.append(("  signature", found.signature))
    return aligned_pairs(
        rows + [("length ratio", f"{found.length_ratio:.3f}") for found in evaluations[:1]]
    )
