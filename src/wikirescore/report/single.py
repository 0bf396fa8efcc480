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

DROPPING = "A dropped scorer's weights are set to 0, and the others are not tuned again."


def write_html(
    result: Tuned | Rescored,
    path: AnyPath,
    *,
    refs: Paths = (),
    matching: Matching | None = None,
    wiki: AnyPath | None = None,
) -> Results:
    """Write the report of what `tune` or `rescore` returned, and return its figures.

    `refs` and `matching` are for a rescoring that carries no references of its own. `wiki` is an
    index, for the sentences' category labels and nearest articles.
    """
    weights = result.weights
    table = result.table
    reference_paths: list[AnyPath] = as_list(refs)
    check_output_file(path, [table.path, *reference_paths, *weights.model_paths])
    without: dict[str, Choices] = {}
    if isinstance(result, Tuned):
        lists = Lists([table], result.job.references, result.job.tuning.metric)
        without = {name: [result.without(name).choices.tolist()] for name in weights.scorers}
        rows = result.choices
        method = "Each sentence is chosen by weights tuned without it."
        if result.figures.cross_validated is None:
            method = "The weights were tuned on these sentences, so new text will gain less."
    else:
        references = getattr(result, "references", None)
        if references is None and reference_paths:
            # They can show that the list counts from 1, which gives it one sentence less.
            matching = matching or weights.matching
            table, references = with_references(table, reference_paths, matching, True)
        lists = Lists([table], references)
        rows = best_rows(result.scores, table.offsets)
        method = DROPPING if weights.scorers else ""
        for name in weights.scorers:
            others = {k: v for k, v in weights.values.items() if k.partition(".")[0] != name}
            without[name] = [best_rows(table.weighted_sums(others), table.offsets).tolist()]
    outcome = Outcome(
        "rescored", [[rows.tolist()]], weights_of(weights, table), without, models_of(weights)
    )
    index = None if wiki is None else Index(wiki)
    return write_report(path, Path(table.path).name, lists, [outcome], method, index)
