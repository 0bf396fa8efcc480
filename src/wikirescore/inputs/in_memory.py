"""Candidates that a program holds: Python lists, data frames and Arrow tables."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rescoring.errors import InputError
from rescoring.formats.cells import SEQUENCE_TYPES
from rescoring.formats.dialects import settle_reading
from rescoring.formats.sheet import Sheet
from rescoring.nbest.table import Table
from rescoring.settings import Reading
from wikirescore.inputs.texts import Lines, are_paths, joined_by_id, keyed_ids

CANDIDATES = "the candidates"


def is_in_memory(nbest: Any) -> bool:
    """Whether this is the candidates themselves, and not the path of one list or several."""
    if isinstance(nbest, str | os.PathLike):
        return False
    if not isinstance(nbest, Sequence) or not nbest:
        return True
    if not isinstance(nbest[0], str | os.PathLike):
        return True
    if not are_paths(nbest) and any(" " in str(item) for item in nbest):
        raise InputError(
            "a list of texts is one sentence's candidates; put it in a list of sentences, as in "
            "[candidates]"
        )
    return False


def table_from_memory(nbest: Any, scores: Any, given: Reading, fallback: Reading) -> Table:
    """Return the table of a frame, a mapping of columns, or a list with an item for each row.

    `scores` has an item for each row too, or is None.
    """
    sheet = _as_sheet(nbest)
    if scores is not None:
        sheet = sheet.with_column("score", as_python_list(scores, "the scores"))
    return settle_reading(sheet.candidates(given, fallback).to_table(), given, fallback)


def table_of_lines(text: Lines, given: Reading) -> Table:
    """Return a table with each non-blank line of a text as a sentence's only hypothesis."""
    numbers = np.flatnonzero(list(map(bool, text.lines))) + 1
    if not len(numbers):
        raise InputError(f"{text.origin}: empty; give one sentence per line")
    lines = list(filter(None, text.lines))
    if 2 * sum(line.startswith('{"') or " ||| " in line for line in lines) > len(lines):
        raise InputError(f"{text.origin}: seems to be an n-best list; give one sentence per line")
    if ids := keyed_ids(lines):
        lines = joined_by_id(text, ids, text.origin).lines
    sheet = Sheet(str(text.origin), {"text": lines}, numbers)
    return settle_reading(
        sheet.candidates(Reading(per_sentence=1), given).to_table(), given, Reading()
    )


def as_python_list(items: Any, name: str) -> list[Any]:
    """Return the items of a list, an array, a tensor or a series. An error calls them `name`."""
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(items, method):
            items = getattr(items, method)()
            break
    if isinstance(items, str | bytes | Mapping) or not hasattr(items, "__iter__"):
        raise InputError(f"{name} must be a list, not {type(items).__name__}")
    return [item.tolist() if hasattr(item, "tolist") else item for item in items]


def _as_sheet(nbest: Any) -> Sheet:
    if hasattr(nbest, "columns") and hasattr(nbest, "__arrow_c_stream__"):
        return _sheet_of_frame(nbest)
    if not isinstance(nbest, Mapping):
        rows = as_python_list(nbest, CANDIDATES)
        return Sheet.of_objects(CANDIDATES, rows, np.arange(len(rows)) + 1)
    if not all(isinstance(column, SEQUENCE_TYPES) for column in nbest.values()):
        raise InputError("an object is one sentence's; put it in a list of sentences")
    lengths = set(map(len, nbest.values()))
    if len(lengths) != 1:
        raise InputError(f"{CANDIDATES}: a mapping must hold columns of one length")
    columns = {str(name): as_python_list(column, CANDIDATES) for name, column in nbest.items()}
    return Sheet(CANDIDATES, columns, np.arange(lengths.pop()) + 1)


def _sheet_of_frame(frame: Any) -> Sheet:
    import pyarrow as pa

    try:
        return Sheet.of_arrow(CANDIDATES, pa.table(frame))
    except (ValueError, TypeError, OverflowError) as error:
        reason = "; ".join(map(str, error.args))[:200]
        raise InputError(f"{CANDIDATES}: {reason}; give each column one type") from None
