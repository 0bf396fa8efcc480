"""The report of one tuning, or of one rescoring."""

from pathlib import Path

from rescoring.nbest.column import Column
from rescoring.nbest.table import best_rows
from rescoring.settings import Matching
from rescoring.storage.files import AnyPath
from rescoring.storage.outputs import REPORT, check_output_file, write_file
from wiki.index import Index
from wikirescore.api.rescore import Rescored
from wikirescore.api.tune import Tuned
from wikirescore.inputs.lists import Paths, as_list, checked
from wikirescore.report.outcomes import Choices, Outcome, ScoredLists, models_of, weights_of
from wikirescore.report.page import render_report
from wikirescore.report.results import Results

DROPPING = "A dropped scorer's weights are set to 0, and the others are not tuned again."


def write_html(
    result: Tuned | Rescored,
    path: AnyPath,
    *,
    refs: Paths = (),
    matching: Matching | None = None,
    wiki: AnyPath | None = None,
    overwrite: bool = False,
) -> Results:
    """Write the report of what `tune` or `rescore` returned, and return its figures.

    `refs` and `matching` are for a rescoring, in place of any that it carries. `wiki` is an
    index, for the sentences' category labels and nearest articles. Only with `overwrite` does it
    replace a file that is not a report as wikirescore wrote it.
    """
    weights = result.weights
    table = result.table
    reference_paths: list[AnyPath] = as_list(refs)
    inputs = [*table.input_paths, *reference_paths, *weights.input_paths]
    check_output_file(path, REPORT, inputs, overwrite)
    without: dict[str, Choices] = {}
    if isinstance(result, Tuned):
        lists = ScoredLists([table], result.job.references, result.job.tuning.metric)
        without = {name: [result.without(name).choices.tolist()] for name in weights.scorers}
        rows = result.choices
        method = "Each sentence is chosen by weights tuned without it."
        if result.figures.cross_validated is None:
            method = "The weights were tuned on these sentences, so new text will gain less."
    else:
        references = result.references
        if reference_paths:
            table, references = checked(table, reference_paths, matching or weights.matching)
        lists = ScoredLists([table], references, weights.metric)
        rows = result.winners
        method = DROPPING if weights.scorers else ""
        for name in weights.scorers:
            others = {k: v for k, v in weights.values.items() if Column.named(k).scorer != name}
            without[name] = [best_rows(table.weighted_sums(others), table.offsets).tolist()]
    outcome = Outcome(
        "rescored", [[rows.tolist()]], weights_of(weights, table), without, models_of(weights)
    )
    index = None if wiki is None else Index(wiki)
    results, page = render_report(Path(table.path).name, lists, [outcome], method, index)
    write_file(path, REPORT, [page])
    return results
