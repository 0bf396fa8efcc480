"""Lists as toolkits print them: fairseq's log, and N lines a sentence."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from statistics import median_low
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.formats.records import Record
from rescoring.kernels.spans import to_float

FAIRSEQ_LINE = re.compile(r"([HDPA])-(\d{1,18})\t(.*)", re.DOTALL)
ALIGNMENT = re.compile(r"\|\|\|((?: \d+-\d+)*+) *$")
LAYOUT_LINES = 1000


def _number(text: str, path: str, line: int) -> float:
    value = to_float(text)
    if not math.isfinite(value):
        raise InputError.at(
            path, line, f"the score {text[:40]!r} is not a finite number; mend the line"
        )
    return value


def fairseq_records(
    path: str, lines: list[str], per_sentence: int | None, log_base: float = math.log(2)
) -> Iterator[Record]:
    """An H line starts a hypothesis; D has its final text, and P its tokens' scores."""
    record = None
    for line, content in enumerate(lines, 1):
        if not (found := FAIRSEQ_LINE.match(content)):
            continue
        kind, sentence, rest = found[1], int(found[2]), found[3].strip()
        score, _, text = rest.partition("\t")
        if kind == "H":
            if record:
                yield record
            record = Record(line, sentence, text, _number(score, path, line) * log_base)
        elif record is None or record.id != sentence:
            raise InputError.at(
                path, line, f"no H-{sentence} line before it; give the log unsorted"
            )
        elif kind == "D":
            record = record._replace(text=text)
        else:
            record = record._replace(rest=f"{record.rest} {kind}: {rest}".strip())
            if kind == "P":
                total = sum(_number(value, path, line) for value in rest.split()) * log_base
                record = record._replace(features=f"LogProbability= {total!r}")
    if record:
        yield record


class Fields(NamedTuple):
    """Of a line that has no sentence id."""

    text: str
    score: str | None = None
    rest: str = ""
    estimates: Sequence[str] = ()  # further scores


def _in_groups(
    path: str, lines: list[str], per_sentence: int | None, split: Callable[[str], Fields]
) -> Iterator[Record]:
    if not per_sentence:
        raise InputError.at(
            path,
            1,
            "no sentence id, as in '0 ||| text ||| features'; if each sentence has N lines, "
            "give --per-sentence N",
        )
    count = len(lines)
    while count % per_sentence and not lines[count - 1].strip():  # blank lines that an editor left
        count -= 1
    if count % per_sentence:
        problem = f"{count} lines do not make groups of {per_sentence}; check --per-sentence"
        raise InputError.at(path, count, problem)
    scored = split("").score is not None
    while (
        scored and count and not any(line.strip() for line in lines[count - per_sentence : count])
    ):
        count -= per_sentence
    for row, line in enumerate(lines[:count]):
        text, score, rest, estimates = split(line)
        number = None if score is None else _number(score.strip(), path, row + 1)
        features = f"Estimate= {' '.join(estimates)}" if estimates else ""
        yield Record(row + 1, row // per_sentence, text, number, features, rest.strip())


def plain_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Text alone."""
    return _in_groups(path, lines, per_sentence, Fields)


def old_fairseq_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """From before fairseq's scores were in base 2."""
    return fairseq_records(path, lines, per_sentence, log_base=1.0)


def opennmt_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Text and score between tabs. NeMo puts the source first, and Eole an estimate last.

    The layout is the one that most lines have, so a text may be a number or hold a tab.
    """
    cells = [line.rstrip().split("\t") for line in lines[:LAYOUT_LINES] if line.strip()]
    scores = median_low([_trailing_numbers(row[1:]) for row in cells]) or 1
    has_source = median_low(map(len, cells)) > scores + 1
    aligned = sum(any(map(ALIGNMENT.search, row)) for row in cells)
    has_alignment = 2 * aligned > len(cells)

    def split(line: str) -> Fields:
        text, *numbers = line.rstrip().rsplit("\t", scores)
        if len(numbers) < scores:
            return Fields("", text if scores == 1 else line)
        rest = ""
        if has_source:
            rest, _, text = text.partition("\t")
        if has_alignment and (found := ALIGNMENT.search(text)):
            rest = found[1]
            text = text[: found.start()]
        return Fields(text, numbers[0], rest.replace("|||", "&#124;" * 3), numbers[1:])

    return _in_groups(path, lines, per_sentence, split)


def _trailing_numbers(cells: list[str]) -> int:
    return len(list(takewhile(lambda cell: not math.isnan(to_float(cell.strip())), cells[::-1])))


def ctranslate2_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """The score comes first, and the tokens' scores may come last."""

    def split(line: str) -> Fields:
        score, _, text = line.partition("|||")
        before, bars, token_scores = text.rpartition("|||")
        if bars and all(math.isfinite(to_float(value)) for value in token_scores.split()):
            return Fields(before, score, token_scores)
        return Fields(text, score)

    return _in_groups(path, lines, per_sentence, split)
