"""The fields of a list that are not read, which are kept for writing it again."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from rescoring.arrays import Ints

# A Python list, an Arrow column, or `Repeated`.
Cells = Any


class Repeated(NamedTuple):
    """A sentence's field for each of its candidates: the `cells` at these `rows`, left uncopied."""

    cells: Cells
    rows: Ints


def cell_values(cells: Cells) -> list[Any]:
    """Return the cells as Python's own values."""
    if isinstance(cells, Repeated):
        return list(map(cell_values(cells.cells).__getitem__, cells.rows.tolist()))
    return cells if isinstance(cells, list) else cells.to_pylist()


def as_field(values: Mapping[str, Any]) -> str:
    """Return JSON without bars, which can be a field of a Moses line. No values give no text."""
    if not values:
        return ""
    return json.dumps(values, ensure_ascii=False, default=str).replace("|", "\\u007c")


class Extras(NamedTuple):
    """Named `columns`, and for each hypothesis, in the order that they came, its row in them."""

    columns: Mapping[str, Cells]
    rows: Ints

    def take(self, positions: Ints) -> "Extras":
        """Return those of the hypotheses at these positions."""
        return Extras(self.columns, self.rows[positions])

    def as_fields(self) -> list[str]:
        """Return each hypothesis's values as a field of a Moses line."""
        fields = []
        for values in zip(*map(cell_values, self.columns.values()), strict=True):
            pairs = zip(self.columns, values, strict=True)
            fields.append(as_field({name: value for name, value in pairs if value is not None}))
        return [fields[row] for row in self.rows.tolist()]
