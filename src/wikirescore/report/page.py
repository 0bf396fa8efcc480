"""Rendering the report: one HTML file that loads nothing else."""

import base64
import hashlib
from importlib.resources import files

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from rescoring.text.result_tables import latex_document, render_tables
from wiki.index import Index
from wikirescore.report.changes import make_card_data
from wikirescore.report.charts import Axis, oracle_chart, training_charts
from wikirescore.report.outcomes import Outcome, ScoredLists
from wikirescore.report.results import Results, compute_results


def render_report(
    title: str,
    lists: ScoredLists,
    outcomes: list[Outcome],
    method: str,
    index: Index | None,
) -> tuple[Results, bytes]:
    """Evaluate the systems, and render the page.

    Args:
        title: The page's heading.
        lists: The n-best lists, and any references.
        outcomes: What each system chose from them.
        method: Text that tells the reader how the choices were obtained.
        index: The index for category labels and nearest articles, or None.

    Returns:
        The report's figures, and the page as UTF-8.
    """
    results = compute_results(lists, outcomes, method)
    comparisons = {}
    interval_ends: list[float] = []
    for system in results.systems:
        if system.evaluation and system.evaluation.comparison:
            comparisons[system.name] = system.evaluation.comparison
            interval_ends += system.evaluation.comparison.interval
    model_paths = [path for outcome in outcomes for path in outcome.models.values()]
    result_tables = list(results.result_tables())
    script = files(__package__).joinpath("report.js").read_text("utf-8")

    templates = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("report.html").render(
        title=title,
        results=results,
        comparisons=comparisons,
        difference_axis=Axis.covering([0, *interval_ends]),
        oracle_chart=oracle_chart(lists.metric.name, results.oracle) if results.oracle else None,
        training_charts=training_charts(model_paths),
        card_data=msgspec.to_builtins(make_card_data(lists, outcomes, index)),
        exports={
            "Markdown": render_tables(result_tables, "markdown"),
            "LaTeX": latex_document(result_tables),
        },
        script=script,
        # The page's content security policy lets only the script with this hash run.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return results, page.encode(errors="backslashreplace")
