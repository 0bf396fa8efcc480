"""A list together with the files that go line by line with it."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from rescoring.checks.lists import list_problems, merge_problems
from rescoring.checks.problems import Finding, enforce
from rescoring.checks.reading import reading_problems
from rescoring.checks.references import reference_problems
from rescoring.formats import dialects
from rescoring.metrics.references import References, aligned_lines
from rescoring.nbest.merge import merge_tables
from rescoring.nbest.table import Table
from rescoring.scorers.columns import describe_file, read_columns, with_columns_like
from rescoring.settings import Matching, Reading
from rescoring.storage.files import AnyPath, read_lines
from wikirescore.inputs.arguments import Paths, as_paths

Nbest = Paths | Table


def read_nbest(
    nbest: Nbest,
    *,
    source: AnyPath | None = None,
    columns: Paths = (),
    reading: Reading | None = None,
    fallback: Reading | None = None,
) -> Table:
    """Read a list, or merge several lists of the same sentences.

    Args:
        nbest: One or more paths, or a table that was read before.
        source: A file of the source sentences, one per line.
        columns: Files of your own scores, with a line of numbers for each hypothesis.
        reading: How to read the list, where that should not be inferred.
        fallback: How a similar list was read, which settles what this one leaves in doubt.

    Returns:
        The table, with a row for each hypothesis.
    """
    fallback = fallback or Reading()
    if isinstance(nbest, Table):
        table = dialects.read_like(nbest, fallback)
    else:
        table = _read_and_merge(as_paths(nbest), reading, fallback)
    for path in as_paths(columns):
        table = _with_column_file(table, path)
    table = with_columns_like(table, fallback)
    if source is not None:
        lines = read_lines(source)
        table = settle_first_id(table, lines)
        table = replace(
            table,
            sources=aligned_lines(lines, source, table.sentence_count, table.path),
            input_paths=(*table.input_paths, str(source)),
        )
    depth = (reading and reading.depth) or table.reading.depth or fallback.depth
    return table.to_depth(depth) if depth and depth != table.reading.depth else table


def _read_and_merge(paths: list[AnyPath], reading: Reading | None, fallback: Reading) -> Table:
    tables: list[Table] = []
    for path in paths:
        # Later lists are read as the first was, or their columns could differ in sign.
        table = dialects.read_nbest(path, reading, tables[0].reading if tables else fallback)
        enforce(reading_problems(table))
        tables.append(table)
    enforce(merge_problems(tables))
    return replace(merge_tables(tables), input_paths=tuple(map(str, paths)))


def _with_column_file(table: Table, path: AnyPath) -> Table:
    names = table.reading.column_files
    columns = read_columns(path, table, f"File{len(names)}")
    name = describe_file(path, list(columns))
    return replace(
        table.with_columns(columns),
        reading=msgspec.structs.replace(table.reading, column_files=(*names, name)),
        input_paths=(*table.input_paths, str(path)),
    )


def checked(table: Table, refs: Paths, matching: Matching) -> tuple[Table, References]:
    """The list and its references, unless they do not belong together."""
    table, references = with_references(table, refs, matching)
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
    table: Table, refs: Paths, matching: Matching
) -> tuple[Table, References | None]:
    """Like with_references, where there may be none."""
    if refs:
        return with_references(table, refs, matching)
    return settle_first_id(table), None


def with_references(table: Table, refs: Paths, matching: Matching) -> tuple[Table, References]:
    """Read references for a list. Only their number is checked."""
    paths = as_paths(refs)
    files = [(path, read_lines(path)) for path in paths]
    table = settle_first_id(table, files[0][1] if files else None)
    texts = [table.hypotheses.conventions]
    references = References.of(
        files, texts, table.sentence_count, table.path, matching, table.is_tokenised
    )
    return replace(table, input_paths=(*table.input_paths, *map(str, paths))), references


def settle_first_id(table: Table, lines: list[str] | None = None) -> Table:
    """With no id 0, a file of one line per sentence shows whether the list counts from 1.

    Without such a file, it does if the tuning list did.
    """
    if table.reading.first_id is not None or table.offsets[1]:
        return table
    if lines is not None:
        return _with_first_id(table, 0 if any(lines[table.sentence_count - 1 :]) else 1)
    return _with_first_id(table, 1) if table.hypotheses.fallback.first_id == 1 else table


def _with_first_id(table: Table, first_id: int) -> Table:
    reading = msgspec.structs.replace(table.reading, first_id=first_id)
    return replace(table, offsets=table.offsets[first_id:], reading=reading)
