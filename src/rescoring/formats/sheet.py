"""From named fields to candidates: JSON objects, CSV, Parquet and data frames all come here.

A row is one candidate, or one sentence with a list of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from rescoring.arrays import Floats, Ints, group_ids, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.formats import cells
from rescoring.formats.candidates import Candidates
from rescoring.formats.features import RowError
from rescoring.formats.field_names import (
    NO_FIELD,
    assign_roles,
    check_given_fields,
    listed,
    role_of,
    stem_of,
)
from rescoring.formats.rows import report_lines
from rescoring.formats.sentences import Sentences, group_rows
from rescoring.nbest.extras import Cells, Extras, Repeated, cell_values
from rescoring.runtime.progress import log
from rescoring.settings import Reading

CANDIDATE_ROLES = ("text", "score", "cost", "rank", "features")
ROW_NUMBER_FIELDS = ("", "index", "idx", "Unnamed: 0", "__index_level_0__")

Roles = dict[str, list[str]]


@dataclass(frozen=True)
class Sheet:
    """Named columns of equal length.

    Attributes:
        path: What messages call them.
        columns: Each field's cells.
        line_numbers: The line that messages give for each row.
        decimal_mark: If every cell is text, as in CSV, the mark that numbers may have. Else None.
    """

    path: str
    columns: Mapping[str, Cells]
    line_numbers: Ints
    decimal_mark: str | None = None

    @classmethod
    def of_objects(cls, path: str, objects: Sequence[Any], line_numbers: Ints) -> "Sheet":
        """Return the sheet of objects with named fields, or else of lists of candidates."""
        if objects and isinstance(objects[0], cells.SEQUENCE_TYPES):
            return cls(path, {"candidates": list(objects)}, line_numbers)
        if objects and not isinstance(objects[0], Mapping):
            raise InputError(f"{path}: give a list of candidates, or an object, for each sentence")
        with report_lines(path, lambda row: line_numbers[row]):
            return cls(path, cells.columns_of(objects), line_numbers)

    @classmethod
    def of_arrow(cls, path: str, table: Any) -> "Sheet":
        """Return the sheet of an Arrow table."""
        check_distinct_names(path, table.column_names)
        columns = dict(zip(table.column_names, table.columns, strict=True))
        return cls(path, columns, np.arange(len(table)) + 1)

    def with_column(self, name: str, values: list[Any]) -> "Sheet":
        """Return the sheet with one more field, which has a value for each row."""
        if len(values) != len(self.line_numbers):
            raise InputError(
                f"{self.path}: {len(values)} {name}s for {len(self.line_numbers)} items"
            )
        return replace(self, columns={**self.columns, name: values})

    def candidates(self, given: Reading, fallback: Reading, warns: bool = True) -> Candidates:
        """Read the candidates, by the `given` settings or else those of a similar list.

        Numbers that are not used get a warning, if it `warns`.
        """
        if not len(self.line_numbers):
            raise InputError(f"{self.path}: holds no hypotheses; check it")
        roles = self._roles(given, fallback)
        texts = [self.columns[name] for name in roles["text"]]
        is_nested = len(texts) > 1 or cells.holds_lists(texts[0])
        if not is_nested and len(roles.get("score", ())) > 1:
            raise InputError(
                f"{self.path}: any of {listed(roles['score'])} could be the score; choose with "
                "--fields score=NAME, and name others with features=NAME,NAME"
            )
        per_sentence = 1 if is_nested else given.per_sentence
        with report_lines(self.path, lambda row: self.line_numbers[row]):
            fields = {role: [self.columns[name] for name in names] for role, names in roles.items()}
            is_all_text = self.decimal_mark is not None
            sentences = group_rows(fields, per_sentence, given.first_id, is_all_text)
            if sentences is None:
                raise InputError(
                    f"{self.path}: no field of {listed(self.columns)} says which sentence a row "
                    "belongs to; name one with --fields id=NAME, or give --per-sentence N"
                )
            flat = self
            rows: Ints = np.arange(len(self.line_numbers))
            if is_nested:
                flat, rows = self._with_row_per_candidate(roles)
        check_given_fields(given.fields, [*self.columns, *flat.columns], self.path)
        if is_nested:
            roles = flat._roles_in_lists(given, fallback)
        if warns:
            flat._warn_of_unused_numbers(roles)
        with report_lines(self.path, lambda row: flat.line_numbers[row]):
            return flat._read_rows(roles, replace(sentences, of_rows=sentences.of_rows[rows]))

    def _roles(self, given: Reading, fallback: Reading) -> Roles:
        """Return each role's fields. Of several usual names, only one may plainly be meant."""
        roles = assign_roles(self.columns, given.fields, fallback.fields)
        named = {**fallback.fields, **given.fields}
        for role, names in roles.items():
            if (
                len(set(map(stem_of, names))) == 1
                or role == "reference"
                or "," in named.get(role, "")
            ):
                continue
            meant = [name for name in names if cells.holds_lists(self.columns[name])]
            if not meant and role != "text":  # "text" is as often the source
                meant = [name for name in names if name.lower() == role]
            if len(meant) != 1:
                raise InputError(
                    f"{self.path}: any of {listed(names)} could be the {role}; choose with "
                    f"--fields {role}=NAME"
                )
            roles[role] = meant
        if "text" not in roles:
            lists = [name for name, column in self.columns.items() if cells.holds_lists(column)]
            if "text" not in named or len(lists) != 1:
                check_given_fields(given.fields, self.columns, self.path)
                raise InputError(
                    f"{self.path}: no field of {listed(self.columns)} is named as candidates "
                    "usually are; name it with --fields text=NAME, or add a header line"
                )
            roles["text"] = lists  # the name is that of a field inside it
        return roles

    def _roles_in_lists(self, given: Reading, fallback: Reading) -> Roles:
        """Like `_roles`, for the fields that `_with_row_per_candidate` has named by their roles."""

        def inner_fields(reading: Reading) -> Reading:
            fields = {
                role: names
                for role, names in reading.fields.items()
                if role == "features" or names in self.columns or names == NO_FIELD
            }
            return Reading(fields=fields)

        return self._roles(inner_fields(given), inner_fields(fallback))

    def _with_row_per_candidate(self, roles: Roles) -> tuple["Sheet", Ints]:
        """Return a sheet with the lists spread out, and the row that each of its rows is from."""
        if quickly_spread := self._spread_arrow_lists(roles):
            return quickly_spread
        fields = {name: cell_values(column) for name, column in self.columns.items()}
        for role in ("text", "score", "cost"):
            if role in roles:
                columns = [fields.pop(name) for name in roles[role]]
                fields[role] = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        lists = fields.pop("text")
        sizes = _list_sizes(lists, "candidates")
        offsets = offsets_from_lengths(sizes)
        rows = group_ids(offsets)
        try:
            flat = _candidate_fields(list(chain.from_iterable(lists)))
        except RowError as error:
            raise error.in_groups(offsets) from None

        per_candidate = {"score", "cost", *roles.get("rank", ()), *roles.get("features", ())}
        for name, values in fields.items():
            if name in per_candidate and (name not in ("score", "cost") or name in roles):
                spread = _spread(name, values, sizes)
                if name in flat and flat[name] != spread:
                    raise RowError(0, f"a {name} both in and beside the candidates, which differ")
                flat[name] = spread
            elif name not in flat:
                flat[name] = Repeated(values, rows)
        return Sheet(self.path, flat, self.line_numbers[rows], self.decimal_mark), rows

    def _spread_arrow_lists(self, roles: Roles) -> tuple["Sheet", Ints] | None:
        """The same without Python's values, if there are only sound lists of texts and scores."""
        listed_roles = {role: roles[role] for role in CANDIDATE_ROLES if role in roles}
        if not listed_roles.keys() <= {"text", "score"} or max(map(len, listed_roles.values())) > 1:
            return None
        fields = dict(self.columns)
        lists = {role: fields.pop(name) for role, (name,) in listed_roles.items()}
        if not all(map(cells.is_plain_arrow_list, lists.values())):
            return None
        import pyarrow.compute as pc

        sizes = [pc.list_value_length(column).to_numpy() for column in lists.values()]
        if not np.array_equal(sizes[0], sizes[-1]):
            return None
        rows = np.repeat(np.arange(len(sizes[0])), sizes[0])
        flat: dict[str, Cells] = {name: Repeated(column, rows) for name, column in fields.items()}
        flat |= {role: pc.list_flatten(column) for role, column in lists.items()}
        return Sheet(self.path, flat, self.line_numbers[rows]), rows

    def _read_rows(self, roles: Roles, sentences: Sentences) -> Candidates:
        def numbers(role: str) -> Floats | None:
            if role not in roles:
                return None
            return cells.numbers(self.columns[roles[role][0]], role, self.decimal_mark or ".")

        scores = numbers("score")
        if scores is None and (costs := numbers("cost")) is not None:
            scores = 0.0 - costs
        columns: dict[str, Floats] = {}
        features = None
        for name in roles.get("features", ()):
            column = self.columns[name]
            if isinstance(cells.first_value(column), dict) and features is None:
                features = cells.named_features(column)
            elif cells.first_value(column) is not None:
                columns |= cells.number_columns(column, name, self.decimal_mark or ".")

        used = {name for role in CANDIDATE_ROLES for name in roles.get(role, ())}
        if sentences.ids is None:
            used.update(roles.get("id", ()))
        others = {name: column for name, column in self.columns.items() if name not in used}
        return Candidates(
            self.path,
            *cells.text_spans(self.columns[roles["text"][0]], "candidate"),
            self.line_numbers,
            sentences.of_rows,
            sentences.count,
            scores=scores,
            columns=columns,
            features=features,
            ranks=numbers("rank"),
            ids=sentences.ids,
            sources=sentences.sources,
            references=sentences.references,
            extras=Extras(others, np.arange(len(self.line_numbers))) if others else None,
        )

    def _warn_of_unused_numbers(self, roles: Roles) -> None:
        """They are not taken as features unasked, since one may come from the references."""
        used = {*ROW_NUMBER_FIELDS, *chain.from_iterable(roles.values())}
        unused = []
        for name, column in self.columns.items():
            value = None if name in used or role_of(name) == "id" else cells.first_value(column)
            if isinstance(value, list) and value:
                value = value[0]
            can_be_number = self.decimal_mark or not isinstance(value, str)
            if can_be_number and np.isfinite(cells.to_number(value, self.decimal_mark or ".")):
                unused.append(name)
        if unused:
            log.warning(
                f"{self.path}: the numbers in {listed(unused)} are not used; to use them, give "
                "--fields score=NAME or features=NAME,NAME"
            )


def check_distinct_names(path: str, names: Sequence[str]) -> None:
    """Raise InputError if two columns have one name."""
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{path}: two columns are named {name[:40]!r}; rename one")
        seen.add(name)


def _list_sizes(lists: list[Any], name: str) -> list[int]:
    for row, value in enumerate(lists):
        if not isinstance(value, cells.SEQUENCE_TYPES):
            raise RowError(row, f"no list of {name}, as the others have")
    return list(map(len, lists))


def _candidate_fields(entries: list[Any]) -> dict[str, Cells]:
    """A candidate is a text, a pair of a text and a score, or an object."""
    if all(issubclass(kind, str) for kind in set(map(type, entries))):
        return {"text": entries}
    objects = []
    for entry in entries:
        if isinstance(entry, list | tuple) and len(entry) == 2:
            entry = {"text": entry[0], "score": entry[1]}
        elif isinstance(entry, Mapping) and _is_api_choice(entry):
            message = entry.get("message")
            entry = message.get("content") if isinstance(message, Mapping) else entry.get("text")
        objects.append(entry if isinstance(entry, Mapping) else {"text": entry})
    return cells.columns_of(objects)


def _is_api_choice(entry: Mapping[str, Any]) -> bool:
    """Whether it is one of the choices in a response of OpenAI's API, which has no score."""
    return (
        isinstance(entry.get("message"), Mapping) or {"finish_reason", "logprobs"} <= entry.keys()
    )


def _spread(name: str, values: list[Any], sizes: list[int]) -> list[Any]:
    """Return each candidate's value, from each sentence's list or object of lists."""
    spread: list[Any] = []
    for row, (value, size) in enumerate(zip(values, sizes, strict=True)):
        lists = list(value.values()) if isinstance(value, dict) else [value]
        for part in lists:
            count = len(part) if isinstance(part, cells.SEQUENCE_TYPES) else None
            if count != size and (size or part is not None):
                what = "no list of" if count is None else count
                raise RowError(row, f"{what} {name.rstrip('s')}s for {size} hypotheses")
        if isinstance(value, dict):
            spread += [{key: value[key][index] for key in value} for index in range(size)]
        elif size:
            spread.extend(value)
    return spread
