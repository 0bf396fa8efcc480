"""Translations, their references and any baseline, lined up and checked for evaluation."""

from collections.abc import Sequence
from typing import NamedTuple

from rescoring.checks.lists import list_problems
from rescoring.checks.problems import enforce
from rescoring.checks.references import reference_problems
from rescoring.errors import InputError
from rescoring.metrics.references import References, aligned_lines
from rescoring.nbest.table import SentenceId, Table
from rescoring.settings import Matching
from rescoring.text.conventions import Conventions
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens
from wikirescore.inputs.arguments import is_given
from wikirescore.inputs.lists import Nbest, own_references, read_nbest, settle_first_id
from wikirescore.inputs.systems import common_length
from wikirescore.inputs.texts import Lines, Texts, joined_by_id, load_text, load_texts, shared_ids


class Compared(NamedTuple):
    """The words of the `outputs` and of none or one `baselines`, with any list's `table`."""

    outputs: list[Tokens]
    baselines: list[Tokens]
    references: References
    table: Table | None


def compare_inputs(
    outputs: list[Lines],
    refs: Texts,
    baseline: Texts | None,
    nbest: Nbest | None,
    matching: Matching,
) -> Compared:
    """Line the texts up, by their utterance ids if they have any, and refuse those that do not fit.

    Without a `baseline`, the first choices of any `nbest` are the baseline.
    """
    origin, first_lines = outputs[0]
    if not first_lines:
        raise InputError(f"{origin}: empty; give one translation per line")
    table = None if nbest is None else read_nbest(nbest)
    if is_given(refs):
        reference_texts = load_texts(refs, "the references", len(first_lines))
    else:
        reference_texts = own_references(table) if table else []
    if not reference_texts:
        raise InputError("no references; name at least one file with --ref")
    given = [*outputs] if baseline is None else [*outputs, load_text(baseline, "the baseline")]

    ids: Sequence[SentenceId] | None = table and table.ids or None
    ids = ids or shared_ids(first_lines, reference_texts[0].lines)
    owner = table.path if table and table.ids else origin
    given = [joined_by_id(text, ids, owner) for text in given]
    reference_texts = [joined_by_id(text, ids, owner) for text in reference_texts]
    count = common_length(given[: len(outputs)] + reference_texts)
    texts = [
        merge_subwords(Tokens.from_lines(aligned_lines(text.lines, text.origin, count, origin)))
        for text in given
    ]
    origins = [text.origin for text in given]
    if table is not None:
        table = settle_first_id(table, reference_texts[0].lines)
        aligned_lines(given[0].lines[:count], origin, table.sentence_count, table.path)
        aligned_lines([""] * table.sentence_count, table.path, count, origin)
        enforce(list_problems(table, needs_order=baseline is None))
        texts.insert(len(outputs), table.tokens_of(table.first_choices()))
        origins.insert(len(outputs), table.path)

    conventions = [Conventions.of(text) for text in texts]
    tokenised = None if table is None else table.reading.tokenised
    references = References.of(reference_texts, conventions, count, origin, matching, tokenised)
    for text, text_origin in zip(texts, origins, strict=True):
        enforce(reference_problems(text, text_origin, references, matching.trusted))
    return Compared(texts[: len(outputs)], texts[len(outputs) :][-1:], references, table)
