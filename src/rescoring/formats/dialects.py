"""Reading an n-best list in any dialect into a table."""

from dataclasses import replace
from pkgutil import resolve_name

import msgspec
import numpy as np

from rescoring.arrays import group_ids, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.formats.detection import NON_BLANK_LINE, detect_dialect
from rescoring.formats.order import restore_file_order, with_order
from rescoring.formats.readers.moses import LAYOUT
from rescoring.formats.records import table_from_records
from rescoring.formats.registry import DIALECTS, Dialect
from rescoring.formats.rows import MAX_SENTENCE_ID
from rescoring.formats.unlabelled import is_unlabelled, resolve_costs
from rescoring.nbest.table import Table
from rescoring.settings import Reading
from rescoring.storage.files import AnyPath, read_utf8


def read_nbest(
    path: AnyPath, reading: Reading | None = None, fallback: Reading | None = None
) -> Table:
    """Read one n-best file.

    Args:
        path: The file, which may be compressed.
        reading: The user's settings. Those left at None are inferred from the file.
        fallback: How a similar list, such as the tuning list, was read. It decides wherever the
            file is ambiguous.

    Returns:
        The table, with each sentence's hypotheses in the decoder's order.
    """
    return parse_nbest(str(path), read_utf8(path), reading or Reading(), fallback or Reading())


def parse_nbest(path: str, data: bytes, given: Reading, fallback: Reading) -> Table:
    """Like `read_nbest`, but from the file's bytes, `data`, and the user's settings, `given`."""
    if not NON_BLANK_LINE.search(data):
        raise InputError(f"{path}: empty; expected lines like '{LAYOUT}'")
    name = given.format or detect_dialect(data, fallback.format)
    dialect = DIALECTS[name]
    per_sentence = given.per_sentence
    if name == fallback.format:
        per_sentence = per_sentence or fallback.per_sentence

    table = _run_reader(dialect, path, data, per_sentence, first_id=given.first_id or 0)
    if given.shards:
        table = _renumber_shards(table)
    reading = msgspec.structs.replace(
        given, format=name, per_sentence=per_sentence, costs=None, depth=None
    )
    table = replace(
        table, hypotheses=replace(table.hypotheses, given=given, fallback=fallback), reading=reading
    )
    if dialect.has_moses_layout and is_unlabelled(table):
        table = resolve_costs(table, given, fallback)
    elif given.costs:
        raise InputError(f"{path}: --costs is only for lists whose scores have no labels")
    return with_order(table, given.order, fallback.order)


def read_like(table: Table, fallback: Reading) -> Table:
    """Return `table` as it would be if it had been read with this `fallback`."""
    given = table.hypotheses.given
    if table.hypotheses.fallback == fallback or fallback == Reading():
        return table
    table = replace(table, hypotheses=replace(table.hypotheses, fallback=fallback))
    if table.ranks is not None:  # merged lists have no totals, and no file order
        return table
    if table.reading.costs is not None:
        table = resolve_costs(restore_file_order(table), given, fallback)
    elif fallback.order == "file":
        table = restore_file_order(table)
    else:
        return table
    return with_order(table, given.order, fallback.order)


def _run_reader(
    dialect: Dialect, path: str, data: bytes, per_sentence: int | None, first_id: int
) -> Table:
    reader = resolve_name(dialect.reader)
    if dialect.has_moses_layout:
        return reader(path, data, first_id)
    lines = data.decode().removesuffix("\n").split("\n")
    return table_from_records(path, reader(path, lines, per_sentence), first_id)


def _renumber_shards(table: Table) -> Table:
    """Wherever the sentence ids start again, make them go on counting."""
    file_order = np.argsort(table.hypotheses.lines[0])
    ids = group_ids(table.offsets)[file_order]
    restarts = np.flatnonzero(np.diff(ids) < 0) + 1
    first_id = 1 if ids.min() == 1 else 0
    shifts = np.zeros(len(ids), np.int64)
    shifts[restarts] = ids[restarts - 1] + 1 - first_id
    ids = ids + shifts.cumsum()
    seems_shuffled = len(restarts) > 1 and 4 * len(restarts) > len(ids)
    if ids[-1] > MAX_SENTENCE_ID or seems_shuffled:
        raise InputError(f"{table.path}: --shards needs each shard's sentences in order")
    return replace(table.reordered(file_order), offsets=offsets_from_lengths(np.bincount(ids)))
