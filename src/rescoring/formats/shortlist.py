"""Reading only the rows that can matter under known weights, so that memory stays small."""

import codecs
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from rescoring.arrays import Ints
from rescoring.checks.problems import enforce
from rescoring.checks.reading import reading_problems
from rescoring.errors import InputError
from rescoring.formats.dialects import parse_nbest
from rescoring.formats.readers.moses import PARSE_BLOCK_BYTES
from rescoring.nbest.table import LENGTH, RANK, Table, best_rows
from rescoring.runtime.threads import parallel_map
from rescoring.settings import Reading
from rescoring.storage.files import AnyPath, check_utf8, open_input

# With the rest of its last sentence, a block is still parsed in one piece.
BLOCK_BYTES = PARSE_BLOCK_BYTES * 7 // 8


class _PrunedBlock(NamedTuple):
    """The rows that are kept from a block of whole sentences."""

    lines: bytes
    ranks: Ints  # the decoder's rank of each line
    sentence_ids: range
    subwords: str | None  # the block's subword marker, if the weights depend on it


def read_shortlist(
    path: AnyPath, weights: Mapping[str, float], given: Reading, fallback: Reading
) -> Table | None:
    """Stream a large list, and keep only each sentence's first and best hypotheses.

    Args:
        path: The n-best file.
        weights: The weight of each feature, by name.
        given: The user's settings for reading it.
        fallback: How the tuning list was read.

    Returns:
        The table of those rows. It is None unless the list spans several blocks, is sound, is laid
        out like Moses's and has its sentences in order. Reading it whole then deals with it, or
        says what is wrong.
    """
    if given.per_sentence or given.shards or fallback.systems or given.depth or fallback.depth:
        return None
    if not Path(path).is_file() or Path(path).stat().st_size <= BLOCK_BYTES:
        return None
    prune = partial(_prune_block, path=str(path), weights=weights, given=given, fallback=fallback)
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            blocks = list(parallel_map(prune, enumerate(_read_blocks(path))))
        if not _are_consistent(blocks):
            return None
        subwords = given.subwords or blocks[0].subwords
        given = msgspec.structs.replace(given, subwords=subwords, order="file")
        table = parse_nbest(str(path), b"".join(block.lines for block in blocks), given, fallback)
        ranks = np.concatenate([block.ranks for block in blocks])
        return replace(table, ranks=ranks, input_paths=(str(path),))
    except ValueError:  # an InputError, or a block that does not start with an id
        return None


def _prune_block(
    numbered_block: tuple[int, bytes],
    path: str,
    weights: Mapping[str, float],
    given: Reading,
    fallback: Reading,
) -> _PrunedBlock:
    index, data = numbered_block
    check_utf8(data, path)
    first_id = int(_id_field(data[:30]))
    table = parse_nbest(path, data, msgspec.structs.replace(given, first_id=first_id), fallback)
    if index == 0:  # a fault that runs through the list shows here
        enforce(reading_problems(table))
    scores = table.weighted_sums(weights)
    order = given.order or fallback.order
    if not np.isfinite(scores).all() or not _is_unambiguous(table, weights, order):
        raise InputError("only the whole list shows how to read it")
    rows = np.union1d(table.first_choices(), best_rows(scores, table.offsets))
    rows = rows[rows >= 0]
    spans = table.hypotheses.lines.T[rows].tolist()
    return _PrunedBlock(
        lines=b"".join(data[start:end] + b"\n" for start, end in spans),
        ranks=table.decoder_ranks()[rows],
        sentence_ids=range(first_id, first_id + table.sentence_count),
        subwords=table.hypotheses.subwords if weights.get(LENGTH) else None,
    )


def _is_unambiguous(block: Table, weights: Mapping[str, float], order: str | None) -> bool:
    """Whether a block needed no inference that the whole list could make otherwise."""
    if not block.hypotheses.has_lines:
        return False
    if block.reading.costs is not None or (np.diff(block.hypotheses.lines[0]) < 0).any():
        return False
    if block.totals is None:  # only the whole list is checked for a lost order
        return not weights.get(RANK)
    return order == "file" or block.reading.order == (order or "total")


def _are_consistent(blocks: list[_PrunedBlock]) -> bool:
    """Whether the blocks' sentences are in order, and they have exactly one subword marker."""
    for earlier, later in pairwise(blocks):
        if earlier.sentence_ids.stop > later.sentence_ids.start:
            return False
    return len({block.subwords for block in blocks}) == 1


def _read_blocks(path: AnyPath) -> Iterator[bytes]:
    """Yield the file in blocks of whole sentences."""
    with open_input(path) as file:
        line = file.readline().removeprefix(codecs.BOM_UTF8)
        while line:
            pieces = [line, file.read(BLOCK_BYTES), file.readline()]
            # Go on to the end of a sentence. The line after it starts the next block.
            last_id = None
            while line := file.readline():
                if line.isspace():
                    continue
                last_id = last_id or _id_field(line)
                if _id_field(line) != last_id:
                    break
                pieces.append(line)
            yield b"".join(pieces)


def _id_field(line: bytes) -> bytes:
    return line.partition(b"|")[0]
