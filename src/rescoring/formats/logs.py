"""Lists as toolkits print them: fairseq's log, and N lines a sentence."""

import math
import re
from collections.abc import Callable, Iterator

from rescoring.errors import InputError
from rescoring.formats.records import Record
from rescoring.spans import to_float

FAIRSEQ_LINE = re.compile(r"([HDPA])-(\d{1,18})\t(.*)", re.DOTALL)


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


def _in_groups(
    path: str,
    lines: list[str],
    per_sentence: int | None,
    split: Callable[[str], tuple[str, str | None, str]],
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
    scored = split("")[1] is not None
    while (
        scored and count and not any(line.strip() for line in lines[count - per_sentence : count])
    ):
        count -= per_sentence
    for row, line in enumerate(lines[:count]):
        text, score, rest = split(line)
        number = None if score is None else _number(score.strip(), path, row + 1)
        yield Record(row + 1, row // per_sentence, text, number, rest=rest.strip())


def plain_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    return _in_groups(path, lines, per_sentence, lambda line: (line, None, ""))


def old_fairseq_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    return fairseq_records(path, lines, per_sentence, log_base=1.0)


def opennmt_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    def split(line: str) -> tuple[str, str, str]:
        text, _, score = line.rstrip().rpartition("\t")
        return text, score, ""

    return _in_groups(path, lines, per_sentence, split)


def ctranslate2_records(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    def split(line: str) -> tuple[str, str, str]:
        score, _, text = line.partition("|||")
        before, bars, token_scores = text.rpartition("|||")
        if bars and all(math.isfinite(to_float(value)) for value in token_scores.split()):
            return before, score, token_scores
        return text, score, ""

    return _in_groups(path, lines, per_sentence, split)
