"""Recognising a list's dialect, and reading it."""

import re
from dataclasses import replace
from itertools import islice
from pkgutil import resolve_name

import msgspec
import numpy as np

from rescoring.arrays import group_ids, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.formats import moses, unlabelled
from rescoring.formats.order import in_file_order, with_order
from rescoring.formats.records import read_records
from rescoring.formats.rows import MAX_SENTENCE_ID
from rescoring.nbest.table import Table
from rescoring.settings import RECORD_READERS, Reading
from rescoring.storage.files import AnyPath, read_utf8

NUMBER = rb"-?(?:[\d.]++(?:e[-+]?\d++)?|inf|nan)"
# The first pattern that half the opening lines match names the dialect.
SHAPES = {
    "sockeye": re.compile(rb'\{.*"translations?"\s*:'),
    "jsonl": re.compile(rb'\{\s*"'),
    "moses": re.compile(rb"\d++\s*+\|\|\|.*\|\|\|"),
    "ctranslate2": re.compile(NUMBER + rb" \|\|\|"),
    "opennmt": re.compile(rb"(?:.*\t)?" + NUMBER + rb"$"),
}
WITHOUT_IDS = ("ctranslate2", "opennmt", "plain")
FILLED_LINE, OPENING_LINES = re.compile(rb"\S[^\n]*"), 25
FAIRSEQ = re.compile(rb"^H-\d+\t", re.MULTILINE)


def read_nbest(
    path: AnyPath, reading: Reading | None = None, usual: Reading | None = None
) -> Table:
    """Read a list. Where the file leaves a doubt, `usual` (how a like list was read) settles it."""
    return parse_nbest(str(path), read_utf8(path), reading or Reading(), usual or Reading())


def parse_nbest(path: str, data: bytes, given: Reading, usual: Reading) -> Table:
    """Like read_nbest, from the file's bytes."""
    opening = [line[0].strip() for line in islice(FILLED_LINE.finditer(data), OPENING_LINES)]
    if not opening:
        raise InputError(f"{path}: empty; expected lines like '{moses.LAYOUT}'")
    dialect = given.format or _recognise(data, opening, usual)
    per_sentence = given.per_sentence
    if dialect == usual.format:
        per_sentence = per_sentence or usual.per_sentence
    if dialect in RECORD_READERS:
        lines = data.decode().removesuffix("\n").split("\n")
        records = resolve_name(RECORD_READERS[dialect])(path, lines, per_sentence)
        table = read_records(path, records, given.first_id or 0)
    else:
        table = moses.read_moses(path, data, opening, given.first_id or 0)
    if given.shards:
        table = _joined_shards(table)
    found = msgspec.structs.replace(
        given, format=dialect, per_sentence=per_sentence, costs=None, depth=None
    )
    table = replace(
        table, hypotheses=replace(table.hypotheses, given=given, usual=usual), reading=found
    )
    if dialect not in RECORD_READERS and unlabelled.is_unlabelled(table):
        table = unlabelled.interpreted(table, given, usual)
    elif given.costs:
        raise InputError(f"{path}: --costs is only for lists whose scores have no labels")
    return with_order(table, given.order, usual.order)


def read_like(table: Table, usual: Reading) -> Table:
    """A table as it would be if `usual` had settled its doubts when it was read."""
    given = table.hypotheses.given
    if table.hypotheses.usual == usual or usual == Reading():
        return table
    table = replace(table, hypotheses=replace(table.hypotheses, usual=usual))
    if table.ranks is not None:  # merged lists have no totals, and no file order
        return table
    if table.reading.costs is not None:
        table = unlabelled.interpreted(in_file_order(table), given, usual)
    elif usual.order == "file":
        table = in_file_order(table)
    else:
        return table
    return with_order(table, given.order, usual.order)


def _recognise(data: bytes, opening: list[bytes], usual: Reading) -> str:
    if not SHAPES["moses"].match(opening[0]) and FAIRSEQ.search(data, 0, 1 << 20):
        return "fairseq-ln" if usual.format == "fairseq-ln" else "fairseq"
    found = _by_shape(opening)
    # Any line can be plain text, so its shape is no evidence against the tuning list's dialect.
    return "plain" if usual.format == "plain" and found in WITHOUT_IDS else found


def _by_shape(opening: list[bytes]) -> str:
    def fits_most(shape: re.Pattern[bytes]) -> bool:
        return 2 * sum(bool(shape.match(line)) for line in opening) >= len(opening)

    for dialect, shape in SHAPES.items():
        if fits_most(shape):
            is_id = dialect == "ctranslate2" and fits_most(re.compile(rb"\d+ \|"))
            has_later_ids = any(re.match(rb"[1-9]\d* \|", line) for line in opening)
            return "moses" if is_id and has_later_ids else dialect
    return "moses" if fits_most(re.compile(rb".*\|\|\|")) else "plain"


def _joined_shards(table: Table) -> Table:
    """Wherever the ids start again, they are made to go on counting."""
    in_file = np.argsort(table.hypotheses.lines[0])
    ids = group_ids(table.offsets)[in_file]
    restarts = np.flatnonzero(np.diff(ids) < 0) + 1
    first = ids.min() if ids.min() == 1 else 0
    shifts = np.zeros(len(ids), np.int64)
    shifts[restarts] = ids[restarts - 1] + 1 - first
    ids = ids + shifts.cumsum()
    if ids[-1] > MAX_SENTENCE_ID or (len(restarts) > 1 and 4 * len(restarts) > len(ids)):
        raise InputError(f"{table.path}: --shards needs each shard's sentences in order")
    return replace(table.reordered(in_file), offsets=offsets_from_lengths(np.bincount(ids)))
