"""Grouping a sheet's rows into sentences, each with its id, source and references."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from rescoring.arrays import Ints
from rescoring.formats.cells import SEQUENCE_TYPES, distinct_values, holds_lists
from rescoring.formats.features import RowError
from rescoring.formats.rows import MAX_SENTENCE_ID
from rescoring.nbest.extras import Cells, cell_values
from rescoring.nbest.table import SentenceId
from rescoring.text.tokens import Numbering

WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})(\.0)?")
MAX_IDS_PER_SENTENCE = 10  # numbers that lie further apart are names, as a database's are
MIN_DISTINCT_SOURCES = 0.8  # for each run of rows with one source


@dataclass(frozen=True)
class Sentences:
    """The sentence of each row, counted from 0, and their `count`. The rest is as in `Table`."""

    of_rows: Ints
    count: int
    ids: list[SentenceId] | None = None
    sources: list[str] | None = None
    references: tuple[list[str], ...] = ()


def group_rows(
    fields: Mapping[str, Sequence[Cells]],
    per_sentence: int | None,
    first_id: int | None,
    is_all_text: bool,
) -> Sentences | None:
    """Group rows by their ids, or else by their number, or else by their source.

    Args:
        fields: The columns of each role.
        per_sentence: How many rows a sentence has, if that is known.
        first_id: The user's first id, which says that ids count the sentences.
        is_all_text: Whether the cells are a spreadsheet's, where numbers are text and a blank
            cell repeats the one above.

    Returns:
        The sentences, or None if nothing groups the rows. It raises RowError.
    """
    row_count = len(fields["text"][0])
    ids = None
    if "id" in fields:
        of_rows, ids = _row_ids(fields["id"][0], is_all_text, is_row_per_sentence=per_sentence == 1)
        is_self_contained = "source" in fields or "reference" in fields
        if per_sentence != 1 and len(ids) == row_count and _mostly_repeats(fields.get("source")):
            raise RowError(0, "each row has its own id, but sources repeat; give --fields id=none")
        if all(isinstance(name, int) for name in ids):
            of_rows, ids = _order_numbers(of_rows, ids, first_id, is_self_contained)
    elif per_sentence:
        if row_count % per_sentence:
            raise RowError(row_count - 1, f"{row_count} rows do not make groups of {per_sentence}")
        of_rows = np.arange(row_count) // per_sentence
        ids = list(range(first_id or 0, (first_id or 0) + row_count // per_sentence))
    elif "source" in fields:
        codes, _ = _row_ids(fields["source"][0], is_all_text, is_row_per_sentence=False)
        of_rows = np.append(0, np.cumsum(codes[1:] != codes[:-1]))
        # A text may have a sentence twice. If many come back, the rows are not in sentence order.
        if codes.max() + 1 < MIN_DISTINCT_SOURCES * (of_rows[-1] + 1):
            of_rows = codes
    else:
        return None

    count = int(of_rows.max()) + 1
    sources = None
    if "source" in fields:
        sources = _sentence_texts(fields["source"][0], "source", of_rows, count)
    references = [
        _sentence_texts(column, "reference", of_rows, count)
        for field in fields.get("reference", ())
        for column in _split_lists(field)
    ]
    sources = sources if any(sources or ()) else None
    return Sentences(of_rows, count, ids, sources, tuple(filter(any, references)))


def _mostly_repeats(columns: Sequence[Cells] | None) -> bool:
    if not columns:
        return False
    codes, values = distinct_values(columns[0], "source")
    return 2 * len(values) <= len(codes)


def _row_ids(column: Cells, is_all_text: bool, is_row_per_sentence: bool) -> tuple[Ints, list[Any]]:
    """Return each row's index among the distinct ids, and those in order of first use."""
    values: list[Any]
    codes, values = distinct_values(column, "id")
    if is_all_text:
        values = [str(value).strip() or None for value in values]
        if all(value is None or WHOLE_NUMBER.fullmatch(value) for value in values):
            values = [value and int(value.removesuffix(".0")) for value in values]
    numbering: Any = Numbering()
    new_codes = [-1 if value is None else numbering[value] for value in values]
    codes = np.array(new_codes)[codes]
    is_blank = codes < 0
    if is_blank.any():
        is_from_objects = isinstance(column, list) and not is_all_text
        if is_blank[0] or is_row_per_sentence or is_from_objects:
            raise RowError(int(is_blank.argmax()), "no id, though other rows have one")
        codes = codes[np.maximum.accumulate(np.where(is_blank, 0, np.arange(len(codes))))]
    return codes, list(numbering)


def _order_numbers(
    codes: Ints, ids: list[Any], first_id: int | None, is_self_contained: bool
) -> tuple[Ints, list[Any] | None]:
    """Numbers from 0 or 1 count the sentences, as Moses's do, so a gap is a missing sentence."""
    counts_sentences = 0 <= min(ids) <= 1 and max(ids) <= MAX_IDS_PER_SENTENCE * len(ids)
    if not counts_sentences and first_id is None:
        return codes, ids
    if is_self_contained:
        in_order = sorted(ids)
        places = {number: place for place, number in enumerate(in_order)}
        return np.array([places[number] for number in ids])[codes], in_order
    first_id = first_id or 0
    for code, number in enumerate(ids):
        if not first_id <= number <= first_id + MAX_SENTENCE_ID:
            allowed = f"from {first_id:,} to {first_id + MAX_SENTENCE_ID:,}"
            raise RowError(int((codes == code).argmax()), f"the sentence id must be {allowed}")
    return np.array([number - first_id for number in ids])[codes], None


def _split_lists(column: Cells) -> list[Cells]:
    """Return a column for each of several references. A sentence with fewer has None."""
    if not holds_lists(column):
        return [column]
    lists = [cell if isinstance(cell, SEQUENCE_TYPES) else [cell] for cell in cell_values(column)]
    return list(map(list, zip_longest(*lists)))


def _sentence_texts(column: Cells, role: str, of_rows: Ints, count: int) -> list[str]:
    """Return each sentence's text, which any of its rows may give, and all must agree on."""
    codes, values = distinct_values(column, role)
    texts = Numbering({"": 0})
    new_codes = texts.ids("" if value is None else " ".join(str(value).split()) for value in values)
    codes = new_codes[codes]
    rows = np.flatnonzero(codes)[::-1]  # so that a sentence's first row is written last
    sentence_codes = np.zeros(count, np.int64)
    sentence_codes[of_rows[rows]] = codes[rows]
    differing = rows[sentence_codes[of_rows[rows]] != codes[rows]]
    if len(differing):
        raise RowError(int(differing[-1]), f"another {role} than an earlier row of its sentence")
    distinct = [text.encode(errors="replace").decode() for text in texts]
    return [distinct[code] for code in sentence_codes.tolist()]
