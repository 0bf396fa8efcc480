"""Writing a table as a list again. Fields that were not read stay as they were."""

from collections.abc import Iterator

import numpy as np

from rescoring.arrays import Floats, Ints, blocks, group_ids
from rescoring.nbest.table import Table
from rescoring.storage.files import AnyPath
from rescoring.storage.outputs import NBEST, check_output_file, write_file


def write_nbest(table: Table, path: AnyPath, *, overwrite: bool = False) -> None:
    """Write a table as a list, compressed if the name says so.

    Only with `overwrite` does it replace a file that is not a list that wikirescore wrote.
    """
    check_output_file(path, NBEST, table.input_paths, overwrite)
    write_file(path, NBEST, list_lines(table))


def list_lines(
    table: Table, rows: Ints | None = None, totals: Floats | None = None
) -> Iterator[bytes]:
    """The rows' own lines, with the added columns after their features, and any new totals."""
    source, data = table.hypotheses, table.hypotheses.data
    template = "".join(f" {name.replace('%', '%%')}= %r" for name in table.added).encode()
    values = np.column_stack([np.empty((len(table), 0)), *map(table.column, table.added)])
    if rows is None:  # each sentence's lines stay as the file had them
        rows = np.arange(len(table))
        if (np.diff(source.lines[0]) < 0).any() and table.ranks is None:
            rows = np.lexsort((source.lines[0], group_ids(table.offsets)))
    for block in blocks(len(rows), 4096):
        chosen = rows[block]
        spans = np.vstack(
            [source.lines[:, chosen], source.features[1:, chosen], source.total[:, chosen]]
        )
        new_totals = [None] * len(chosen) if totals is None else totals[chosen].tolist()
        pieces = []
        for span, numbers, total in zip(
            spans.T.tolist(), values[chosen].tolist(), new_totals, strict=True
        ):
            start, end, features_end, total_start, total_end = span
            pieces += [data[start:features_end], template % tuple(numbers)]
            if total is None:
                pieces += [data[features_end:end], b"\n"]
            else:
                separator = data[features_end:total_start] or b" ||| "
                pieces += [separator, b"%r" % total, data[total_end:end], b"\n"]
        yield b"".join(pieces)
