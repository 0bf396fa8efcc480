"""Lists without sentence ids, which have N lines a sentence: plain, OpenNMT and CTranslate2."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import median_low
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.formats.records import Record, parse_score
from rescoring.kernels.spans import to_float

ALIGNMENT = re.compile(r"\|\|\|((?: \d+-\d+)*+) *$")
ESCAPED_SEPARATOR = "&#124;&#124;&#124;"
LAYOUT_LINES = 1000  # how many lines are sampled to infer the layout


class LineFields(NamedTuple):
    """The parts of a line that has no sentence id.

    Attributes:
        text: The hypothesis.
        score: Its score, still as text, or None in a dialect without scores.
        extra: Anything else on the line, which is kept for writing the list again.
        estimates: Further scores, still as text.
    """

    text: str
    score: str | None = None
    extra: str = ""
    estimates: Sequence[str] = ()


def read_plain(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Yield a record for each of the `lines` of text at `path`, `per_sentence` to a sentence."""
    return _read_groups(path, lines, per_sentence, LineFields, has_scores=False)


def read_opennmt(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Like `read_plain`, for lines of the form `text<TAB>score`.

    NeMo puts the source first, and Eole an estimate last. The layout is the one that most lines
    have, so a text may be a number or hold a tab.
    """
    sample = [line.rstrip().split("\t") for line in lines[:LAYOUT_LINES] if line.strip()]
    score_count = median_low([_count_trailing_numbers(cells[1:]) for cells in sample]) or 1
    has_source = median_low(map(len, sample)) > score_count + 1
    aligned = [cells for cells in sample if any(map(ALIGNMENT.search, cells))]
    has_alignment = 2 * len(aligned) > len(sample)

    def split(line: str) -> LineFields:
        text, *scores = line.rstrip().rsplit("\t", score_count)
        if len(scores) < score_count:  # a bare score, or a bad line that parse_score refuses
            return LineFields("", score=text if score_count == 1 else line)
        extra = ""
        if has_source:
            extra, _, text = text.partition("\t")
        if has_alignment and (alignment := ALIGNMENT.search(text)):
            extra = alignment[1]
            text = text[: alignment.start()]
        return LineFields(text, scores[0], extra.replace("|||", ESCAPED_SEPARATOR), scores[1:])

    return _read_groups(path, lines, per_sentence, split, has_scores=True)


def read_ctranslate2(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Like `read_plain`, for lines of the form `score ||| text`, perhaps with token scores last."""
    return _read_groups(path, lines, per_sentence, _split_ctranslate2, has_scores=True)


def _split_ctranslate2(line: str) -> LineFields:
    score, _, rest = line.partition("|||")
    text, separator, token_scores = rest.rpartition("|||")
    if separator and all(math.isfinite(to_float(word)) for word in token_scores.split()):
        return LineFields(text, score, token_scores)
    return LineFields(rest, score)


def _count_trailing_numbers(cells: list[str]) -> int:
    count = 0
    for cell in reversed(cells):
        if math.isnan(to_float(cell.strip())):
            break
        count += 1
    return count


def _read_groups(
    path: str,
    lines: list[str],
    per_sentence: int | None,
    split: Callable[[str], LineFields],
    has_scores: bool,
) -> Iterator[Record]:
    if not per_sentence:
        problem = (
            "no sentence id, as in '0 ||| text ||| features'; if each sentence has N lines, "
            "give --per-sentence N"
        )
        raise InputError.at(path, 1, problem)
    count = _count_hypotheses(path, lines, per_sentence, has_scores)
    for row, line in enumerate(lines[:count]):
        text, score_text, extra, estimates = split(line)
        line_number = row + 1
        score = None if score_text is None else parse_score(score_text.strip(), path, line_number)
        features = f"Estimate= {' '.join(estimates)}" if estimates else ""
        yield Record(line_number, row // per_sentence, text, score, features, extra.strip())


def _count_hypotheses(path: str, lines: list[str], per_sentence: int, has_scores: bool) -> int:
    """Return the number of lines, less the blank ones that an editor left at the end."""
    count = len(lines)
    while count % per_sentence and not lines[count - 1].strip():
        count -= 1
    if count % per_sentence:
        problem = f"{count} lines do not make groups of {per_sentence}; check --per-sentence"
        raise InputError.at(path, count, problem)
    if has_scores:  # without scores, a blank group is a sentence whose hypotheses are empty
        while count and not any(line.strip() for line in lines[count - per_sentence : count]):
            count -= per_sentence
    return count
