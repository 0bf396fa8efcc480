"""Dialects that are not laid out like Moses's are rewritten so, then read by the same code."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rescoring.arrays import blocks, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.formats.rows import Part, blaming, make_table, refuse_long
from rescoring.nbest.hypotheses import Hypotheses
from rescoring.nbest.table import Table

SCORE = "Score"
SEPARATOR = b" ||| "
PART_ROWS = 4096


class Record(NamedTuple):
    line: int
    id: int
    text: str
    score: float | None = None  # a natural log, higher for better
    features: str = ""
    rest: str = ""  # whatever else its file says about it


def read_records(path: str, records: Iterable[Record], first_id: int) -> Table:
    """Nothing is searched for again, so the text may hold any separator."""
    pieces, sizes, numbers, has_totals = [], [], [], False
    for line, sentence, text, score, features, rest in records:
        total = "0" if score is None else repr(score)
        features = features if score is None else f"{SCORE}= {total} {features}"
        fields = (str(sentence), text.replace("\n", " ").strip(), features.strip(), total)
        encoded = [field.encode(errors="replace") for field in (*fields, *filter(None, [rest]))]
        pieces.append(SEPARATOR.join(encoded) + b"\n")
        sizes.append([len(field) + len(SEPARATOR) for field in encoded[:4]] + [len(pieces[-1])])
        numbers.append((line, max(-1, min(sentence, 1 << 60))))
        has_totals |= score is not None
    if not pieces:
        raise InputError(f"{path}: holds no hypotheses; check the file, and --format")
    widths, (lines, ids) = np.array(sizes), np.array(numbers).T
    starts = offsets_from_lengths(widths[:, 4])
    bounds = starts[:-1] + widths[:, :4].cumsum(1).T
    spans = (np.array([bounds[n], bounds[n + 1] - len(SEPARATOR)]) for n in range(3))
    rows = Hypotheses(
        path, b"".join(pieces), lines, np.array([starts[:-1], starts[1:] - 1]), *spans
    )

    def parse(block: slice) -> Part:
        with blaming(path, lines[block].__getitem__):
            refuse_long(widths[block, 4])
            some = rows.take(np.arange(block.start, block.stop))
            return Part.parse(some, ids[block].astype(np.float64), first_id, has_totals)

    return make_table(list(map(parse, blocks(len(ids), PART_ROWS))))
