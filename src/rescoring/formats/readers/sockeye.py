"""Sockeye's JSON output."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec

from rescoring.errors import InputError
from rescoring.formats.readers.json_lines import parse_values
from rescoring.formats.records import Record
from rescoring.nbest.extras import as_field


class SockeyeLine(msgspec.Struct):
    """Sockeye's best `translation` and its `score`, or its n-best `translations` and `scores`.

    The scores are costs, and `sentence_id` counts from 1.
    """

    translation: str | None = None
    score: float | None = None
    sentence_id: int | None = None
    translations: list[str] | None = None
    scores: list[float | list[float]] | None = None


def read_sockeye(path: str, lines: list[str], per_sentence: int | None) -> Iterator[Record]:
    """Yield the records in `lines` of Sockeye's file at `path`. `per_sentence` is not used.

    Ids are made to count from 0, and costs are negated.
    """
    for position, (line_number, raw) in enumerate(parse_values(path, "\n".join(lines))):
        try:
            output = msgspec.convert(raw, SockeyeLine)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InputError.at(path, line_number, f"{error}; mend the line") from None
        sentence_id = position if output.sentence_id is None else output.sentence_id - 1
        extra = as_field({key: raw[key] for key in raw if key not in SockeyeLine.__struct_fields__})
        for text, score in _hypotheses(output, path, line_number):
            yield Record(line_number, sentence_id, text, score, extra=extra)


def _hypotheses(output: SockeyeLine, path: str, line_number: int) -> list[tuple[str, float]]:
    """Return each translation with its negated cost."""
    texts: list[Any] = output.translations or [output.translation]
    costs: list[Any] = output.scores or [output.score]
    if len(texts) != len(costs) or None in texts or None in costs or [] in costs:
        problem = (
            f"{len(texts)} translations lack a score each; mend the line, or if it is not "
            "Sockeye's, give --format jsonl"
        )
        raise InputError.at(path, line_number, problem)
    hypotheses = []
    for text, cost in zip(texts, costs, strict=True):
        score = -cost[0] if isinstance(cost, list) else -cost
        # Sockeye gives an empty output an infinite score. It must never win, unless it is alone.
        if text or not math.isinf(score):
            hypotheses.append((text, score))
    return hypotheses or [("", 0.0)]
