"""Columns from a user's files of scores."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from rescoring.arrays import Floats, group_ids
from rescoring.errors import InputError
from rescoring.formats.keyed import KeyedLines
from rescoring.formats.systems import distinctive_parts
from rescoring.kernels.spans import to_float
from rescoring.nbest.column import Column
from rescoring.nbest.table import Table
from rescoring.scorers.protocol import output_column
from rescoring.settings import Reading
from rescoring.storage.files import AnyPath, read_lines


def read_columns(path: AnyPath, table: Table, prefix: str) -> dict[str, Floats]:
    """Read a file of scores for an n-best list.

    Args:
        path: The file. It has a line of numbers for each hypothesis, in the order of the list's
            file, perhaps under a header of names. Without one, the outputs are named 1, 2, ...
            For a list with utterance ids it may have Kaldi's keys, in any order.
        table: The n-best list.
        prefix: The scorer part of the columns' names, such as File0.

    Returns:
        The scores in the order of the table's rows, by column name.
    """
    texts = read_lines(path)
    lines = [(number, line.split()) for number, line in enumerate(texts, 1) if line]
    first_cells = lines[0][1] if lines else []
    if first_cells and first_cells[0].rpartition("-")[0] in (table.ids or ()):
        return {output_column(prefix, "1"): _read_keyed(path, "\n".join(texts).encode(), table)}
    has_extra_line = len(lines) == len(table) + 1
    if has_extra_line and all(np.isnan(to_float(cell)) for cell in first_cells):
        outputs = [re.sub(r"[\W_]+", "-", cell).strip("-") for cell in first_cells]
        del lines[0]
    else:
        outputs = [str(index + 1) for index in range(len(first_cells))]
    if len(lines) != len(table) or len(set(outputs)) < len(outputs):
        raise InputError(
            f"{path}: {len(lines)} lines, but {table.path} has {len(table)} hypotheses; give one "
            "line for each, under distinct names or none"
        )

    scores = np.empty((len(table), len(outputs)))
    rows_in_file_order = np.argsort(table.hypotheses.lines[0])
    for row, (line_number, cells) in zip(rows_in_file_order, lines, strict=True):
        numbers = [to_float(cell) for cell in cells]
        if len(numbers) != len(outputs) or not np.isfinite(numbers).all():
            problem = f"expected {len(outputs)} finite number(s) like 1.5, between spaces or tabs"
            raise InputError.at(path, line_number, problem)
        scores[row] = numbers
    names = [output_column(prefix, output) for output in outputs]
    return dict(zip(names, scores.T, strict=True))


def _read_keyed(path: AnyPath, data: bytes, table: Table) -> Floats:
    """Read lines like `utt7-1 41.7`, as Kaldi writes them."""
    ids = table.sentence_ids()
    places = zip(group_ids(table.offsets).tolist(), table.given_indices().tolist(), strict=True)
    keys = "".join(f"{ids[sentence]}-{index + 1}\n" for sentence, index in places)
    wanted = KeyedLines.parse(table.path, keys.encode())
    return KeyedLines.parse(str(path), data).numbers_for(wanted)


def describe_file(path: AnyPath, columns: Sequence[str]) -> str:
    """Return the description by which a score file with these column names is matched later.

    It is the outputs' names and then the end of the path, as in "comet bleurt: scores/dev.qe".
    """
    header = " ".join(Column.named(column).output for column in columns)
    short_path = "/".join(Path(path).parts[-2:])
    return f"{header}: {short_path}"


def with_columns_like(table: Table, expected: Reading) -> Table:
    """Renumber a table's score files to agree with another list's, whatever order they came in.

    Args:
        table: The n-best list, with its score files' columns.
        expected: How the other list was read, such as the one that weights were tuned on.

    Returns:
        The table with its File0, File1, ... columns renamed. It is unchanged if the two lists
        have different numbers of score files.
    """
    files = table.reading.column_files
    if len(files) != len(expected.column_files) or len(files) < 2:
        return table
    new_numbers = _match_files(files, expected.column_files)
    new_prefixes = {f"File{old}": f"File{new}" for old, new in new_numbers.items()}
    new_names = {}
    for name in table.added:
        column = Column.named(name)
        if column.scorer in new_prefixes:
            new_names[name] = output_column(new_prefixes[column.scorer], column.output)
        else:
            new_names[name] = name
    feature_names = tuple(new_names.get(name, name) for name in table.names)
    new_order = sorted(new_numbers, key=new_numbers.__getitem__)
    reordered_files = tuple(files[number] for number in new_order)
    return replace(
        table,
        features=replace(table.features, names=feature_names),
        added=tuple(new_names.values()),
        reading=msgspec.structs.replace(table.reading, column_files=reordered_files),
    )


def _match_files(files: Sequence[str], expected_files: Sequence[str]) -> dict[int, int]:
    """Map the index of each file's description to that of the expected one it corresponds to.

    Files are matched by their headers, their names, or what tells their paths apart: dev.lm goes
    with test.lm. Those that none of these matches stay in order.
    """
    matches: dict[int, int] = {}
    for make_keys in (_headers, _file_names, _distinctive_parts):
        keys = make_keys(files)
        expected_keys = make_keys(expected_files)
        for index, key in enumerate(keys):
            is_unique = keys.count(key) == 1 and expected_keys.count(key) == 1
            if is_unique and expected_keys.index(key) not in matches.values():
                matches.setdefault(index, expected_keys.index(key))
    unmatched = [index for index in range(len(files)) if index not in matches]
    unclaimed = [index for index in range(len(files)) if index not in matches.values()]
    matches.update(zip(unmatched, unclaimed, strict=True))
    return matches


def _headers(descriptions: Sequence[str]) -> list[str]:
    return [description.partition(": ")[0] for description in descriptions]


def _paths(descriptions: Sequence[str]) -> list[str]:
    return [description.partition(": ")[2] for description in descriptions]


def _file_names(descriptions: Sequence[str]) -> list[str]:
    return [path.rpartition("/")[2] for path in _paths(descriptions)]


def _distinctive_parts(descriptions: Sequence[str]) -> list[str]:
    return distinctive_parts(_paths(descriptions))
