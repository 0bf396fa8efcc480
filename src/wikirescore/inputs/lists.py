"""A list together with the files that go line by line with it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from rescoring.checks.lists import list_problems, merge_problems
from rescoring.checks.problems import Finding, enforce
from rescoring.checks.reading import reading_problems
from rescoring.checks.references import reference_problems
from rescoring.errors import InputError
from rescoring.formats import dialects
from rescoring.formats.detection import detect_binary, detect_dialect
from rescoring.formats.registry import DIALECTS
from rescoring.formats.systems import with_systems_like
from rescoring.metrics.references import References, aligned_lines
from rescoring.nbest.merge import merge_tables
from rescoring.nbest.table import Table
from rescoring.scorers.columns import describe_file, read_columns, with_columns_like
from rescoring.settings import Matching, Reading
from rescoring.storage.files import AnyPath, as_utf8, read_bytes
from wikirescore.inputs.arguments import Paths, as_paths, is_given
from wikirescore.inputs.in_memory import is_in_memory, table_from_memory
from wikirescore.inputs.systems import Systems, read_systems
from wikirescore.inputs.texts import Lines, Texts, joined_by_id, load_text, load_texts

# Paths, a table, or candidates in memory.
Nbest = Paths | Table | Any


def read_nbest(
    nbest: Nbest = (),
    *,
    scores: Any = None,
    source: Texts | None = None,
    systems: Systems = (),
    pseudo_refs: Nbest | None = None,
    columns: Paths = (),
    reading: Reading | None = None,
    fallback: Reading | None = None,
) -> Table:
    """Read a list, or merge several lists of the same sentences.

    Args:
        nbest: One or more paths, or a table that was read before. Or the candidates: a list of
            texts for each sentence, objects like the lines of a JSON list, a mapping of columns,
            a data frame or an Arrow table.
        scores: For candidates in memory, the decoder's scores, in the same shape as the texts.
        source: The source sentences: a list, or a file with one per line.
        systems: In place of `nbest`, a file for each system; or by name, its file or its lines.
        pseudo_refs: Another list of the same sentences, such as samples, for MBR.
        columns: Files of your own scores, with a line of numbers for each hypothesis.
        reading: How to read the list, where that should not be inferred.
        fallback: How a similar list was read, which settles what this one leaves in doubt.

    Returns:
        The table, with a row for each hypothesis.
    """
    fallback = fallback or Reading()
    table = with_systems_like(_read_any(nbest, scores, systems, reading, fallback), fallback)
    for path in as_paths(columns):
        table = _with_column_file(table, path)
    table = with_columns_like(table, fallback)
    if source is not None:
        text = joined_by_id(load_text(source, "the source"), table.ids, table.path)
        table = _with_inputs(settle_first_id(table, text.lines), [text])
        sources = aligned_lines(text.lines, text.origin, table.sentence_count, table.path)
        table = replace(table, sources=sources)
    if pseudo_refs is not None:
        table = _with_pseudo_references(
            table, read_nbest(pseudo_refs, reading=_grouping(pseudo_refs, table))
        )
    depth = (reading and reading.depth) or table.reading.depth or fallback.depth
    return table.to_depth(depth) if depth and depth != table.reading.depth else table


def _read_any(
    nbest: Nbest, scores: Any, systems: Systems, reading: Reading | None, fallback: Reading
) -> Table:
    if is_given(systems) == is_given(nbest):
        raise InputError("give either an n-best list, or a file for each system with --systems")
    holds_candidates = not (systems or isinstance(nbest, Table)) and is_in_memory(nbest)
    if holds_candidates:
        table = table_from_memory(nbest, scores, reading or Reading(), fallback)
        enforce(reading_problems(table))
        return table
    if scores is not None:
        raise InputError("scores go with candidates in memory; for a file, give `columns`")
    if isinstance(nbest, Table):
        return dialects.read_like(nbest, fallback)
    if systems:
        return read_systems(systems, reading or Reading(), fallback)
    return _read_and_merge(as_paths(nbest), reading, fallback)


def _grouping(nbest: Nbest, table: Table) -> Reading:
    """Plain lines are shared out equally among the list's sentences."""
    if not isinstance(nbest, str | os.PathLike) or not os.path.isfile(nbest):
        return Reading()
    data = read_bytes(nbest)
    if detect_binary(str(nbest), data) or not data.strip():
        return Reading()
    if DIALECTS[detect_dialect(str(nbest), as_utf8(data, nbest), Reading(), None)].has_ids:
        return Reading()
    return Reading(per_sentence=max(1, (data.count(b"\n") + 1) // table.sentence_count))


def _with_pseudo_references(table: Table, references: Table) -> Table:
    table, references = settle_first_id(table), settle_first_id(references)
    # Ids that only count the sentences may be listed or not.
    if [*table.sentence_ids()] == [*references.sentence_ids()]:
        references = replace(references, ids=table.ids)
    enforce(merge_problems([table, references]))
    if (np.diff(references.offsets) == 0).any():
        raise InputError(f"{references.path}: a sentence has no pseudo-reference; add one")
    return replace(
        table,
        pseudo_references=references,
        reading=msgspec.structs.replace(table.reading, has_pseudo_refs=True),
        input_paths=(*table.input_paths, *references.input_paths),
    )


def _with_inputs(table: Table, texts: list[Lines]) -> Table:
    paths = [
        str(text.origin) for text in texts if text.origin == "-" or os.path.exists(text.origin)
    ]
    return replace(table, input_paths=(*table.input_paths, *paths))


def _read_and_merge(paths: list[AnyPath], reading: Reading | None, fallback: Reading) -> Table:
    tables: list[Table] = []
    for path in paths:
        # Later lists are read as the first was, or their columns could differ in sign.
        table = dialects.read_nbest(path, reading, tables[0].reading if tables else fallback)
        enforce(reading_problems(table))
        tables.append(table)
    enforce(merge_problems(tables))
    parts = [part for table in tables for part in table.input_paths]  # of a folder, or beside it
    return replace(merge_tables(tables), input_paths=(*map(str, paths), *parts))


def _with_column_file(table: Table, path: AnyPath) -> Table:
    names = table.reading.column_files
    columns = read_columns(path, table, f"File{len(names)}")
    name = describe_file(path, list(columns))
    return replace(
        table.with_columns(columns),
        reading=msgspec.structs.replace(table.reading, column_files=(*names, name)),
        input_paths=(*table.input_paths, str(path)),
    )


def checked(table: Table, refs: Texts, matching: Matching) -> tuple[Table, References]:
    """The list and its references, unless they do not belong together."""
    table, references = with_references(table, refs, matching)
    enforce(problems_of(table, references, matching))
    return table, references


def checked_against(
    table: Table, files: list[Lines], matching: Matching
) -> tuple[Table, References]:
    """Like `checked`, for references that have been read."""
    table, references = _paired(settle_first_id(table, files[0].lines), files, matching)
    enforce(problems_of(table, references, matching))
    return table, references


def problems_of(
    table: Table, references: References | None, matching: Matching, needs_order: bool = True
) -> Iterator[Finding]:
    """The one set of checks of a list and its references."""
    problems = list(list_problems(table, needs_order or references is not None))
    yield from problems
    if references and not any(problem.is_fatal for problem in problems):
        trusted = matching.trusted or table.hypotheses.given.trusted
        firsts = table.tokens_of(table.first_choices())
        yield from reference_problems(firsts, table.path, references, trusted, table.sources)


def with_any_references(
    table: Table, refs: Texts, matching: Matching
) -> tuple[Table, References | None]:
    """Like with_references, where there may be none."""
    if is_given(refs) or (table.references and all(table.references[0])):
        return with_references(table, refs, matching)
    return settle_first_id(table), None


def with_references(table: Table, refs: Texts, matching: Matching) -> tuple[Table, References]:
    """Read references for a list, or take its own. Only their number is checked."""
    if is_given(refs):
        loaded = load_texts(refs, "the references", table.sentence_count)
        files = [joined_by_id(text, table.ids, table.path) for text in loaded]
        table = _with_inputs(settle_first_id(table, files[0].lines), files)
    else:
        files = own_references(table)
    return _paired(table, files, matching)


def _paired(table: Table, files: list[Lines], matching: Matching) -> tuple[Table, References]:
    texts = [table.hypotheses.conventions]
    references = References.of(
        files, texts, table.sentence_count, table.path, matching, table.is_tokenised
    )
    return table, references


def own_references(table: Table) -> list[Lines]:
    """The references that the list itself holds, which no sentence may lack."""
    for sentence, lines in enumerate(zip(*table.references, strict=True)):
        if not any(lines):
            name = table.sentence_ids()[sentence]
            raise InputError(f"{table.path}: sentence {name} has no reference; add it")
    return [Lines(f"the references in {table.path}", lines) for lines in table.references]


def settle_first_id(table: Table, lines: list[str] | None = None) -> Table:
    """With no id 0, a file of one line per sentence shows whether the list counts from 1.

    Without such a file, it does if the tuning list did, or if it has named fields.
    """
    if table.reading.first_id is not None or table.offsets[1] or table.ids:
        return table
    if lines is not None:
        return _with_first_id(table, 0 if any(lines[table.sentence_count - 1 :]) else 1)
    hypotheses = table.hypotheses
    counts_from_one = hypotheses.fallback.first_id == 1 or not hypotheses.has_lines
    return _with_first_id(table, 1) if counts_from_one else table


def _with_first_id(table: Table, first_id: int) -> Table:
    reading = msgspec.structs.replace(table.reading, first_id=first_id)
    return replace(table, offsets=table.offsets[first_id:], reading=reading)
