"""The report of one tuning, or of one rescoring."""

from pathlib import Path

from rescoring.arrays import Ints
from rescoring.nbest.column import Column
from rescoring.nbest.table import Table, best_rows
from rescoring.settings import Matching
from rescoring.storage.files import AnyPath
from rescoring.storage.outputs import REPORT, check_output_file, write_file
from rescoring.weights.weights import Weights
from wiki.index import Index
from wikirescore.api.rescored import Rescored
from wikirescore.api.tune import Tuned
from wikirescore.inputs.arguments import is_given
from wikirescore.inputs.lists import checked
from wikirescore.inputs.texts import Texts
from wikirescore.report.outcomes import (
    Choices,
    Outcome,
    Reasons,
    ScoredLists,
    models_of,
    reasons_for,
    weights_of,
)
from wikirescore.report.page import render_report
from wikirescore.report.results import Results

CROSS_VALIDATED_NOTE = "Each sentence is chosen by weights tuned without it."
NOT_HELD_OUT_NOTE = "The weights were tuned on these sentences, so new text will gain less."
ABLATION_NOTE = "A dropped scorer's weights are set to 0, and the others are not tuned again."


def write_html(
    result: Tuned | Rescored,
    path: AnyPath,
    *,
    refs: Texts = (),
    matching: Matching | None = None,
    wiki: AnyPath | None = None,
    overwrite: bool = False,
) -> Results:
    """Write an HTML report of a tuning or a rescoring.

    The page shows the weights and the changed sentences. With references, it also shows the score
    against the decoder's, the oracle by list depth, and what dropping each scorer costs.

    Args:
        result: What `tune` or `rescore` returned.
        path: The file to write.
        refs: Reference files for a rescoring, in place of any that it carries. A tuning always
            uses its own.
        matching: How hypotheses are compared with `refs`. The default is what the weights store.
        wiki: An index folder, for the sentences' category labels and nearest articles.
        overwrite: Whether to replace a file that is not a report as wikirescore wrote it.

    Returns:
        The report's figures.

    Raises:
        InputError: If the path may not be replaced, or the references do not fit the list.
    """
    weights = result.weights
    table = result.table
    references = result.job.references if isinstance(result, Tuned) else result.references
    if is_given(refs) and not isinstance(result, Tuned):
        table, references = checked(table, refs, matching or weights.matching)
    inputs = [*table.input_paths, *weights.input_paths]
    check_output_file(path, REPORT, inputs, overwrite)

    ablations: dict[str, Choices] = {}
    if isinstance(result, Tuned):
        lists = ScoredLists([table], references, result.job.tuning.metric)
        rows = result.choices
        reasons: Reasons = {}
        for sentences, values in result.choosers:
            reasons |= reasons_for(table, rows, values, sentences)
        is_held_out = result.figures.cross_validated is not None
        method = CROSS_VALIDATED_NOTE if is_held_out else NOT_HELD_OUT_NOTE
        for scorer in weights.scorers:
            ablations[scorer] = [result.without(scorer).choices.tolist()]
    else:
        lists = ScoredLists([table], references, weights.metric)
        rows = result.winners
        reasons = reasons_for(table, rows, weights.values)
        method = ABLATION_NOTE if weights.scorers else ""
        for scorer in weights.scorers:
            ablations[scorer] = [_winners_without(scorer, table, weights).tolist()]

    outcome = Outcome(
        name="rescored",
        runs=[[rows.tolist()]],
        weights=weights_of(weights, table),
        without=ablations,
        models=models_of(weights),
        reasons=[reasons],
    )
    index = None if wiki is None else Index(wiki)
    results, page = render_report(Path(table.path).name, lists, [outcome], method, index)
    write_file(path, REPORT, [page])
    return results


def _winners_without(scorer: str, table: Table, weights: Weights) -> Ints:
    """Return each sentence's best row when one scorer's weights are 0."""
    remaining = {
        name: value for name, value in weights.values.items() if Column.named(name).scorer != scorer
    }
    return best_rows(table.weighted_sums(remaining), table.offsets)
