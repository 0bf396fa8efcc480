"""Recognising a list's dialect, and reading it."""

import re
from dataclasses import replace
from itertools import islice
from pkgutil import resolve_name

from rescoring.errors import InputError
from rescoring.files import AnyPath, read_utf8
from rescoring.formats import barred
from rescoring.formats.records import read_records
from rescoring.settings import RECORD_READERS, Reading
from rescoring.table import Table

NUMBER = rb"-?(?:[\d.]++(?:e[-+]?\d++)?|inf|nan)"
# The first pattern that half the opening lines match names the dialect.
SHAPES = {
    "sockeye": re.compile(rb'\{.*"translation"\s*:'),
    "jsonl": re.compile(rb'\{\s*"'),
    "moses": re.compile(rb"\d++\s*+\|\|\|.*\|\|\|"),
    "ctranslate2": re.compile(NUMBER + rb" \|\|\|"),
    "opennmt": re.compile(rb"(?:.*\t)?" + NUMBER + rb"$"),
}
FILLED_LINE, OPENING_LINES = re.compile(rb"\S[^\n]*"), 25
FAIRSEQ = re.compile(rb"^H-\d+\t", re.MULTILINE)


def read_nbest(
    path: AnyPath, reading: Reading | None = None, usual: Reading | None = None
) -> Table:
    """Read a list. Where the file leaves a doubt, `usual` (how a like list was read) settles it."""
    return parse_nbest(str(path), read_utf8(path), reading or Reading(), usual or Reading())


def parse_nbest(path: str, data: bytes, reading: Reading, usual: Reading) -> Table:
    opening = [line[0].strip() for line in islice(FILLED_LINE.finditer(data), OPENING_LINES)]
    if not opening:
        raise InputError(f"{path}: empty; expected lines like '{barred.LAYOUT}'")
    per_sentence, first_id = reading.per_sentence, reading.first_id or 0
    dialect = reading.format or _recognise(data, opening, usual)
    if dialect in RECORD_READERS:
        lines = data.decode().removesuffix("\n").split("\n")
        records = resolve_name(RECORD_READERS[dialect])(path, lines, per_sentence)
        table = read_records(path, records, first_id)
    else:
        table = barred.read_barred(path, data, opening, first_id)
    if dialect not in RECORD_READERS and barred.has_unnamed_scores(table):
        table, dialect = _with_unnamed_scores(table, reading.format or usual.format)
    found = Reading(
        format=dialect,
        per_sentence=per_sentence,
        first_id=reading.first_id,
        tokenised=reading.tokenised,
    )
    return replace(table, reading=found, usually_tokenised=usual.tokenised)


def _recognise(data: bytes, opening: list[bytes], usual: Reading) -> str:
    if not SHAPES["moses"].match(opening[0]) and FAIRSEQ.search(data, 0, 1 << 20):
        return "fairseq-ln" if usual.format == "fairseq-ln" else "fairseq"
    for dialect, shape in SHAPES.items():
        if 2 * sum(bool(shape.match(line)) for line in opening) >= len(opening):
            is_id = dialect == "ctranslate2" and any(
                re.match(rb"[1-9]\d* \|", line) for line in opening
            )
            return "moses" if is_id else dialect
    return "moses" if any(b"|||" in line for line in opening) else "plain"


def _with_unnamed_scores(table: Table, dialect: str | None) -> tuple[Table, str]:
    """Nematus's list looks like any other without labels, but is ordered by its first value."""
    converted = barred.as_nematus(table)
    if dialect == "nematus" or (dialect != "unnamed" and barred.is_ordered_by_total(converted)):
        return converted, "nematus"
    return table, "unnamed"
