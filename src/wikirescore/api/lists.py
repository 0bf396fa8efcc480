"""A list together with the files that go line by line with it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import msgspec
import numpy as np

from rescoring.files import AnyPath, read_lines
from rescoring.formats import dialects
from rescoring.merge import merge_tables
from rescoring.metrics.references import References, aligned
from rescoring.progress import log
from rescoring.scorers.simple import read_columns
from rescoring.settings import Matching, Reading
from rescoring.table import Table

T = TypeVar("T")

Paths = AnyPath | Sequence[AnyPath]
Nbest = Paths | Table


def as_list(items: T | Sequence[T]) -> list[T]:
    """One item is as good as a list of one."""
    is_many = isinstance(items, Sequence) and not isinstance(items, str | os.PathLike)
    return list(items) if is_many else [items]  # type: ignore[arg-type,list-item]


def read_nbest(
    nbest: Nbest,
    *,
    source: AnyPath | None = None,
    columns: Paths = (),
    reading: Reading | None = None,
    usual: Reading | None = None,
) -> Table:
    """Read a list, or merge several lists of the same sentences.

    `columns` are files of the user's own scores. `usual` is how a like list was read, and settles
    what this one leaves in doubt.
    """
    if isinstance(nbest, Table):
        table = nbest
    else:
        paths: list[AnyPath] = as_list(nbest)
        table = merge_tables([dialects.read_nbest(path, reading, usual) for path in paths])
    files: list[AnyPath] = as_list(columns)
    for number, path in enumerate(files):
        table = table.with_columns(read_columns(path, table, f"File{number}"))
    if source is not None:
        lines = read_lines(source)
        table = settle_first_id(table, lines)
        table = replace(table, sources=aligned(lines, source, table.sentence_count, table.path))
    depth = (reading and reading.depth) or table.reading.depth or (usual and usual.depth)
    return table.to_depth(depth) if depth and depth != table.reading.depth else table


def with_references(
    table: Table, refs: Paths, matching: Matching, quiet: bool = False
) -> tuple[Table, References]:
    paths: list[AnyPath] = as_list(refs)
    files = [(path, read_lines(path)) for path in paths]
    if files and table.sources is None:
        table = settle_first_id(table, files[0][1])
    references = References.of(files, table.tokens, table.sentence_count, table.path, matching)
    if not quiet:
        warn(*references.mismatches)
    return table, references


def settle_first_id(table: Table, lines: list[str]) -> Table:
    """With no id 0, a file of one line per sentence shows whether the list counts from 1."""
    if table.reading.first_id is not None or table.offsets[1]:
        return table
    return with_first_id(table, 0 if any(lines[table.sentence_count - 1 :]) else 1)


def with_first_id(table: Table, first_id: int) -> Table:
    reading = msgspec.structs.replace(table.reading, first_id=first_id)
    return replace(table, offsets=table.offsets[first_id:], reading=reading)


def missing_sentences(table: Table) -> str | None:
    missing = np.flatnonzero(np.diff(table.offsets) == 0)
    if not len(missing):
        return None
    ids = ", ".join(map(str, missing[:5] + (table.reading.first_id or 0)))
    note = f"{table.path}: {len(missing)} sentence(s) have no hypotheses, and get an empty line "
    note += f"(id {ids}{', ...' if len(missing) > 5 else ''})"
    if missing[0] == 0 and table.reading.first_id is None:
        note += "; sentence 0 is missing, unless the list counts from 1: then give --first-id 1"
    return note


def warn(*notes: str | None) -> None:
    for note in filter(None, notes):
        log.warning(note)
