"""Reading only the rows that can matter under known weights, so that memory stays small."""

import codecs
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from rescoring.arrays import Ints
from rescoring.checks.problems import enforce
from rescoring.checks.reading import reading_problems
from rescoring.errors import InputError
from rescoring.formats.dialects import parse_nbest
from rescoring.formats.moses import PART_BYTES
from rescoring.nbest.table import LENGTH, RANK, Table, best_rows
from rescoring.runtime.threads import parallel_map
from rescoring.settings import Reading
from rescoring.storage.files import AnyPath, check_utf8, open_input

BLOCK_BYTES = PART_BYTES * 7 // 8  # with the rest of its last sentence, still one part


def read_shortlist(
    path: AnyPath, weights: Mapping[str, float], how: Reading, usual: Reading
) -> Table | None:
    """Each sentence's first and best rows, from a file of several blocks.

    Gives None unless the list is sound, is laid out like Moses's and has its sentences in order.
    Reading it whole then deals with it, or says what is wrong.
    """

    def keep(block: tuple[int, bytes]) -> tuple[bytes, Ints, range, str | None]:
        number, data = block
        check_utf8(data, path)
        first_id = int(data[:30].partition(b"|")[0])
        table = parse_nbest(str(path), data, msgspec.structs.replace(how, first_id=first_id), usual)
        if number == 0:  # a fault that runs through the list shows here
            enforce(reading_problems(table))
        scores = table.weighted_sums(weights)
        if not (np.isfinite(scores).all() and _is_plain(table, weights, how.order or usual.order)):
            raise InputError("only the whole list shows how to read it")
        rows = np.union1d(table.first_choices(), best_rows(scores, table.offsets))
        rows = rows[rows >= 0]
        lines = b"".join(
            data[start:end] + b"\n" for start, end in table.hypotheses.lines.T[rows].tolist()
        )
        ids = range(first_id, first_id + table.sentence_count)
        subwords = table.hypotheses.subwords if weights.get(LENGTH) else None
        return lines, table.decoder_ranks()[rows], ids, subwords

    if how.per_sentence or how.shards or how.depth or usual.depth:
        return None
    if not Path(path).is_file() or Path(path).stat().st_size <= BLOCK_BYTES:
        return None
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            lines, ranks, ids, subwords = zip(
                *parallel_map(keep, enumerate(_whole_sentences(path))), strict=True
            )
        if any(earlier.stop > later.start for earlier, later in zip(ids, ids[1:], strict=False)):
            return None
        if len(set(subwords)) > 1:
            return None
        how = msgspec.structs.replace(how, subwords=how.subwords or subwords[0], order="file")
        table = parse_nbest(str(path), b"".join(lines), how, usual)
        return replace(table, ranks=np.concatenate(ranks), input_paths=(str(path),))
    except ValueError:
        return None


def _is_plain(block: Table, weights: Mapping[str, float], order: str | None) -> bool:
    """Whether a block needed no guess that the whole list could make otherwise."""
    if block.reading.costs is not None or (np.diff(block.hypotheses.lines[0]) < 0).any():
        return False
    if block.totals is None:  # only the whole list is checked for a lost order
        return not weights.get(RANK)
    return order == "file" or block.reading.order == (order or "total")


def _whole_sentences(path: AnyPath) -> Iterator[bytes]:
    with open_input(path) as file:
        line = file.readline().removeprefix(codecs.BOM_UTF8)
        while line:
            pieces, sentence = [line, file.read(BLOCK_BYTES), file.readline()], None
            while line := file.readline():
                if not line.isspace():
                    sentence = sentence or line.partition(b"|")[0]
                    if line.partition(b"|")[0] != sentence:
                        break
                    pieces.append(line)
            yield b"".join(pieces)
