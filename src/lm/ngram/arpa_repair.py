"""Rewriting a loosely laid out ARPA file in the strict form that KenLM reads."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from rescoring.errors import InputError
from rescoring.storage.files import AnyPath, open_input

COUNT_LINE = re.compile(rb"^\s*ngram\s+(\d+)\s*=\s*(\d+)", re.MULTILINE)
SECTION_LINE = re.compile(rb"\\(\d+)-grams:")


def repair_arpa(path: AnyPath) -> Iterator[bytes]:
    """Yield the lines of the ARPA file at `path` as KenLM wants them.

    Raises an InputError that names the first line that cannot be repaired.
    """
    declared_counts: dict[int, int] = {}
    actual_counts: Counter[int] = Counter()
    order = None  # of the current section: None before \data\, and 0 in the header
    line_number = 0
    with open_input(path) as file:
        first_line = file.readline()
        first_lines = [first_line.removeprefix(codecs.BOM_UTF8)] if first_line else []
        for line_number, line in enumerate(chain(first_lines, file), 1):
            line = line.strip()
            section = SECTION_LINE.fullmatch(line)
            if order is None:
                if line == b"\\data\\":
                    order = 0
                    yield line + b"\n"
            elif section or line == b"\\end\\":
                actual = actual_counts[order]
                declared = declared_counts.get(order, 0)
                if actual != declared:
                    problem = f"{actual:,} of {declared:,} {order}-grams; write the model again"
                    raise InputError.at(path, line_number, problem)
                yield b"\n" + line + b"\n"
                if not section:
                    return
                order = int(section[1])
            elif order == 0:
                count_line = COUNT_LINE.match(line)
                if count_line:
                    declared_counts[int(count_line[1])] = int(count_line[2])
                    yield b"ngram %b=%b\n" % count_line.groups()
            elif line:
                actual_counts[order] += 1
                entry = _repair_entry(line, order, keep_backoff=order + 1 in declared_counts)
                if entry is None:
                    problem = (
                        f"expected a log-probability, {order} word(s) and perhaps a back-off; "
                        "mend the line"
                    )
                    raise InputError.at(path, line_number, problem)
                yield entry
    raise InputError.at(path, line_number, "cut off before \\end\\; copy the model again")


def _repair_entry(line: bytes, order: int, keep_backoff: bool) -> bytes | None:
    """Return an n-gram's line with tabs between its fields, or None if it is malformed."""
    fields = line.split()
    if len(fields) not in (order + 1, order + 2):
        return None
    log_prob = fields[0]
    backoff = fields[order + 1] if len(fields) == order + 2 else None
    try:
        is_valid = float(log_prob) <= 0 and (backoff is None or math.isfinite(float(backoff)))
    except ValueError:
        return None
    if not is_valid:
        return None
    repaired = [log_prob, b" ".join(fields[1 : order + 1])]
    if backoff is not None and keep_backoff:
        repaired.append(backoff)
    return b"\t".join(repaired) + b"\n"
