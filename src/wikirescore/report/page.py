"""Writing the report: one HTML file that loads nothing else."""

import base64
import hashlib
from importlib.resources import files

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from rescoring.text.result_tables import render_tables
from wiki.index import Index
from wikirescore.report.changes import find_changes
from wikirescore.report.charts import Axis, oracle_chart, training_charts
from wikirescore.report.outcomes import Outcome, ScoredLists
from wikirescore.report.results import Results, measure


def render_report(
    title: str,
    lists: ScoredLists,
    outcomes: list[Outcome],
    method: str,
    index: Index | None,
) -> tuple[Results, bytes]:
    """The figures, and the page."""
    results = measure(lists, outcomes, method)
    script = files(__package__).joinpath("report.js").read_text("utf-8")
    gains = {s.name: s.evaluation.comparison for s in results.systems if s.evaluation}
    ends = (end for comparison in gains.values() if comparison for end in comparison.interval)
    charts = training_charts(model for outcome in outcomes for model in outcome.models.values())
    sheets = list(results.result_tables())
    templates = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("report.html").render(
        title=title,
        results=results,
        gains=gains,
        gain_axis=Axis.over([0, *ends]),
        oracle=results.oracle and oracle_chart(lists.metric.name, results.oracle),
        charts=charts,
        changes=msgspec.to_builtins(find_changes(lists, outcomes, index)),
        exports={
            "Markdown": render_tables(sheets, "markdown"),
            "LaTeX": render_tables(sheets, "latex"),
        },
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return results, page.encode(errors="backslashreplace")
