"""Length features, and columns from a user's own function or file."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rescoring.arrays import Floats, group_of, group_sums
from rescoring.errors import InputError
from rescoring.files import AnyPath, read_lines
from rescoring.spans import to_float
from rescoring.table import Table

ScoringFunction = Callable[[Sequence[str]], ArrayLike | Mapping[str, ArrayLike]]


class Length:
    kind, fingerprint = "Length", None

    def score(self, table: Table) -> dict[str, Floats]:
        tokens = table.tokens
        sizes = np.array([len(word) for word in tokens.words], np.int32)
        characters = group_sums(sizes[tokens.ids], tokens.offsets)
        columns = {"words": tokens.lengths.astype(np.float64), "characters": characters}
        if table.sources is not None:
            wanted = np.array([len("".join(source.split())) for source in table.sources])
            # The plain ratio would only repeat the characters; its distance from 1 is new.
            columns["mismatch"] = -abs(
                np.log((characters + 1) / (wanted[group_of(table.offsets)] + 1))
            )
        return columns


@dataclass(frozen=True)
class FunctionScorer:
    """Calls a function with all hypotheses' texts. It returns a score each, or columns by name."""

    function: ScoringFunction
    kind = "Function"
    fingerprint = None

    def score(self, table: Table) -> dict[str, Floats]:
        found = self.function(table.texts(np.arange(len(table))))
        columns = found if isinstance(found, Mapping) else {"score": found}
        return {name: np.asarray(values, np.float64) for name, values in columns.items()}


def read_columns(path: AnyPath, table: Table, prefix: str) -> dict[str, Floats]:
    """A line of numbers per hypothesis, in the list file's order, perhaps under a line of names."""
    rows = [(n, line.split()) for n, line in enumerate(read_lines(path), 1) if line]
    names = [str(number + 1) for number in range(len(rows[0][1]) if rows else 0)]
    if len(rows) == len(table) + 1 and all(np.isnan(to_float(cell)) for cell in rows[0][1]):
        names = [re.sub(r"[\W_]+", "-", cell).strip("-") for cell in rows.pop(0)[1]]
    if len(rows) != len(table) or len(set(names)) < len(names):
        raise InputError(
            f"{path}: {len(rows)} lines, but {table.path} has {len(table)} hypotheses; give one "
            "line for each, under distinct names or none"
        )
    values = np.empty((len(table), len(names)))
    in_file_order = np.argsort(table.hypotheses.line_numbers, kind="stable")
    for row, (line, cells) in zip(in_file_order, rows, strict=True):
        numbers = [to_float(cell) for cell in cells]
        if len(numbers) != len(names) or not np.isfinite(numbers).all():
            raise InputError.at(
                path,
                line,
                f"expected {len(names)} finite number(s) like 1.5, between spaces or tabs",
            )
        values[row] = numbers
    return {f"{prefix}.{name}": column for name, column in zip(names, values.T, strict=True)}
