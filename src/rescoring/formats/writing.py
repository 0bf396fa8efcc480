"""Writing a table as a list again. Fields that were not read stay as they were."""

from collections.abc import Iterator

import numpy as np

from rescoring.arrays import Floats, Ints, blocks
from rescoring.files import AnyPath, check_output_file, write_whole
from rescoring.table import Table


def write_nbest(table: Table, path: AnyPath) -> None:
    """Write a table as a list, compressed if the name says so."""
    check_output_file(path, [table.path])
    write_whole(path, list_lines(table))


def list_lines(
    table: Table, rows: Ints | None = None, totals: Floats | None = None
) -> Iterator[bytes]:
    """The rows' own lines, with the added columns after their features, and any new totals."""
    source, data = table.hypotheses, table.hypotheses.data
    template = "".join(f" {name.replace('%', '%%')}= %r" for name in table.added).encode()
    values = np.column_stack([np.empty((len(table), 0)), *map(table.column, table.added)])
    rows = np.arange(len(table)) if rows is None else rows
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
