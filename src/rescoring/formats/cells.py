"""From a column's cells to texts, numbers or groups. A bad cell raises RowError.

An Arrow column of the plain type is converted whole. Any other goes through Python's values.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from rescoring.arrays import Floats, Ints, offsets_from_lengths
from rescoring.formats.feature_kernels import FeatureGroups, tally_labels
from rescoring.formats.features import (
    FeatureBlock,
    LabelStats,
    RowError,
    column_names,
    join_features,
)
from rescoring.kernels.spans import as_array, to_float
from rescoring.nbest.extras import Cells, Repeated, cell_values
from rescoring.nbest.features import Features
from rescoring.nbest.table import SentenceId
from rescoring.text.tokens import Numbering

SEQUENCE_TYPES = (list, tuple, np.ndarray)
NUMBER_TYPES = {int, float, np.float64, np.float32, np.int64}
PLAIN_LIST = re.compile(r"(large_)?list<\w+: (string|large_string|double|float|int64)>")
MAX_FIELDS = 2_000


def first_value(cells: Cells) -> Any:
    """Return the first cell that is not missing, or None."""
    if isinstance(cells, Repeated):
        return first_value(cells.cells)
    values = cells if isinstance(cells, list) else cells.drop_null()[:1].to_pylist()
    return next((value for value in values if value is not None), None)


def holds_lists(cells: Cells) -> bool:
    """Whether each cell has several values, as a sentence has several candidates."""
    return isinstance(first_value(cells), SEQUENCE_TYPES)


def is_plain_arrow_list(cells: Cells) -> bool:
    """Whether the cells are an Arrow column of lists of texts or numbers, with no list missing."""
    return bool(PLAIN_LIST.fullmatch(_arrow_type(cells) or ""))


def columns_of(objects: Sequence[Any]) -> dict[str, Cells]:
    """Return the values of each key that any of the objects has, with None where one lacks it."""
    if not set(map(type, objects)) <= {dict}:
        for row, value in enumerate(objects):
            if not isinstance(value, Mapping):
                raise RowError(row, f"{_shown(value)} is not an object, as the others are")
    keys = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) > MAX_FIELDS:
        raise RowError(0, f"the objects have over {MAX_FIELDS:,} different keys")
    return {str(key): [value.get(key) for value in objects] for key in keys}


def text_spans(cells: Cells, name: str) -> tuple[bytes, Ints]:
    """Return the texts of the field `name` as UTF-8 bytes, and their spans as (2, cells)."""
    if _arrow_type(cells) in ("string", "large_string", "string_view"):
        array = cells.cast("large_string").combine_chunks()
        _, offset_buffer, data_buffer = array.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[array.offset :][: len(array) + 1]
        return data_buffer.to_pybytes(), np.array([offsets[:-1], offsets[1:]])
    texts = cell_values(cells)
    with suppress(TypeError):
        data = b"\0".join(_encoded(texts))
        ends = np.append(np.flatnonzero(as_array(data) == 0), len(data))[: len(texts) + 1]
        if len(ends) == len(texts):
            return data, np.array([np.append(0, ends[:-1] + 1), ends])
    for row, text in enumerate(texts):
        if not isinstance(text, str) or "\0" in text:
            raise RowError(row, f"the {name} is {_shown(text)}, which is not text")
    return b"", np.empty((2, 0), np.int64)


def _encoded(texts: list[str]) -> list[bytes]:
    try:
        return list(map(str.encode, texts))
    except UnicodeEncodeError:  # half of a surrogate pair, as JSON can spell
        return [str.encode(text, errors="replace") for text in texts]


def numbers(cells: Cells, name: str, decimal_mark: str = ".") -> Floats:
    """Return the finite numbers of the field `name`, whose cells may be numbers or text."""
    values = _convert_whole(cells)
    if values is None or not np.isfinite(values).all():
        python_values = cell_values(cells)
        values = np.array([to_number(value, decimal_mark) for value in python_values])
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            shown = _shown(python_values[row])
            raise RowError(row, f"the {name} is {shown}, which is not a finite number")
    return values


def to_number(value: Any, decimal_mark: str = ".") -> float:
    """Return the number that a cell holds or spells, or else NaN."""
    if isinstance(value, str):
        return to_float(value.strip().replace(decimal_mark, ".").replace("\N{MINUS SIGN}", "-"))
    if isinstance(value, (bool, bytes, *SEQUENCE_TYPES)):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return math.nan


def _convert_whole(cells: Cells) -> Floats | None:
    with suppress(ValueError, OverflowError, NotImplementedError):  # Arrow's errors are these too
        if isinstance(cells, list) and set(map(type, cells)) <= NUMBER_TYPES:
            return np.array(cells, np.float64)
        if _arrow_type(cells) not in (None, "bool"):
            return cells.cast("float64").to_numpy()
    return None


def number_columns(cells: Cells, name: str, decimal_mark: str = ".") -> dict[str, Floats]:
    """Return a field as features: one, or `name[0]` and so on if its cells are lists."""
    label = feature_label(name)
    if not holds_lists(cells):
        return {label: numbers(cells, name, decimal_mark)}
    rows = cell_values(cells)
    width = len(first_value(cells))
    for row, values in enumerate(rows):
        if not isinstance(values, SEQUENCE_TYPES) or len(values) != width:
            raise RowError(row, f"the {name} lacks the {width} values that the first has")
    columns = (numbers(list(column), name) for column in zip(*rows, strict=True))
    return dict(zip(column_names(label, width), columns, strict=True))


def feature_label(name: str) -> str:
    """Return a field's name as a feature's, which has no space, = or |."""
    return re.sub(r"[\s=|]+", "-", name.strip()) or "-"


def named_features(cells: Cells) -> Features:
    """Return the features in cells like {"LM": -9, "TM": [-1, -2]}, by the rules of Moses's."""
    objects = [cell or {} for cell in cell_values(cells)]
    for row, cell in enumerate(objects):
        if not isinstance(cell, dict):
            raise RowError(row, f"the features are {_shown(cell)}, and not named numbers")
    if not isinstance(cells, list):  # Arrow gives every row every name
        objects = [{k: v for k, v in cell.items() if v is not None} for cell in objects]
    offsets = offsets_from_lengths(list(map(len, objects)))
    labels = Numbering()
    label_ids = labels.ids(chain.from_iterable(objects))
    values = list(chain.from_iterable(map(dict.values, objects)))
    sizes = np.ones(len(values), np.int32)
    if list in set(map(type, values)):
        lists = [value if isinstance(value, list) and value else [value] for value in values]
        sizes[:] = list(map(len, lists))
        values = list(chain.from_iterable(lists))
    try:
        groups = FeatureGroups(offsets, label_ids, sizes, numbers(values, "feature value"))
    except RowError as error:
        raise error.in_groups(offsets_from_lengths(sizes)[offsets]) from None
    tallies = tally_labels(groups, len(labels)).tolist()
    stats = {
        feature_label(str(name)): LabelStats(row_count, low, high, "_" in str(name))
        for name, (row_count, low, high) in zip(labels, tallies, strict=True)
    }
    if len(stats) < len(labels):
        raise RowError(0, "two features' names differ only in spaces or marks")
    return join_features([FeatureBlock(stats, groups)])


def distinct_values(cells: Cells, name: str) -> tuple[Ints, list[SentenceId | None]]:
    """Return each cell's index among the distinct texts or whole numbers, and those in order."""
    if _arrow_type(cells) in ("string", "large_string", "int64", "int32"):
        encoded = cells.combine_chunks().dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    values = cell_values(cells)
    if not set(map(type, values)) <= {str, int, type(None)}:
        values = [_as_key(value, row, name) for row, value in enumerate(values)]
    numbering = Numbering()
    return numbering.ids(values), list(numbering)


def _as_key(value: Any, row: int, name: str) -> SentenceId | None:
    if value is None or isinstance(value, str):
        return value
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole:
        raise RowError(row, f"the {name} is {_shown(value)}, and not text or a whole number")
    return int(value)


def _arrow_type(cells: Cells) -> str | None:
    """Return the type's name, if the cells are an Arrow column in which none is missing."""
    return None if isinstance(cells, list | Repeated) or cells.null_count else str(cells.type)


def _shown(value: Any) -> str:
    return "missing" if value is None else repr(value)[:40]
