"""The report of one tuning, or of one rescoring."""

from pathlib import Path

from rescoring.files import AnyPath, check_output_file
from rescoring.settings import Matching
from rescoring.table import best_rows
from wiki.index import Index
from wikirescore.api.choosing import Rescored
from wikirescore.api.lists import Paths, as_list, with_references
from wikirescore.api.weighing import Tuned
from wikirescore.report.outcomes import Choices, Lists, Outcome, models_of, weights_of
from wikirescore.report.page import write_report
from wikirescore.report.results import Results


def write_html(
    result: Tuned | Rescored,
    path: AnyPath,
    *,
    refs: Paths = (),
    matching: Matching | None = None,
    wiki: AnyPath | None = None,
) -> Results:
    """Write the report of what `tune` or `rescore` returned. Only the latter needs `refs`."""
    weights, table = result.weights, result.table
    references: list[AnyPath] = as_list(refs)
    check_output_file(path, [table.path, *references, *weights.model_paths])
    without: dict[str, Choices] = {}
    if isinstance(result, Tuned):
        lists = Lists([table], result.job.references, result.job.tuning.metric)
        without = {name: [result.without(name).choices.tolist()] for name in weights.scorers}
        rows, method = result.choices, "Each sentence is chosen by weights tuned without it."
        if result.figures.cross_validated is None:
            method = "The weights were tuned on these sentences, so new text will gain less."
    else:
        judged = (
            with_references(table, references, matching or weights.matching, True)[1]
            if references
            else None
        )
        lists, rows = Lists([table], judged), result.winners
        method = "A dropped scorer's weights are set to 0, and the others are not tuned again."
        for name in weights.scorers:
            others = {k: v for k, v in weights.values.items() if k.partition(".")[0] != name}
            without[name] = [best_rows(table.weighted_sums(others), table.offsets).tolist()]
    outcome = Outcome(
        "rescored", [[rows.tolist()]], weights_of(weights, table), without, models_of(weights)
    )
    index = None if wiki is None else Index(wiki)
    return write_report(path, Path(table.path).name, lists, [outcome], method, index)
