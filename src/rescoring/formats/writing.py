"""Writing a table as an n-best list again. Fields that were not parsed stay as they were."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

import msgspec
import numpy as np

from rescoring.arrays import Bytes, Floats, Ints, blocks, group_ids, offsets_from_lengths
from rescoring.formats.features import label_of
from rescoring.formats.order import rows_in_file_order
from rescoring.formats.records import Record, moses_lines
from rescoring.kernels.jit import array_helper, kernel
from rescoring.kernels.spans import as_array, decoded
from rescoring.nbest.table import SCORE, Table
from rescoring.runtime.threads import parallel_map
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import json_line
from rescoring.storage.outputs import NBEST, check_output_file, write_file

BLOCK_ROWS = 4096
SEPARATOR = np.frombuffer(b" ||| ", np.uint8)
COMMA, BRACKET = b",]"


def write_nbest(table: Table, path: AnyPath, *, overwrite: bool = False) -> None:
    """Write a table as an n-best list in Moses's layout.

    Each line is the one that was read, with the added columns after its features.

    Args:
        table: The list, as `read_nbest` or `score` returned it.
        path: The file to write. It is compressed if its name says so, as `.gz` does.
        overwrite: Whether to replace a file that is not a list that wikirescore wrote.

    Raises:
        InputError: If the file may not be replaced.
    """
    check_output_file(path, NBEST, table.input_paths, overwrite)
    write_file(path, NBEST, list_lines(table))


def list_lines(
    table: Table, rows: Ints | None = None, totals: Floats | None = None
) -> Iterator[bytes]:
    """Format the rows' original lines, with the added columns after their features.

    Args:
        table: The list.
        rows: The rows to write, in order. By default all are, each sentence's as in the file.
        totals: A new total for every row of the table. By default the decoder's stay.

    Returns:
        Blocks of whole lines.
    """
    if rows is None:
        was_reordered = table.ranks is None and (np.diff(table.hypotheses.lines[0]) < 0).any()
        rows = rows_in_file_order(table) if was_reordered else np.arange(len(table))
    if not table.hypotheses.has_lines:
        table = _with_lines(table)
        totals = table.totals if totals is None else totals
    hypotheses = table.hypotheses
    data = as_array(hypotheses.data)
    labels = [_label_before(name).encode() for name in table.added]
    label_bytes = as_array(b"".join(labels))
    label_offsets = offsets_from_lengths([len(label) for label in labels])
    columns = [table.names.index(name) for name in table.added]

    def format_block(block: slice) -> bytes:
        block_rows = rows[block]
        values = table.features.matrix[block_rows[:, None], np.array(columns, int)]
        if totals is not None:
            values = np.column_stack([values, totals[block_rows]])
        # The shortest digits that read back the same, several times as fast as repr gives them.
        numbers = as_array(msgspec.json.encode(values.ravel().tolist()))
        spans = np.vstack(
            [
                hypotheses.lines[:, block_rows],
                hypotheses.features[1, block_rows],
                hypotheses.total[:, block_rows],
            ]
        ).astype(np.int64)
        room_per_line = len(label_bytes) + len(SEPARATOR) + 1
        room = (spans[1] - spans[0] + room_per_line).sum() + len(numbers)
        out = np.empty(room, np.uint8)
        size = _splice(data, spans, label_bytes, label_offsets, numbers, totals is not None, out)
        return out[:size].tobytes()

    return parallel_map(format_block, blocks(len(rows), BLOCK_ROWS))


def json_lines(table: Table) -> Iterator[bytes]:
    """Yield a line of JSON for each sentence, from which the same table can be read."""
    rows = rows_in_file_order(table)
    for sentence, name in enumerate(table.sentence_ids()):
        own_rows = rows[table.offsets[sentence] : table.offsets[sentence + 1]]
        line: dict[str, object] = {"id": name, "candidates": table.texts(own_rows)}
        if table.totals is not None:
            line["scores"] = table.totals[own_rows].tolist()
        features = table.features.of_rows(own_rows)
        for values in features:
            values.pop(SCORE, None)
        line["features"] = features
        if table.sources:
            line["source"] = table.sources[sentence]
        if table.references:
            line["references"] = [lines[sentence] for lines in table.references]
        yield json_line(line)


def _label_before(name: str) -> str:
    """The values of TM0[0] and TM0[1] follow one label."""
    label = label_of(name)
    return f" {label}= " if name in (label, f"{label}[0]") else " "


def _with_lines(table: Table) -> Table:
    """Give each row a line of its id, text, sparse features and extras. The rest count as added."""
    hypotheses = table.hypotheses
    extras = [""] * len(table)
    if hypotheses.extras:
        extras = hypotheses.extras.take(hypotheses.lines[0]).as_fields()
    sparse = [""] * len(table)
    offsets, columns, values = table.features.sparse
    for row, column, value in zip(group_ids(offsets), columns, values.tolist(), strict=True):
        sparse[row] += f"{_label_before(table.features.sparse_names[column])}{value}"
    first_id = 0 if table.ids else table.reading.first_id or 0
    ids = (group_ids(table.offsets) + first_id).tolist()
    texts = decoded(hypotheses.data, *hypotheses.text)
    records = map(Record, repeat(0), ids, texts, repeat(None), sparse, extras)
    lines = moses_lines(table.path, records)
    lines.features[1] -= lines.features[0] == lines.features[1]  # an added label has its space
    return replace(table, hypotheses=lines, added=table.names)


@kernel
def _splice(
    data: Bytes,
    spans: Ints,
    labels: Bytes,
    label_offsets: Ints,
    numbers: Bytes,
    has_totals: bool,
    out: Bytes,
) -> int:
    """Write the lines into `out`, each with the next numbers of a JSON list. Returns the size."""
    size = 0
    number_end = 0
    for row in range(spans.shape[1]):
        start, end, features_end = spans[0, row], spans[1, row], spans[2, row]
        size = _append(data, start, features_end, out, size)
        for column in range(len(label_offsets) - 1):
            size = _append(labels, label_offsets[column], label_offsets[column + 1], out, size)
            number_end, size = _append_number(numbers, number_end + 1, out, size)
        rest = features_end
        if has_totals:
            total_start, rest = spans[3, row], spans[4, row]
            if total_start > features_end:
                size = _append(data, features_end, total_start, out, size)
            else:
                size = _append(SEPARATOR, 0, len(SEPARATOR), out, size)
            number_end, size = _append_number(numbers, number_end + 1, out, size)
        size = _append(data, rest, end, out, size)
        out[size] = ord("\n")
        size += 1
    return size


@array_helper
def _append(source: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    for i in range(end - start):
        out[np.uint64(size + i)] = source[np.uint64(start + i)]
    return size + max(0, end - start)


@array_helper
def _append_number(numbers: Bytes, position: int, out: Bytes, size: int) -> tuple[int, int]:
    while numbers[np.uint64(position)] != COMMA and numbers[np.uint64(position)] != BRACKET:
        out[np.uint64(size)] = numbers[np.uint64(position)]
        size += 1
        position += 1
    return position, size
