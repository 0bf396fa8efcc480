"""Reading an n-best list in any dialect into a table."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import msgspec
import numpy as np

from rescoring.arrays import group_ids, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.formats.detection import NON_BLANK_LINE, detect_binary, detect_dialect, detect_folder
from rescoring.formats.order import restore_file_order, with_order
from rescoring.formats.readers.moses import LAYOUT
from rescoring.formats.records import table_from_records
from rescoring.formats.registry import DIALECTS
from rescoring.formats.rows import MAX_SENTENCE_ID
from rescoring.formats.unlabelled import is_unlabelled, resolve_costs
from rescoring.nbest.table import Table
from rescoring.settings import Reading
from rescoring.storage.files import AnyPath, as_utf8, read_bytes


def read_nbest(
    path: AnyPath, reading: Reading | None = None, fallback: Reading | None = None
) -> Table:
    """Read one n-best file.

    Args:
        path: The file, which may be compressed, or a folder from ESPnet or Kaldi.
        reading: The user's settings. Those left at None are inferred from the file.
        fallback: How a similar list, such as the tuning list, was read. It decides wherever the
            file is ambiguous.

    Returns:
        The table, with each sentence's hypotheses in the decoder's order.
    """
    given = reading or Reading()
    fallback = fallback or Reading()
    path = str(path)
    if Path(path).is_dir():
        name = given.format if given.format in ("espnet", "kaldi") else detect_folder(path)
        return _parse(name, path, b"", given, fallback)
    data = read_bytes(path)
    if detect_binary(path, data):
        return _parse("parquet", path, data, given, fallback)
    return parse_nbest(path, as_utf8(data, path), given, fallback)


def parse_nbest(path: str, data: bytes, given: Reading, fallback: Reading) -> Table:
    """Like `read_nbest`, but from a text file's bytes, `data`, and the user's settings, `given`."""
    if not NON_BLANK_LINE.search(data):
        raise InputError(f"{path}: empty; expected lines like '{LAYOUT}'")
    name = given.format or detect_dialect(path, data, given, fallback.format)
    return _parse(name, path, data, given, fallback)


def _parse(name: str, path: str, data: bytes, given: Reading, fallback: Reading) -> Table:
    dialect = DIALECTS[name]
    per_sentence = given.per_sentence
    if name == fallback.format:
        per_sentence = per_sentence or fallback.per_sentence
    reader = resolve_name(dialect.reader)
    first_id = given.first_id or 0
    if dialect.has_fields:
        grouped = msgspec.structs.replace(given, per_sentence=per_sentence)
        table = reader(path, data, grouped, fallback).to_table()
    elif dialect.has_moses_layout:
        table = reader(path, data, first_id)
    else:
        lines = data.decode().removesuffix("\n").split("\n")
        table = table_from_records(path, reader(path, lines, per_sentence), first_id)
    return settle_reading(table, given, fallback, name, per_sentence)


def settle_reading(
    table: Table,
    given: Reading,
    fallback: Reading,
    dialect: str | None = None,
    per_sentence: int | None = None,
) -> Table:
    """Finish a table that has just been parsed: its shards, costs and order, and a record of them.

    `dialect` and `per_sentence` are those of its file, if it came from one.
    """
    if table.reading.systems and (given.depth or given.shards):
        raise InputError("--depth and --shards are for n-best lists; name fewer --systems")
    if given.shards:
        table = _renumber_shards(table)
    reading = msgspec.structs.replace(
        given,
        format=dialect,
        per_sentence=per_sentence,
        costs=None,
        depth=None,
        systems=table.reading.systems,
    )
    table = replace(
        table, hypotheses=replace(table.hypotheses, given=given, fallback=fallback), reading=reading
    )
    if dialect and DIALECTS[dialect].has_moses_layout and is_unlabelled(table):
        table = resolve_costs(table, given, fallback)
    elif given.costs:
        raise InputError(f"{table.path}: --costs is only for lists whose scores have no labels")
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


def _renumber_shards(table: Table) -> Table:
    """Wherever the sentence ids start again, make them go on counting."""
    if table.ids:
        raise InputError(f"{table.path}: --shards is only for ids that count the sentences")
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
