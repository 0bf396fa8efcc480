"""The log of fairseq-generate and fairseq-interactive."""

import math
import re
from collections.abc import Iterator

from rescoring.errors import InputError
from rescoring.formats.records import Record, parse_score

# H starts a hypothesis. D has its final text, P its token scores, and A its alignment.
HYPOTHESIS_LINE = re.compile(r"([HDPA])-(\d{1,18})\t(.*)", re.DOTALL)


def read_fairseq(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Yield the records in `lines` of the log at `path`, converting its scores from base 2.

    `per_sentence` is not used.
    """
    return _read_log(path, lines, to_natural_log=math.log(2))


def read_fairseq_ln(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Like `read_fairseq`, for an older log, whose scores are natural logs already."""
    return _read_log(path, lines, to_natural_log=1.0)


def _read_log(path: str, lines: list[str], to_natural_log: float) -> Iterator[Record]:
    record = None
    for line_number, line in enumerate(lines, 1):
        match = HYPOTHESIS_LINE.match(line)
        if not match:
            continue
        kind = match[1]
        sentence_id = int(match[2])
        content = match[3].strip()
        score_text, _, text = content.partition("\t")
        if kind == "H":
            if record:
                yield record
            score = parse_score(score_text, path, line_number) * to_natural_log
            record = Record(line_number, sentence_id, text, score)
        elif record is None or record.sentence_id != sentence_id:
            problem = f"no H-{sentence_id} line before it; give the log unsorted"
            raise InputError.at(path, line_number, problem)
        elif kind == "D":
            record = record._replace(text=text)
        else:
            record = record._replace(extra=f"{record.extra} {kind}: {content}".strip())
            if kind == "P":
                token_scores = (parse_score(word, path, line_number) for word in content.split())
                log_prob = sum(token_scores) * to_natural_log
                record = record._replace(features=f"LogProbability= {log_prob!r}")
    if record:
        yield record
