"""Writing a table as an n-best list again. Fields that were not parsed stay as they were."""

from collections.abc import Iterator

import numpy as np

from rescoring.arrays import Floats, Ints, blocks
from rescoring.formats.order import rows_in_file_order
from rescoring.nbest.table import Table
from rescoring.storage.files import AnyPath
from rescoring.storage.outputs import NBEST, check_output_file, write_file

BLOCK_ROWS = 4096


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

    Yields:
        Blocks of whole lines.
    """
    hypotheses = table.hypotheses
    data = hypotheses.data
    template = "".join(f" {name.replace('%', '%%')}= %r" for name in table.added).encode()
    added = np.empty((len(table), len(table.added)))
    for index, name in enumerate(table.added):
        added[:, index] = table.column(name)
    if rows is None:
        was_reordered = table.ranks is None and (np.diff(hypotheses.lines[0]) < 0).any()
        rows = rows_in_file_order(table) if was_reordered else np.arange(len(table))

    for block in blocks(len(rows), BLOCK_ROWS):
        block_rows = rows[block]
        positions = np.vstack(
            [
                hypotheses.lines[:, block_rows],
                hypotheses.features[1, block_rows],
                hypotheses.total[:, block_rows],
            ]
        )
        new_totals = [None] * len(block_rows) if totals is None else totals[block_rows].tolist()
        pieces = []
        for row_positions, added_values, total in zip(
            positions.T.tolist(), added[block_rows].tolist(), new_totals, strict=True
        ):
            start, end, features_end, total_start, total_end = row_positions
            pieces += [data[start:features_end], template % tuple(added_values)]
            if total is None:
                pieces += [data[features_end:end], b"\n"]
            else:
                separator = data[features_end:total_start] or b" ||| "
                pieces += [separator, b"%r" % total, data[total_end:end], b"\n"]
        yield b"".join(pieces)
